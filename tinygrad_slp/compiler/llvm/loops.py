"""The body of each kind of loop. Shapes and strides are constants in it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ...engine.op import Shape
from ..program.instructions import Instruction, View, contiguous_strides
from .lanes import BIT, BOOL, FUNCTIONS, INDEX, LANE, Lanes, filled, stored_type

REGISTER_BYTES = 32
_ACCUMULATORS = 12  # Of 16 registers; the rest hold the operands.

# A position along each axis of a view: an LLVM value.
Position = Sequence[Any]


def _merged(views: Sequence[View], axes: Sequence[int]) -> list[View]:
    """The views along just these axes, with neighbours merged where every view allows it."""
    dims: list[tuple[int, list[int]]] = []
    for axis in axes:
        size, strides = views[0].shape[axis], [view.strides[axis] for view in views]
        if dims and dims[-1][1] == [stride * size for stride in strides]:
            dims[-1] = (dims[-1][0] * size, strides)
        elif size > 1:
            dims.append((size, strides))
    dims = dims or [(1, [0] * len(views))]
    shape = tuple(size for size, _ in dims)
    return [
        view._replace(shape=shape, strides=tuple(strides[i] for _, strides in dims))
        for i, view in enumerate(views)
    ]


def _pieces(size: int, register: int, may_reach_back: bool) -> list[tuple[int, int]]:
    """Cover `size` lanes with (start, width) pairs, of which the last may overlap the one before.

    LLVM keeps a vector in a register from one turn of a loop to the next only if its width is a
    power of two.
    """
    width = register if may_reach_back else min(register, 1 << size.bit_length() - 1)
    pieces = [(start, width) for start in range(0, size - width + 1, width)]
    if rest := size % width:
        last = 1 << (rest - 1).bit_length()
        pieces.append((size - last, last))
    return pieces


def _identity(function: Any) -> float:
    if function.identity is not None:
        return float(function.identity)
    return -math.inf if function is np.maximum else math.inf


class Body:
    """Writes one function. Its views' buffers are numbers: positions in a table of addresses."""

    def __init__(self, function: Any) -> None:
        self.entry = ir.IRBuilder(function.append_basic_block())
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.entry.position_before(self.entry.branch(self.builder.block))
        self._table = function.args[0]
        self._bases: dict[Any, Any] = {}

    # ---- Memory

    def _pointer(self, view: View, position: Position, kind: Any, extra: int = 0) -> Any:
        builder = self.builder
        if view.buffer not in self._bases:
            slot = self.entry.gep(self._table, [INDEX(view.buffer)])
            self._bases[view.buffer] = self.entry.load(slot)
        pointer = self._bases[view.buffer]
        for index, stride in zip(position, view.strides):
            if stride:
                pointer = builder.gep(pointer, [builder.mul(index, INDEX(stride))])
        return builder.bitcast(
            builder.gep(pointer, [INDEX(view.offset + extra)]), kind.as_pointer()
        )

    def load(
        self, view: View, position: Position, width: int, axis: int = -1, extra: int = 0
    ) -> Lanes:
        """`width` elements along `axis`, starting `extra` bytes past the position."""
        builder, kind, stride = self.builder, stored_type(view.dtype), view.strides[axis]
        vector = ir.VectorType(kind, width)
        if stride == view.dtype.itemsize:
            value = builder.load(self._pointer(view, position, vector, extra), align=1)
        else:
            value = ir.Constant(vector, None)
            for lane in range(width if stride else 1):
                pointer = self._pointer(view, position, kind, extra + lane * stride)
                value = builder.insert_element(value, builder.load(pointer, align=1), LANE(lane))
        lanes = Lanes(builder, value, np.dtype("u1") if view.dtype == BOOL else view.dtype)
        return (lanes if stride else lanes.picked([0] * width)).cast(view.dtype)

    def store(
        self, view: View, position: Position, lanes: Lanes, axis: int = -1, extra: int = 0
    ) -> None:
        builder, stride = self.builder, view.strides[axis]
        value = (
            lanes.cast(view.dtype).cast(np.dtype("u1") if view.dtype == BOOL else view.dtype).value
        )
        if stride == view.dtype.itemsize:
            builder.store(value, self._pointer(view, position, value.type, extra), align=1)
            return
        for lane in range(lanes.width):
            pointer = self._pointer(view, position, value.type.element, extra + lane * stride)
            builder.store(builder.extract_element(value, LANE(lane)), pointer, align=1)

    # ---- Control

    def repeat(self, stop: int, step: int, body: Callable[[Any], None]) -> None:
        builder = self.builder
        if stop <= step:
            return body(INDEX(0))
        before, top = builder.block, builder.append_basic_block()
        builder.branch(top)
        builder.position_at_end(top)
        index = builder.phi(INDEX)
        body(index)
        following, after = builder.add(index, INDEX(step)), builder.append_basic_block()
        index.add_incoming(INDEX(0), before)
        index.add_incoming(following, builder.block)
        builder.cbranch(builder.icmp_signed("<", following, INDEX(stop)), top, after)
        builder.position_at_end(after)

    def nest(self, shape: Shape, body: Callable[[Position], None], outer: Position = ()) -> None:
        if not shape:
            return body(outer)
        self.repeat(shape[0], 1, lambda index: self.nest(shape[1:], body, (*outer, index)))

    def blocks(self, size: int, width: int, body: Callable[[Any, int], None]) -> None:
        """Cover `size` elements with blocks of `width`, and one shorter block for the rest."""
        whole = size - size % width
        if whole:
            self.repeat(whole, width, lambda start: body(start, width))
        if whole < size:
            body(INDEX(whole), size - whole)

    def fail_unless(self, condition: Any) -> None:
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            self.builder.ret(BIT(1))

    def accumulator(self, start: Lanes) -> tuple[Callable[[], Lanes], Callable[[Lanes], None]]:
        """A variable, as functions that read and set it."""
        cell = self.entry.alloca(start.value.type)
        self.builder.store(start.value, cell)
        return (
            lambda: start.holding(self.builder.load(cell)),
            lambda lanes: self.builder.store(lanes.value, cell),
        )

    # ---- The kinds of loop

    def map(self, steps: Sequence[Instruction], unstored: Sequence[View], narrow: bool) -> None:
        originals = list(dict.fromkeys(view for step in steps for view in step.views))
        merged = dict(zip(originals, _merged(originals, range(len(originals[0].shape)))))
        *outer, inner = merged[originals[0]].shape

        def block(position: Position, width: int) -> None:
            values: dict[View, Lanes] = {}
            for step in steps:
                for view in step.inputs:
                    if view not in values:
                        values[view] = self.load(merged[view], position, width)
                operands = [
                    values[view].cast(dtype) for view, dtype in zip(step.inputs, step.dtypes)
                ]
                assert step.out
                values[step.out] = FUNCTIONS[step.function](*operands).cast(step.out.dtype)
            for view in dict.fromkeys(step.out for step in steps if step.out):
                if view not in unstored:
                    self.store(merged[view], position, values[view])

        width = 2 * REGISTER_BYTES // max(4, *(view.dtype.itemsize for view in originals))
        self.nest(
            tuple(outer),
            lambda at: self.blocks(inner, 1 if narrow else width, lambda i, n: block((*at, i), n)),
        )

    def reduce(self, function: Any, inputs: Sequence[View], out: View, axes: Sequence[int]) -> None:
        """Combine the product of the inputs over `axes`. `out` has the inputs' shape here."""
        kept_axes = [axis for axis in range(len(out.shape)) if axis not in axes]
        *kept, out = _merged([*inputs, out], kept_axes)
        summed = _merged(inputs, axes)
        views = [
            a._replace(shape=a.shape + b.shape, strides=a.strides + b.strides)
            for a, b in zip(kept, summed)
        ]
        combine, start = FUNCTIONS[function], _identity(function)
        width = 4 * REGISTER_BYTES // max(4, out.dtype.itemsize)

        def total(position: Position, shape: Shape, axis: int, lanes: int, tail: Any) -> Lanes:
            read, write = self.accumulator(filled(self.builder, start, out.dtype, lanes))

            def add(at: Position) -> None:
                first, *rest = [self.load(x, at, lanes, axis).cast(out.dtype) for x in views]
                write(first.intrinsic("fmuladd", *rest, read()) if rest else combine(read(), first))

            self.nest(shape, lambda at: tail(at, add), position)
            return read()

        def across_outputs(position: Position, lanes: int) -> None:
            *outer, first = position
            for start, piece in _pieces(lanes, width, False):
                at = (*outer, self.builder.add(first, INDEX(start)))
                result = total(at, summed[0].shape, len(outer), piece, lambda at, add: add(at))
                self.store(out, at, result)

        def within_one_output(position: Position) -> None:
            *outer, inner = summed[0].shape
            whole, parts = inner - inner % width, []
            if whole:
                each = lambda at, add: self.repeat(whole, width, lambda i: add((*at, i)))  # noqa: E731
                parts.append(total(position, tuple(outer), -1, width, each))
            if whole < inner:
                last = lambda at, add: add((*at, INDEX(whole)))  # noqa: E731
                parts.append(total(position, tuple(outer), -1, inner - whole, last))
            self.store(out, position, _across_lanes(combine, parts))

        if kept[0].strides[-1] == kept[0].dtype.itemsize:
            *outer, inner = out.shape
            self.nest(
                tuple(outer),
                lambda at: self.blocks(inner, width, lambda i, n: across_outputs((*at, i), n)),
            )
        else:
            self.nest(out.shape, within_one_output)

    def product(self, a: View, b: View, out: View) -> None:
        """Keep a tile of the result in registers while running along the shared axis."""
        (rows, depth), columns, itemsize = a.shape, b.shape[1], out.dtype.itemsize
        register = REGISTER_BYTES // itemsize
        spread = a._replace(strides=(*a.strides, 0))

        def tile(row: Any, height: int, column: Any, pieces: list[tuple[int, int]]) -> None:
            sums = {
                (i, piece): self.accumulator(filled(self.builder, 0, out.dtype, piece[1]))
                for i in range(height)
                for piece in pieces
            }

            def add(k: Any) -> None:
                right = {x: self.load(b, (k, column), x[1], extra=x[0] * itemsize) for x in pieces}
                for i in range(height):
                    left = self.load(spread, (row, k), 1, extra=i * a.strides[0])
                    for piece in pieces:
                        read, write = sums[i, piece]
                        write(
                            left.picked([0] * piece[1]).intrinsic("fmuladd", right[piece], read())
                        )

            self.repeat(depth, 1, add)
            for (i, (start, _)), (read, _) in sums.items():
                extra = i * out.strides[0] + start * out.strides[1]
                self.store(out, (row, column), read(), extra=extra)

        def panel(column: Any, width: int) -> None:
            pieces = _pieces(width, register, columns > width)
            most = min(_ACCUMULATORS // len(pieces), 10, rows)
            height = next((n for n in range(most, (2 * most - 1) // 3, -1) if rows % n == 0), most)
            self.blocks(rows, height, lambda row, n: tile(row, n, column, pieces))

        registers = math.ceil(columns / register)
        self.blocks(columns, register * (3 if registers % 3 == 0 else 2), panel)

    def take(self, source: View, rows: View, out: View) -> None:
        length, size = source.shape[0], math.prod(source.shape[1:])
        strides = contiguous_strides((1, size), out.dtype.itemsize)
        source, out = source._replace(strides=strides), out._replace(strides=strides)
        rows = rows._replace(strides=(rows.dtype.itemsize,))

        def copy_row(i: Any) -> None:
            row = self.load(rows, (i,), 1)
            row = row.unless(row.compare("<", 0), row.plus(length))
            j = self.builder.extract_element(row.value, LANE(0))
            self.fail_unless(self.builder.icmp_unsigned("<", j, INDEX(length)))
            width = 2 * REGISTER_BYTES // out.dtype.itemsize
            self.blocks(
                size, width, lambda k, n: self.store(out, (i, k), self.load(source, (j, k), n))
            )

        self.repeat(rows.size, 1, copy_row)

    def check(self, condition: View) -> None:
        flag = self.load(condition._replace(strides=(0,)), (), 1).cast(BOOL)
        self.fail_unless(self.builder.extract_element(flag.value, LANE(0)))


def _across_lanes(combine: Callable[[Lanes, Lanes], Lanes], parts: list[Lanes]) -> Lanes:
    """Combine every lane of every part into one, by halving."""
    singles = []
    for part in parts:
        while (half := part.width // 2) > 0:
            if part.width % 2:
                singles.append(part.picked([2 * half]))
            part = combine(part.picked(range(half)), part.picked(range(half, 2 * half)))
        singles.append(part)
    while len(singles) > 1:
        singles.append(combine(singles.pop(), singles.pop()))
    return singles[0]
