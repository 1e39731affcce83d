"""Recognizing what NumPy computed, such as `1 - y` or `X[:4]`, which leaves no record.

Some simple expressions of the caller's variables are tried. One counts only if it gives exactly the
same numbers, so a line that uses it is true even where the match is a coincidence.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..engine.graph import Node
from ..engine.op import Array
from ..engine.tensor import Tensor
from ..ops import elementwise, indexing, shapes
from .origins import Expression

_LARGEST = 1_000_000  # Elements of a value that is compared.
_MOST_STARTS = 8  # Places at which a slice may begin.


class Guesses:
    """`leaves` has a name and an array for each variable that an expression may mention."""

    def __init__(self, variables: Sequence[tuple[str, object]]) -> None:
        self.leaves: dict[Node, tuple[str, Array]] = {}
        for name, value in variables:
            is_data = isinstance(value, Tensor) and not value.is_tracked
            array = value.array if isinstance(value, Tensor) and is_data else value
            if type(array) is np.ndarray and array.dtype.kind in "biuf" and array.size > 1:
                self.leaves[Node(array, None, (), (), None, {})] = (name, array)

    @np.errstate(all="ignore")
    def find(self, wanted: Array) -> tuple[Node, Expression | None] | None:
        """A variable, and the expression of it that gives this array unless it does so itself."""
        if not 1 < wanted.size <= _LARGEST or np.all(wanted == wanted.flat[0]):
            return None  # Too many expressions give one and the same number.
        for leaf, (_, array) in self.leaves.items():
            if _gives(array, wanted):
                return leaf, None
        for leaf, (_, array) in self.leaves.items():
            for expression in self._candidates(leaf, array, wanted):
                inputs = [array if x is leaf else x for x in expression.operands]
                if _gives(expression.op(*inputs, **expression.options), wanted):
                    return leaf, expression
        return None

    def _candidates(self, leaf: Node, array: Array, wanted: Array) -> Iterator[Expression]:
        if array.shape == wanted.shape and array.dtype.kind != "b":
            yield Expression(elementwise.sub, [1, leaf], {})
            yield Expression(elementwise.neg, [leaf], {})
            for n in range(2, 6):
                yield Expression(elementwise.power, [leaf], {"n": n})
        if array.size == wanted.size:
            yield Expression(shapes.reshape, [leaf], {"shape": wanted.shape})
        if array.ndim == 2 and array.shape[::-1] == wanted.shape:
            yield Expression(shapes.permute, [leaf], {"axes": (1, 0)})
        for key in self._keys(array, wanted):
            yield Expression(indexing.index, [leaf], {"key": key})

    def _keys(self, array: Array, wanted: Array) -> Iterator[tuple[object, ...]]:
        """One row, a run of rows, and the rows that another variable names."""
        is_row = array.shape[1:] == wanted.shape
        if not (is_row or array.shape[1:] == wanted.shape[1:]):
            return
        first = (wanted if is_row else wanted[0]).flat[0]
        corners = array.flat[:: array.size // len(array)].astype(wanted.dtype)
        for start in map(int, np.flatnonzero(corners == first)[:_MOST_STARTS]):
            yield (start if is_row else slice(start or None, start + len(wanted)),)
        for _, rows in self.leaves.values():
            is_index = rows.dtype.kind == "i" and rows.shape == wanted.shape[:1]
            if is_index and rows.min() >= 0 and rows.max() < len(array):
                yield (rows,)


def _gives(array: Array, wanted: Array) -> bool:
    """Whether it is the same array, but for rounding to fewer digits."""
    if array.shape != wanted.shape:
        return False
    rounded = array.astype(wanted.dtype) if wanted.dtype.kind == "f" else array
    return np.array_equal(rounded, wanted, equal_nan=wanted.dtype.kind == "f")
