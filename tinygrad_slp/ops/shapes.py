"""Ops that rearrange elements without changing them."""

import functools

import numpy as np

from ..engine.op import Op, Value
from . import fast
from .indexing import index

reshape: Op = Op(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: reshape(g, shape=x.shape),
    reads=[""],
    integers=True,
    kind="rearranging",
    hint="The new shape must hold as many elements; one size may be -1.",
)
permute: Op = Op(
    "permute",
    lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: permute(g, axes=tuple(axes.index(i) for i in range(len(axes)))),
    reads=[""],
    integers=True,
    kind="rearranging",
    hint="Name each dim exactly once.",
)


# The backward pass sums every gradient back to its input's shape, so this rule need not.
broadcast = Op(
    "broadcast",
    fast.broadcast,
    lambda g, out, x, shape: g,
    reads=[""],
    integers=True,
    kind="rearranging",
    hint="Only dims of size 1 can be expanded; use repeat() to tile the others.",
)
clone = Op(
    "clone", lambda x: x.copy(), lambda g, out, x: g, reads=[""], integers=True, kind="rearranging"
)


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
        kind="rearranging",
        hint="All sizes must match except along the dim that is joined.",
    )


_MOST_PARTS = 32


def concatenate(parts: list[Value], axis: int) -> Value:
    """Join any number of values along an axis."""
    # Every rule is handed every input, so thousands of parts are joined as a tree.
    while len(parts) > _MOST_PARTS:
        starts = range(0, len(parts), _MOST_PARTS)
        parts = [concatenate(parts[start : start + _MOST_PARTS], axis) for start in starts]
    return concatenation(len(parts))(*parts, axis=axis)
