"""Ops that rearrange elements without changing them."""

import functools

import numpy as np

from ..engine.op import Op, Shape, Value
from .indexing import index

_SCALARS = (np.float32, np.float64)

reshape: Op = Op(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: reshape(g, shape=x.shape),
    reads=[""],
    integers=True,
    view=True,
    hint="The new shape must hold as many elements; one size may be -1.",
)
permute: Op = Op(
    "permute",
    lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: permute(g, axes=tuple(axes.index(i) for i in range(len(axes)))),
    reads=[""],
    integers=True,
    view=True,
    hint="Name each dim exactly once.",
)


def _broadcast(x: Value, shape: Shape) -> Value:
    if type(x) in _SCALARS:  # The gradient of every full sum, for which np.broadcast_to is slow.
        return np.ndarray(shape, x.dtype, x.tobytes(), 0, (0,) * len(shape))
    return np.broadcast_to(x, shape)


broadcast = Op(
    "broadcast",
    _broadcast,
    lambda g, out, x, shape: g,
    reads=[""],
    integers=True,
    view=True,
    hint="Only dims of size 1 can be expanded; use repeat() to tile the others.",
)
clone = Op("clone", lambda x: x.copy(), lambda g, out, x: g, reads=[""], integers=True)


def _own_part(position: int, g: Value, out: Value, *parts: Value, axis: int) -> Value:
    start = sum(part.shape[axis] for part in parts[:position])
    stop = start + parts[position].shape[axis]
    return index(g, key=(*[slice(None)] * axis, slice(start, stop)))


@functools.lru_cache(maxsize=64)
def concatenation(parts: int) -> Op:
    """The op that joins this many inputs: like any other, it has one rule for each."""
    return Op(
        "cat",
        lambda *arrays, axis: np.concatenate(arrays, axis),
        *(lambda *args, i=i, axis: _own_part(i, *args, axis=axis) for i in range(parts)),
        reads=[""] * parts,
        integers=True,
        hint="All sizes must match except along the dim that is joined.",
    )


_MOST_PARTS = 32


def concatenate(parts: list[Value], axis: int) -> Value:
    # Every rule is handed every input, so thousands of parts are joined as a tree.
    while len(parts) > _MOST_PARTS:
        starts = range(0, len(parts), _MOST_PARTS)
        parts = [concatenate(parts[start : start + _MOST_PARTS], axis) for start in starts]
    return concatenation(len(parts))(*parts, axis=axis)
