"""Ops that combine the elements along some axes. `axis` is a sorted tuple of positions."""

import math
from typing import Any

import numpy as np

from ..engine.op import Op, Shape, Value, constant
from .indexing import index
from .selection import masked
from .shapes import broadcast, reshape

Axes = tuple[int, ...]

# Adding up this many float32 numbers one after another loses next to nothing.
_SHORT = 1024


def _total(x: Value, axis: Axes, keepdims: Any) -> Value:
    if x.ndim == 2 and x.dtype.char in "fd":  # A product with ones is the quickest short sum.
        rows, columns = x.shape
        if axis == (0,) and rows <= _SHORT:
            sums = x.T.dot(constant(1, x.dtype, (rows,)))
            return sums[None] if keepdims else sums
        if axis == (1,) and columns <= _SHORT:
            return x.dot(constant(1, x.dtype, (columns, 1) if keepdims else (columns,)))
    if x.dtype.char == "e" or (x.dtype.char == "f" and x.size > _SHORT and _drifts(x, axis)):
        return np.add.reduce(x, axis, np.float64, keepdims=keepdims).astype(x.dtype)
    return np.add.reduce(x, axis, keepdims=keepdims)


def column_sums(x: Value) -> Value:
    """`total` over the rows, without its overhead: every bias needs this on every step."""
    if type(x) is np.ndarray and len(x) <= _SHORT:
        return x.T.dot(constant(1, x.dtype, x.shape[:1]))
    return total(x, axis=(0,), keepdims=False)


def _drifts(x: Value, axis: Axes) -> bool:
    """NumPy sums pairwise only along contiguous memory; elsewhere rounding errors pile up."""
    is_pairwise = x.flags.c_contiguous and axis == tuple(range(x.ndim - len(axis), x.ndim))
    return not is_pairwise and count(x.shape, axis) > _SHORT


def average(vector: Value) -> Value:
    if 0 < vector.size <= _SHORT:
        return vector.dot(constant(1, vector.dtype, vector.shape)) / vector.size
    return np.add.reduce(vector) / vector.size


def count(shape: Shape, axis: Axes) -> int:
    return math.prod([shape[i] for i in axis])


def _aligned(reduced: Value, x: Value, axis: Axes) -> Value:
    """Put back, with length 1, the axes that a reduction of `x` dropped."""
    if reduced.ndim in (0, x.ndim):
        return reduced
    return reshape(reduced, shape=tuple(1 if i in axis else n for i, n in enumerate(x.shape)))


def _spread(g: Value, x: Value, axis: Axes) -> Value:
    """Hand every element of `x` the gradient of the sum that it went into."""
    return broadcast(_aligned(g, x, axis), shape=x.shape)


def _mean(x: Value, axis: Axes, keepdims: bool) -> Value:
    sums = _total(x, axis, keepdims)
    return sums / (x.size // sums.size if sums.size else 1)


total = Op(
    "sum",
    _total,
    lambda g, out, x, axis, keepdims: _spread(g, x, axis),
    reads=[""],
    integers=True,
)
mean = Op(
    "mean",
    _mean,
    lambda g, out, x, axis, keepdims: _spread(g / count(x.shape, axis), x, axis),
    reads=[""],
)


def sum_to(g: Value, shape: Shape) -> Value:
    """Undo broadcasting: an element that was used many times gets the sum of its gradients."""
    added = g.ndim - len(shape)
    if added > 0:
        g = total(g, axis=tuple(range(added)), keepdims=False)
    if g.shape != shape:
        stretched = tuple(i for i, n in enumerate(shape[: g.ndim]) if n == 1 and g.shape[i] != 1)
        g = total(g, axis=stretched, keepdims=True)
    return g


def peak(x: Value, axis: Axes) -> Value:
    """The largest elements, with their axes kept."""
    if axis == (1,) and x.ndim == 2 and 0 < 2 * x.shape[1] <= min(x.shape[0], 128):
        # NumPy pays for each short row that it reduces, but compares whole rows at full speed.
        return np.maximum.reduce(x.T.copy(), 0)[:, None]
    return np.maximum.reduce(x, axis, keepdims=True, initial=-np.inf)


def _share_among_ties(g: Value, out: Value, x: Value, axis: Axes, keepdims: bool) -> Value:
    ties = x == _aligned(out, x, axis)
    return masked(_aligned(g, x, axis) / total(ties, axis=axis, keepdims=True), ties)


_NOT_EMPTY = "It needs at least one element along each reduced dim."
amax = Op(
    "amax",
    lambda x, axis, keepdims: np.maximum.reduce(x, axis, keepdims=keepdims),
    _share_among_ties,
    reads=["out x"],
    integers=True,
    hint=_NOT_EMPTY,
)
amin = Op(
    "amin",
    lambda x, axis, keepdims: np.minimum.reduce(x, axis, keepdims=keepdims),
    _share_among_ties,
    reads=["out x"],
    integers=True,
    hint=_NOT_EMPTY,
)
argmax = Op("argmax", np.argmax, integers=True, hint=_NOT_EMPTY)
argmin = Op("argmin", np.argmin, integers=True, hint=_NOT_EMPTY)
any_ = Op(
    "any", lambda x, axis, keepdims: np.logical_or.reduce(x, axis, keepdims=keepdims), integers=True
)


def _argsort(x: Value, axis: int, descending: bool) -> Value:
    if not descending:
        return np.argsort(x, axis, kind="stable")
    # Flipping twice keeps ties in their order and puts NaN first.
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


argsort = Op("argsort", _argsort, integers=True)


def _argtop(x: Value, k: int, axis: int, largest: bool) -> Value:
    size = x.shape[axis]
    first = (*[slice(None)] * axis, slice(k))
    if not 0 < 4 * k < size or x.size < 1024 or type(x) is not np.ndarray:
        return _argsort(x, axis, largest)[first].copy()
    # Set the best k apart, and sort only those.
    last = (*[slice(None)] * axis, slice(-k, None))
    best = np.argpartition(x, size - k if largest else k - 1, axis)[last if largest else first]
    best.sort(axis)
    return np.take_along_axis(
        best, _argsort(np.take_along_axis(x, best, axis), axis, largest), axis
    )


argtop = Op("argtop", _argtop, integers=True)


def _length_rule(g: Value, out: Value, x: Value, axis: Axes, keepdims: bool) -> Value:
    return _aligned(masked(g / (out + (out == 0)), out != 0), x, axis) * x


# The Euclidean norm, whose slope at 0 counts as 0.
length = Op(
    "norm",
    lambda x, axis, keepdims: np.sqrt(_total(x * x, axis, keepdims)),
    _length_rule,
    reads=["out x"],
)


def _cumsum_rule(g: Value, out: Value, x: Value, axis: int) -> Value:
    backwards = (*[slice(None)] * axis, slice(None, None, -1))
    return index(cumsum(index(g, key=backwards), axis=axis), key=backwards)


def _cumsum(x: Value, axis: int) -> Value:
    return (
        np.cumsum(x, axis, np.float64).astype(x.dtype)
        if x.dtype.kind == "f"
        else np.cumsum(x, axis)
    )


cumsum: Op = Op("cumsum", _cumsum, _cumsum_rule, reads=[""], integers=True)
