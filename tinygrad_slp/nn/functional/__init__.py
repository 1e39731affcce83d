"""The function behind each layer, activation and loss."""

from ...core.functions import sigmoid, tanh
from ...core.unsupported import checked as _checked
from ...core.unsupported import unknown_names_of as _unknown_names_of
from . import activations, layers, losses

# The modules call these unwrapped, as their own arguments are known to be right.
elu = _checked(activations.elu)
leaky_relu = _checked(activations.leaky_relu)
log_softmax = _checked(activations.log_softmax)
logsigmoid = _checked(activations.logsigmoid)
relu = _checked(activations.relu)
silu = _checked(activations.silu)
softmax = _checked(activations.softmax)
softplus = _checked(activations.softplus)
batch_norm = _checked(layers.batch_norm)
dropout = _checked(layers.dropout)
embedding = _checked(layers.embedding)
layer_norm = _checked(layers.layer_norm)
linear = _checked(layers.linear)
normalize = _checked(layers.normalize)
one_hot = _checked(layers.one_hot)
binary_cross_entropy = _checked(losses.binary_cross_entropy)
binary_cross_entropy_with_logits = _checked(losses.binary_cross_entropy_with_logits)
cross_entropy = _checked(losses.cross_entropy)
huber_loss = _checked(losses.huber_loss)
l1_loss = _checked(losses.l1_loss)
mse_loss = _checked(losses.mse_loss)
nll_loss = _checked(losses.nll_loss)
smooth_l1_loss = _checked(losses.smooth_l1_loss)

__getattr__ = _unknown_names_of(__name__)
