"""How an untracked tensor was made, so that `explain` can write `1 − y` for it.

It is no graph: it keeps no tensor alive, and goes only a few ops back.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..engine.op import Op
from ..ops.indexing import scatter_add
from ..ops.selection import masked

if TYPE_CHECKING:
    from ..engine.tensor import Tensor

MOST_LEVELS = 4


class Source(NamedTuple):
    """An operand that was a tensor. It may since have been changed or freed."""

    tensor: weakref.ref[Tensor]
    origin: Origin | None
    copied_from: tuple[weakref.ref[Any], ...]


class Origin(NamedTuple):
    """`op(*operands, **options)`, where an operand is a `Source` or a number."""

    op: Op
    operands: list[Source | float]
    options: dict[str, Any]
    levels: int
    involves_mask: bool


def origin_of(op: Op, operands: Sequence[Any], options: dict[str, Any]) -> Origin:
    """The record of one untracked op."""
    sources: list[Source | float] = []
    levels, involves_mask = 0, op is masked or op is scatter_add
    for operand in operands:
        if isinstance(operand, (int, float)):
            sources.append(operand)
            continue
        origin = operand.origin
        involves_mask = involves_mask or operand.array.dtype.kind == "b"
        if origin:
            involves_mask = involves_mask or origin.involves_mask
            origin = origin if origin.levels < MOST_LEVELS else None
            levels = max(levels, origin.levels if origin else 0)
        # The named tuples' own constructors would take as long as a small op.
        sources.append(tuple.__new__(Source, (weakref.ref(operand), origin, operand.copied_from)))
    return tuple.__new__(Origin, (op, sources, options, levels + 1, involves_mask))
