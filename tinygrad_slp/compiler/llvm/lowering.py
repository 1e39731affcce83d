"""Each fused loop as routines that know only shapes and strides, and the buffers to run them on."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..program.fusion import Loop
from ..program.instructions import Buffer, View, contiguous_strides, copying
from ..program.passes import aligned
from .lanes import REGISTER_BYTES
from .loops import Check, Flush, Map, MapStep, Reduction, Take
from .memory import Operand
from .products import Product

Routine = Map | Reduction | Product | Take | Check | Flush

# Loops on arrays of up to this size are joined, unless there are very many: joined loops are
# compiled one by one, even if they are alike.
_TINY, _MOST_JOINED = 16, 128


class Call(NamedTuple):
    """Routines that make up one function, and the buffer for each slot of its table."""

    routines: tuple[Routine, ...]
    buffers: list[Buffer]


class _Slots(dict[Buffer, int]):
    """With numbers for buffers, loops that differ only in their addresses become equal."""

    def operand(self, view: View) -> Operand:
        return Operand(self.setdefault(view.buffer, len(self)), *view[1:])


def _is_tiny(loop: Loop) -> bool:
    views = [view for step in loop.steps for view in step.views]
    return loop.kind != "flush" and all(view.size <= _TINY for view in views)


def lowered(loops: Sequence[Loop]) -> Iterator[Call]:
    """The calls that do the loops' work. Only tiny routines share a call."""
    tiny = {loop for loop in loops if _is_tiny(loop)}
    joined = tiny if len(tiny) <= _MOST_JOINED else set()
    for is_joined, group in itertools.groupby(loops, joined.__contains__):
        parts = [part for loop in group for part in _with_packing(loop)]
        for together in [parts] if is_joined else [[part] for part in parts]:
            slots = _Slots()
            routines = tuple(_routine(loop, slots) for loop in together)
            yield Call(routines, list(slots))


def _routine(loop: Loop, slots: _Slots) -> Routine:
    step = loop.steps[0]
    if loop.kind == "map":
        return _map(loop, slots)
    if loop.kind == "reduce":
        source, out = step.views
        for axis in sorted(step.axes) if len(out.shape) < len(source.shape) else ():
            out = _with_axis(out, axis)
        operands = [slots.operand(view.broadcast_to(source.shape)) for view in (source, out)]
        return Reduction(step.function, (operands[0],), operands[1], step.axes)
    if loop.kind == "dot":
        a, b, out = step.views
        if out.shape[1] > 1:
            return Product(*map(slots.operand, (a, b, out)))
        # A matrix times a vector is a sum of products.
        operands = [slots.operand(x.broadcast_to(a.shape)) for x in (a, _transposed(b), out)]
        return Reduction(np.add, tuple(operands[:2]), operands[2], (1,))
    operands = [slots.operand(view) for view in step.views]
    if loop.kind == "flush":
        return Flush(*operands[:3])
    return Take(*operands) if loop.kind == "take" else Check(*operands)


def _map(loop: Loop, slots: _Slots) -> Map:
    steps, stored = [], {}
    for step in loop.steps:
        *inputs, out = map(slots.operand, step.views)
        steps.append(MapStep(step.function, tuple(inputs), step.dtypes, out))
        if step.out and step.out.buffer not in loop.in_registers:
            stored[out] = True
    return Map(tuple(steps), tuple(stored))


def _transposed(view: View) -> View:
    return view._replace(shape=view.shape[::-1], strides=view.strides[::-1])


def _with_axis(view: View, axis: int) -> View:
    return view._replace(
        shape=(*view.shape[:axis], 1, *view.shape[axis:]),
        strides=(*view.strides[:axis], 0, *view.strides[axis:]),
    )


def _product_cost(a: View, b: View, out: View) -> float:
    itemsize = out.dtype.itemsize
    arithmetic = a.size * math.ceil(b.shape[1] * itemsize / REGISTER_BYTES)
    return arithmetic + 2 * sum(x.size for x in (b, out) if x.strides[1] != itemsize)


def _with_packing(loop: Loop) -> list[Loop]:
    """A product as one of matrices, the cheaper way round, and after any copy that it needs."""
    if loop.kind != "dot":
        return [loop]
    a, b, out = loop.steps[0].views
    if len(b.shape) == 1:
        b, out = _with_axis(b, 1), _with_axis(out, len(out.shape))
    if len(a.shape) == 1:
        a, out = _with_axis(a, 0), _with_axis(out, 0)
    flipped = (_transposed(b), _transposed(a), _transposed(out))
    if 1 in out.shape:
        a, b, out = (a, b, out) if out.shape[1] == 1 else flipped
    else:
        a, b, out = min((a, b, out), flipped, key=lambda views: _product_cost(*views))
    steps = []
    if out.shape[1] > 1 and b.strides[1] != b.dtype.itemsize:  # The product runs along b's rows.
        buffer = Buffer(aligned(b.size * b.dtype.itemsize), "temporary")
        packed = View(buffer, 0, b.shape, contiguous_strides(b.shape, b.dtype.itemsize), b.dtype)
        steps, b = [copying(b, packed)], packed
    steps.append(loop.steps[0]._replace(inputs=(a, b), out=out))
    return [Loop(step) for step in steps]
