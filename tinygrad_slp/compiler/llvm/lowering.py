"""Each fused loop as routines that know only shapes and strides, and the buffers to run them on."""

import math
from typing import NamedTuple

import numpy as np

from ..program.fusion import Loop
from ..program.instructions import Buffer, View, contiguous_strides, copying
from ..program.passes import aligned
from .lanes import REGISTER_BYTES
from .loops import Check, Map, MapStep, Reduction, Take
from .memory import Operand
from .products import Product

Routine = Map | Reduction | Product | Take | Check


class Call(NamedTuple):
    """A routine, and the buffer for each slot of its table."""

    routine: Routine
    buffers: list[Buffer]


class _Slots(dict[Buffer, int]):
    """With numbers for buffers, loops that differ only in their addresses become equal."""

    def operand(self, view: View) -> Operand:
        return Operand(self.setdefault(view.buffer, len(self)), *view[1:])

    def call(self, routine: Routine) -> Call:
        return Call(routine, list(self))


def lowered(loop: Loop) -> list[Call]:
    """The calls that do a loop's work."""
    step, slots = loop.steps[0], _Slots()
    if loop.kind == "map":
        return [_map(loop)]
    if loop.kind == "dot":
        return _product(*step.views)
    if loop.kind == "reduce":
        source, out = step.views
        for axis in sorted(step.axes) if len(out.shape) < len(source.shape) else ():
            out = _with_axis(out, axis)
        return [_reduction(step.function, [source], out, step.axes)]
    operands = [slots.operand(view) for view in step.views]
    return [slots.call(Take(*operands) if loop.kind == "take" else Check(*operands))]


def _map(loop: Loop) -> Call:
    slots, steps, stored = _Slots(), [], {}
    for step in loop.steps:
        *inputs, out = map(slots.operand, step.views)
        steps.append(MapStep(step.function, tuple(inputs), step.dtypes, out))
        if step.out and step.out.buffer not in loop.in_registers:
            stored[out] = True
    return slots.call(Map(tuple(steps), tuple(stored)))


def _reduction(function: np.ufunc, inputs: list[View], out: View, axes: tuple[int, ...]) -> Call:
    slots, shape = _Slots(), inputs[0].shape
    *operands, result = [slots.operand(view.broadcast_to(shape)) for view in (*inputs, out)]
    return slots.call(Reduction(function, tuple(operands), result, axes))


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


def _product(a: View, b: View, out: View) -> list[Call]:
    if len(b.shape) == 1:
        b, out = _with_axis(b, 1), _with_axis(out, len(out.shape))
    if len(a.shape) == 1:
        a, out = _with_axis(a, 0), _with_axis(out, 0)
    flipped = (_transposed(b), _transposed(a), _transposed(out))
    if 1 in out.shape:  # A matrix times a vector is a sum of products.
        a, b, out = (a, b, out) if out.shape[1] == 1 else flipped
        return [_reduction(np.add, [a, _transposed(b)], out, (1,))]
    a, b, out = min((a, b, out), flipped, key=lambda views: _product_cost(*views))
    calls, slots = [], _Slots()
    if b.strides[1] != b.dtype.itemsize:  # The product runs along b's rows, so pack those first.
        buffer = Buffer(aligned(b.size * b.dtype.itemsize), "temporary")
        packed = View(buffer, 0, b.shape, contiguous_strides(b.shape, b.dtype.itemsize), b.dtype)
        calls.append(_map(Loop(copying(b, packed))))
        b = packed
    return [*calls, slots.call(Product(*map(slots.operand, (a, b, out))))]
