"""The function behind each layer, activation and loss."""

from ...core.functions import sigmoid, tanh
from ...core.unsupported import unknown_names_of as _unknown_names_of
from .activations import elu, leaky_relu, log_softmax, logsigmoid, relu, silu, softmax, softplus
from .layers import (
    batch_norm,
    check_probability,
    dropout,
    embedding,
    layer_norm,
    linear,
    normalize,
    one_hot,
)
from .losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)

__getattr__ = _unknown_names_of(__name__)
