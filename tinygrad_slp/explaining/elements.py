"""One element of a gradient, worked out in single numbers as it would be by hand."""

import contextlib
from collections.abc import Hashable, Sequence

import numpy as np

from ..ops import indexing, products, reductions
from .notation import SMALL
from .page import Line
from .symbols import (
    Call,
    Constant,
    Derivative,
    Product,
    Sum,
    Symbol,
    Values,
    Variable,
    add,
    as_symbol,
    is_transpose,
    op_of,
    product,
)

Index = tuple[int | slice, ...]  # With at most one slice, for a sum that is too long to spell out.

_LONGEST_SUM = 4
_MOST_LINES = 12


def element_lines(subject: Symbol, at: Index, lines: list[Line], known: Values) -> list[Line]:
    """The line for `subject[at]`, after those for the gradients' elements that it mentions."""
    formulas = {line.subject.key: line.formula for line in lines}
    order = list(formulas)
    found: dict[Hashable, Line] = {}
    pending = [(subject, at)]
    for whole, index in pending:  # It grows as formulas mention other elements.
        formula, element = formulas[whole.key], element_of(whole, index)
        if formula is not None and element.key not in found:
            found[element.key] = Line(element, element_of(formula, index))
            mentioned = [x for x in _operands(element_of(formula, index)) if not x.ndim]
            pending += [x for x in map(_whole_and_index, mentioned) if x[0].key in formulas]
    chosen = list(found.values())[: 1 if len(found) > _MOST_LINES else None]
    for line in chosen:
        fill_in(line, known)
    return sorted(chosen, key=lambda line: order.index(_whole_and_index(line.subject)[0].key))


@np.errstate(all="ignore")
def fill_in(line: Line, known: Values) -> None:
    """Have a line repeat its formula in numbers, if they are known and few."""
    assert line.formula is not None
    operands = _operands(line.formula)
    if all(x.size <= SMALL for x in operands):
        with contextlib.suppress(KeyError):  # The numbers are gone.
            line.filled_in = {x.key: x.evaluate(known) for x in operands}


def element_of(x: Symbol, at: Index) -> Symbol:
    """The formula for `x[at]`, with the index moved inwards as far as it will go."""
    # An index may be for a larger shape that x is broadcast to.
    at = tuple(0 if size == 1 else i for size, i in zip(x.shape, at[len(at) - x.ndim :]))
    shape = tuple(size for size, i in zip(x.shape, at) if isinstance(i, slice))
    if isinstance(x, Constant):
        return Constant(x.value[at]) if x.ndim else x
    if isinstance(x, (Sum, Product)) or (isinstance(x, Call) and x.op.kind == "elementwise"):
        parts = [element_of(part, at) for part in x.parts]
        if isinstance(x, Product):
            return product(parts[: len(x.over)], parts[len(x.over) :], x.scale, shape)
        if isinstance(x, Call):
            return Call(x.op, parts, x.options, np.empty(shape, x.dtype))
        return add(parts)
    if isinstance(x, Call) and x.op in (reductions.total, reductions.mean) and x.size == 1:
        if x.op is reductions.mean or (summed := _element_of_sum(x, at)) is None:
            return as_symbol(x.op(x.parts[0], axis=tuple(range(x.parts[0].ndim)), keepdims=False))
        return summed
    if is_transpose(x):
        return element_of(x.parts[0], (*at[:-2], at[-1], at[-2]))
    if isinstance(x, Call) and not shape and (summed := _element_of_sum(x, at)) is not None:
        return summed
    if isinstance(x, Call) and x.op.name == "reshape" and not shape and x.size:
        position = np.ravel_multi_index(np.array(at, int), x.shape) if at else 0
        inner = np.unravel_index(position, x.parts[0].shape)
        return element_of(x.parts[0], tuple(map(int, inner)))
    return Call(indexing.index, [x], {"key": at}, np.empty(shape, x.dtype)) if at else x


def _element_of_sum(x: Call, at: Index) -> Symbol | None:
    """For a matrix product, and for a sum along one dim."""
    first, last = x.parts[0], x.parts[-1]
    if x.op is products.matmul and max(first.ndim, last.ndim) <= 2:
        row, column = at[: first.ndim - 1], at[first.ndim - 1 :]
        places = _places(len(last))
        terms = [[element_of(first, (*row, i)), element_of(last, (i, *column))] for i in places]
        return _total([product(factors) for factors in terms])
    if x.op is reductions.total:
        axes = [axis for axis in x.options["axis"] if first.shape[axis] != 1]
        if len(axes) <= 1:
            kept = iter(at)
            is_dropped = [i in x.options["axis"] and x.ndim < first.ndim for i in range(first.ndim)]
            full = [0 if dropped else next(kept) for dropped in is_dropped]
            if not axes:
                return element_of(first, tuple(full))
            before, after = full[: axes[0]], full[axes[0] + 1 :]
            places = _places(first.shape[axes[0]])
            return _total([element_of(first, (*before, i, *after)) for i in places])
    return None


def _places(count: int) -> Sequence[int | slice]:
    return range(count) if count <= _LONGEST_SUM else [slice(None)]


def _total(terms: list[Symbol]) -> Symbol:
    return add([term.sum() if term.ndim else term for term in terms])


def _operands(x: Symbol) -> list[Symbol]:
    """The names and the indexed values that a formula is made of."""
    if isinstance(x, (Variable, Derivative)) or op_of(x) is indexing.index:
        return [x]
    return [operand for part in x.parts for operand in _operands(part)]


def _whole_and_index(element: Symbol) -> tuple[Symbol, Index]:
    if isinstance(element, Call):
        return element.parts[0], element.options["key"]
    return element, ()
