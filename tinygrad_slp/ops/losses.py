"""Losses that are one step of the graph, for speed or for numerical stability."""

import functools
import math
from typing import Any

import numpy as np

from ..engine.op import Op, Value, constant
from ..tracing import new_array
from .activations import sigmoid, softmax, softplus
from .reductions import average, peak
from .selection import clamp_max, clamp_min
from .shapes import reshape

_FLOOR = float(np.float32(1e-12))  # PyTorch's.


def _mse(prediction: Value, target: Value) -> tuple[Value, Value]:
    error = prediction - target
    return average((error * error).ravel()), error


def _mse_rule(g: Value, out: Value, prediction: Value, target: Value, error: Value = None) -> Value:
    error = prediction - target if error is None else error
    return g * 2 / math.prod(error.shape) * error


mse_loss = Op(
    "mse_loss",
    _mse,
    _mse_rule,
    lambda g, out, prediction, target, error=None: -_mse_rule(g, out, prediction, target, error),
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


@functools.lru_cache(maxsize=16)
def _identity(n: int, dtype: np.dtype[Any]) -> Value:
    return np.eye(n, dtype=dtype)


def _one_hot(labels: Value, n: int, dtype: np.dtype[Any]) -> Value:
    if n <= 128:
        return new_array(_identity(n, dtype)).take(labels, 0)
    rows = new_array(np.zeros((labels.size, n), dtype))
    rows.reshape(-1)[labels.ravel() + _row_starts(labels.size, n)] = 1
    return rows.reshape(*labels.shape, n)


one_hot = Op("one_hot", _one_hot, integers=True)


@functools.lru_cache(maxsize=16)
def _row_starts(rows: int, classes: int) -> Value:
    return np.arange(0, rows * classes, classes)


def _pick(x: Value, labels: Value) -> Value:
    return x.take(labels + _row_starts(*x.shape))


# From each row, the element that its label names.
pick = Op(
    "pick",
    _pick,
    lambda g, out, x, labels: (
        reshape(g, shape=(*g.shape, 1)) * one_hot(labels, n=x.shape[1], dtype=x.dtype)
    ),
    None,
    reads=["labels", ""],
)


def _cross_entropy(logits: Value, labels: Value) -> tuple[Value, Value]:
    shifted = logits - peak(logits, (1,))
    weights = np.exp(shifted)
    sums = weights.dot(constant(1, weights.dtype, logits.shape[1:]))
    each = np.log(sums) - _pick(shifted, labels)
    return average(each), weights / sums[:, None]


def _cross_entropy_rule(
    g: Value, out: Value, logits: Value, labels: Value, p: Value = None
) -> Value:
    rows, classes = logits.shape
    p = softmax(logits, axis=(1,)) if p is None else p
    return g / rows * (p - one_hot(labels, n=classes, dtype=logits.dtype))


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
    lambda g, out, p, target: g * (p - target) / clamp_min(p * (1 - p), _FLOOR),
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
