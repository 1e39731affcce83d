"""Matrix products."""

import numpy as np

from ..engine.op import Op, Value
from .reductions import column_sums
from .shapes import reshape


def _product(a: Value, b: Value) -> Value:
    # np.dot has the least overhead, but handles no batches.
    return np.dot(a, b) if 0 < a.ndim <= 2 and 0 < b.ndim <= 2 else np.matmul(a, b)


def _transposed(x: Value) -> Value:
    return x.T if x.ndim <= 2 else np.swapaxes(x, -1, -2)


def _column(x: Value) -> Value:
    return reshape(x, shape=(*x.shape, 1))


def _row(x: Value) -> Value:
    return reshape(x, shape=(*x.shape[:-1], 1, x.shape[-1]))


def _left_rule(g: Value, out: Value, a: Value, b: Value) -> Value:
    if b.ndim == 1:
        return _column(g) * b
    return matmul(_row(g) if a.ndim == 1 and b.ndim > 2 else g, _transposed(b))


def _right_rule(g: Value, out: Value, a: Value, b: Value) -> Value:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else _column(a) * _row(g)
    if b.ndim == 1 and a.ndim > 2:
        return matmul(_row(g), a)
    return matmul(_transposed(a), g)


matmul: Op = Op(
    "matmul",
    _product,
    _left_rule,
    _right_rule,
    reads=["b", "a"],
    integers=True,
    hint="The left side needs as many columns as the right has rows: transpose or reshape one.",
)


def _linear(x: Value, weight: Value, bias: Value) -> Value:
    out = x.dot(weight.T)
    out += bias
    return out


# A whole layer, x @ weight.T + bias, as one step of the graph.
linear = Op(
    "linear",
    _linear,
    lambda g, out, x, weight, bias: g.dot(weight),
    lambda g, out, x, weight, bias: g.T.dot(x),
    lambda g, out, x, weight, bias: column_sums(g),
    reads=["weight", "x", ""],
    hint="The bias needs one element for each row of the weight.",
)
