"""Compiling a recording's loops into one function of machine code."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ...engine.op import Value
from ..program.fusion import Loop
from ..program.instructions import Buffer, Instruction, View, address, contiguous_strides
from ..program.passes import aligned
from . import lanes, machine
from .loops import REGISTER_BYTES, Body

# Beyond these sizes NumPy is faster: it has vector forms of log and sin, pairwise sums,
# and a BLAS that uses every core.
_FEW_ELEMENTS = 256
_LONGEST_SUM = 2**16
_MOST_MULTIPLICATIONS = 2**20

_REDUCTIONS = (np.add, np.maximum, np.minimum, np.logical_and, np.logical_or)


def supports(step: Instruction) -> bool:
    views = list(step.views)
    if not all(view.size and view.dtype.char in "?bBhilqfd" for view in views):
        return False
    first, last = views[0], views[-1]
    if step.kind == "map":
        casts = [
            *zip((view.dtype for view in step.inputs), step.dtypes),
            (step.dtypes[-1], last.dtype),
        ]
        if any(a.kind == "f" and b.kind in "iu" for a, b in casts):  # Undefined for NaN in LLVM.
            return False
        if any(dtype.char not in "?bBhilqfd" for dtype in step.dtypes):
            return False
        if step.dtypes[-1].kind != "f":
            return step.function in lanes.FOR_ALL
        is_few = step.function not in lanes.FOR_FEW_FLOATS or last.size <= _FEW_ELEMENTS
        return step.function in lanes.FUNCTIONS and is_few
    if step.kind == "reduce":
        has_start = step.function.identity is not None or last.dtype.kind == "f"
        return step.function in _REDUCTIONS and has_start and first.size <= _LONGEST_SUM * last.size
    if step.kind == "dot":
        depth = first.shape[-1]
        is_small = depth * last.size <= _MOST_MULTIPLICATIONS and depth <= _LONGEST_SUM
        return last.dtype.kind == "f" and is_small
    if step.kind == "take":
        return views[1].is_contiguous and views[1].dtype == np.int64
    return step.kind == "check" and step.function is bool


def _transposed(view: View) -> View:
    return view._replace(shape=view.shape[::-1], strides=view.strides[::-1])


def _with_axis(view: View, axis: int, size: int = 1) -> View:
    return view._replace(
        shape=(*view.shape[:axis], size, *view.shape[axis:]),
        strides=(*view.strides[:axis], 0, *view.strides[axis:]),
    )


def _product_cost(a: View, b: View, out: View) -> float:
    itemsize = out.dtype.itemsize
    arithmetic = a.size * math.ceil(b.shape[1] * itemsize / REGISTER_BYTES)
    return arithmetic + 2 * sum(x.size for x in (b, out) if x.strides[1] != itemsize)


def _product_calls(a: View, b: View, out: View) -> list[tuple[Any, ...]]:
    if len(b.shape) == 1:
        b, out = _with_axis(b, 1), _with_axis(out, len(out.shape))
    if len(a.shape) == 1:
        a, out = _with_axis(a, 0), _with_axis(out, 0)
    flipped = (_transposed(b), _transposed(a), _transposed(out))
    if 1 in out.shape:  # A matrix times a vector is a sum of products.
        a, b, out = (a, b, out) if out.shape[1] == 1 else flipped
        return [
            (
                "reduce",
                np.add,
                (a, _transposed(b).broadcast_to(a.shape)),
                out.broadcast_to(a.shape),
                (1,),
            )
        ]
    a, b, out = min((a, b, out), flipped, key=lambda views: _product_cost(*views))
    if b.strides[1] == b.dtype.itemsize:
        return [("product", a, b, out)]
    # The product runs along b's rows, so lay them out side by side first.
    buffer = Buffer(aligned(b.size * b.dtype.itemsize), "temporary")
    packed = View(buffer, 0, b.shape, contiguous_strides(b.shape, b.dtype.itemsize), b.dtype)
    pack = Instruction("map", np.copyto, (b,), packed, (b.dtype,))
    return [("map", (pack,), (), False), ("product", a, packed, out)]


def _calls(loop: Loop) -> list[tuple[Any, ...]]:
    """The loop as (method of Body, *arguments)."""
    step = loop.steps[0]
    if loop.kind == "map":
        narrow = any(each.function in lanes.FOR_FEW_FLOATS for each in loop.steps)
        written = dict.fromkeys(each.out for each in loop.steps)
        unstored = tuple(x for x in written if x and x.buffer in loop.in_registers)
        return [("map", tuple(loop.steps), unstored, narrow)]
    if loop.kind == "dot":
        return _product_calls(*step.views)
    if loop.kind == "reduce":
        source, out = step.views
        for axis in sorted(step.axes) if len(out.shape) < len(source.shape) else ():
            out = _with_axis(out, axis)
        return [("reduce", step.function, (source,), out.broadcast_to(source.shape), step.axes)]
    return [(loop.kind, *step.views)]


def _numbered(value: Any, buffers: dict[Buffer, int]) -> Any:
    """With numbers for buffers, loops that differ only in their addresses become equal."""
    if isinstance(value, Buffer):
        return buffers.setdefault(value, len(buffers))
    if not isinstance(value, tuple):
        return value
    return tuple.__new__(type(value), [_numbered(item, buffers) for item in value])


class Table(NamedTuple):
    """The kernel's one argument: which run of loops to do, and then each loop's addresses."""

    address: int
    keeps: Any


def build(runs: list[list[Loop]]) -> tuple[Any, list[Table]]:
    """The kernel, which returns true if a check fails, and the table for each run."""
    plans, tables = [], []
    for number, run in enumerate(runs):
        plan: list[tuple[Any, int]] = []
        memories: list[Value] = []
        for loop in run:
            for call in _calls(loop):
                buffers: dict[Buffer, int] = {}
                plan.append((_numbered(call, buffers), 1 + len(memories)))
                memories += [None if x in loop.in_registers else x.memory for x in buffers]
        entries = np.array([number, *(0 if x is None else address(x) for x in memories)], np.uint64)
        plans.append(tuple(plan))
        tables.append(Table(address(entries), (entries, memories)))
    return machine.load(_compiled(tuple(plans))), tables


@functools.lru_cache(maxsize=256)
def _compiled(plans: tuple[tuple[tuple[Any, int], ...], ...]) -> Any:
    table_type = ir.IntType(8).as_pointer().as_pointer()

    def loop_function(module: Any, call: Any) -> Any:
        signature = ir.FunctionType(lanes.BIT, [table_type])
        function = ir.Function(module, signature, module.get_unique_name("loop"))
        function.linkage = "internal"
        # Unrolling what is in vector form already would only cost compile time.
        for attribute in ("noinline", "optsize", "nounwind"):
            function.attributes.add(attribute)
        body = Body(function)
        getattr(body, call[0])(*call[1:])
        body.builder.ret(lanes.BIT(0))
        return function

    def generate(builder: Any, table: Any) -> Any:
        calls = dict.fromkeys(call for plan in plans for call, _ in plan)
        functions = {call: loop_function(builder.module, call) for call in calls}
        done = builder.append_basic_block()
        choice = builder.switch(builder.ptrtoint(builder.load(table), lanes.INDEX), done)
        exits = [(1, builder.block)]
        for number, plan in enumerate(plans):
            builder.position_at_end(builder.append_basic_block())
            choice.add_case(number, builder.block)
            for call, first_slot in plan:
                failed = builder.call(
                    functions[call], [builder.gep(table, [lanes.INDEX(first_slot)])]
                )
                if call[0] in ("check", "take"):
                    exits.append((1, builder.block))
                    builder.cbranch(failed, done, following := builder.append_basic_block())
                    builder.position_at_end(following)
            exits.append((0, builder.block))
            builder.branch(done)
        builder.position_at_end(done)
        result = builder.phi(lanes.BIT)
        for value, block in exits:
            result.add_incoming(lanes.BIT(value), block)
        return result

    module = ir.Module()
    entry = ir.Function(module, ir.FunctionType(ir.IntType(8), [table_type]), machine.ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    builder.ret(builder.zext(generate(builder, entry.args[0]), ir.IntType(8)))
    return machine.object_code(str(module))
