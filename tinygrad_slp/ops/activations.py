"""The nonlinearities between layers."""

import numpy as np

from ..engine.op import Op, Value, constant
from .reductions import peak, total
from .selection import clamp_max, masked


def _relu(x: Value) -> Value:
    # NumPy's maximum is twice as quick against an array of zeros as against the number.
    shape = x.shape if x.size <= 2**15 else x.shape[-1:] if x.shape[-1] <= 2**15 else ()
    return np.maximum(x, constant(0, x.dtype, shape))


sigmoid = Op(
    "sigmoid",
    lambda x: np.reciprocal(constant(1, x.dtype) + np.exp(-x)),
    lambda g, out, x: g * (out * (1 - out)),
    reads=["out"],
)
tanh = Op("tanh", np.tanh, lambda g, out, x: g * (1 - out * out), reads=["out"])
relu = Op(
    "relu",
    _relu,
    lambda g, out, x: masked(g, out > 0),
    reads=["out"],
    integers=True,
)
leaky_relu = Op(
    "leaky_relu",
    lambda x, slope: np.maximum(x, slope * x) if 0 < slope <= 1 else np.where(x > 0, x, slope * x),
    lambda g, out, x, slope: masked(g, x > 0) + masked(g * slope, x <= 0),
    reads=["x"],
)
elu = Op(
    "elu",
    lambda x, alpha: _relu(x) + alpha * np.expm1(-_relu(-x)),
    lambda g, out, x, alpha: masked(g, x > 0) + masked(g * alpha * np.exp(clamp_max(x, 0)), x <= 0),
    reads=["x"],
)


def _silu_rule(g: Value, out: Value, x: Value) -> Value:
    gate = sigmoid(x)
    return g * (gate * (1 + x * (1 - gate)))


silu = Op("silu", lambda x: x * sigmoid.forward(x), _silu_rule, reads=["x"])


def _log1p(x: Value) -> Value:
    if x.size < 1024:
        return np.log1p(x)
    # NumPy's log is several times faster; the last term restores what rounding 1 + x lost.
    rounded = 1 + x
    return np.log(rounded) + (x - (rounded - 1)) / rounded


# log(1 + exp(x)), arranged so that exp never overflows.
softplus = Op(
    "softplus",
    lambda x: _relu(x) + _log1p(np.exp(-np.abs(x))),
    lambda g, out, x: g * sigmoid(x),
    reads=["x"],
)


def _softmax(x: Value, axis: tuple[int, ...]) -> Value:
    # Subtracting the largest logit changes nothing, and keeps exp at or below 1.
    weights = np.exp(x - peak(x, axis))
    return weights / total.forward(weights, axis, True)


def _log_softmax(x: Value, axis: tuple[int, ...]) -> Value:
    shifted = x - peak(x, axis)
    return shifted - np.log(total.forward(np.exp(shifted), axis, True))


softmax = Op(
    "softmax",
    _softmax,
    lambda g, out, x, axis: out * (g - total(g * out, axis=axis, keepdims=True)),
    reads=["out"],
)
log_softmax = Op(
    "log_softmax",
    _log_softmax,
    lambda g, out, x, axis: g - np.exp(out) * total(g, axis=axis, keepdims=True),
    reads=["out"],
)


def _logsumexp(x: Value, axis: tuple[int, ...]) -> Value:
    shift = peak(x, axis)
    shift = masked.forward(shift, np.isfinite(shift))
    return np.log(total.forward(np.exp(x - shift), axis, True)) + shift


logsumexp = Op(
    "logsumexp", _logsumexp, lambda g, out, x, axis: g * np.exp(x - out), reads=["out x"]
)
