"""Losses that are one step of the graph, for speed or for numerical stability."""

import math

import numpy as np

from .activations import log_softmax, sigmoid, softmax, softplus
from .op import Op, Value
from .reductions import total
from .selection import clamp_max, clamp_min, masked


def _mse(prediction: Value, target: Value) -> Value:
    return np.add.reduce(np.square(prediction - target), None) / math.prod(prediction.shape)


def _mse_slope(g: Value, a: Value, b: Value) -> Value:
    return g * 2 / math.prod(a.shape) * (a - b)


mse_loss = Op(
    "mse_loss",
    _mse,
    lambda g, out, prediction, target: _mse_slope(g, prediction, target),
    lambda g, out, prediction, target: _mse_slope(g, target, prediction),
    reads=["prediction target", "prediction target"],
)


def _smooth_l1(error: Value, beta: float) -> Value:
    size = np.abs(error)
    inner = np.minimum(size, beta)
    return inner * inner / (2 * beta) + (size - inner)


smooth_l1 = Op(
    "smooth_l1",
    _smooth_l1,
    lambda g, out, error, beta: g * clamp_max(clamp_min(error / beta, -1), 1),
    reads=["error"],
)

one_hot = Op("one_hot", lambda labels, n: labels[..., None] == np.arange(n), integers=True)


def _chosen(labels: Value, x: Value, axis: int) -> Value:
    """True along `axis` of x at each label."""
    classes = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - axis - 1))
    return np.expand_dims(labels, axis) == classes


# Each label's own element along the class axis.
pick = Op(
    "pick",
    lambda x, labels, axis: total.forward(masked(x, _chosen(labels, x, axis)), (axis,), False),
    lambda g, out, x, labels, axis: masked(np.expand_dims(g, axis), _chosen(labels, x, axis)),
    None,
    reads=["labels", ""],
)


def _cross_entropy(logits: Value, labels: Value) -> Value:
    rows, classes = logits.shape
    chosen = masked.forward(log_softmax.forward(logits, (1,)), one_hot.forward(labels, classes))
    return np.add.reduce(chosen, None) / -rows


def _cross_entropy_rule(g: Value, out: Value, logits: Value, labels: Value) -> Value:
    rows, classes = logits.shape
    return g / rows * (softmax(logits, axis=(1,)) - one_hot(labels, n=classes))


# The mean over rows of -log softmax(logits)[label].
cross_entropy = Op(
    "cross_entropy", _cross_entropy, _cross_entropy_rule, None, reads=["logits labels", ""]
)


def _logs(p: Value) -> tuple[Value, Value]:
    """log p and log(1 - p), held above -100 so that a saturated prediction costs a finite loss."""
    return clamp_min(np.log(p), -100), clamp_min(np.log1p(-p), -100)


def _bce(p: Value, target: Value) -> Value:
    log_yes, log_no = _logs(p)
    return (target - 1) * log_no - target * log_yes


bce = Op(
    "bce",
    _bce,
    lambda g, out, p, target: g * (p - target) / clamp_min(p * (1 - p), 1e-12),
    lambda g, out, p, target: g * (np.log1p(-p) - np.log(p)),
    reads=["p target", "p"],
)
bce_with_logits = Op(
    "bce_with_logits",
    lambda z, target: (1 - target) * z + softplus.forward(-z),
    lambda g, out, z, target: g * (sigmoid(z) - target),
    lambda g, out, z, target: -g * z,
    reads=["z target", "z"],
)
