"""The function behind each layer, activation and loss."""

from ...compat.unsupported import pytorch_keywords as _pytorch_keywords
from ...compat.unsupported import unknown_names_of as _unknown_names_of
from ...functions.operations import sigmoid, tanh
from . import activations, layers, losses

# The modules call these unwrapped, as their own arguments are known to be right.
elu = _pytorch_keywords(activations.elu)
leaky_relu = _pytorch_keywords(activations.leaky_relu)
log_softmax = _pytorch_keywords(activations.log_softmax)
logsigmoid = _pytorch_keywords(activations.logsigmoid)
relu = _pytorch_keywords(activations.relu)
silu = _pytorch_keywords(activations.silu)
softmax = _pytorch_keywords(activations.softmax)
softplus = _pytorch_keywords(activations.softplus)
batch_norm = _pytorch_keywords(layers.batch_norm)
dropout = _pytorch_keywords(layers.dropout)
embedding = _pytorch_keywords(layers.embedding)
layer_norm = _pytorch_keywords(layers.layer_norm)
linear = _pytorch_keywords(layers.linear)
normalize = _pytorch_keywords(layers.normalize)
one_hot = _pytorch_keywords(layers.one_hot)
binary_cross_entropy = _pytorch_keywords(losses.binary_cross_entropy)
binary_cross_entropy_with_logits = _pytorch_keywords(losses.binary_cross_entropy_with_logits)
cross_entropy = _pytorch_keywords(losses.cross_entropy)
huber_loss = _pytorch_keywords(losses.huber_loss)
l1_loss = _pytorch_keywords(losses.l1_loss)
mse_loss = _pytorch_keywords(losses.mse_loss)
nll_loss = _pytorch_keywords(losses.nll_loss)
smooth_l1_loss = _pytorch_keywords(losses.smooth_l1_loss)

__getattr__ = _unknown_names_of(__name__)
