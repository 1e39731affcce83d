"""Turning the data that users hold into arrays of numbers."""

import itertools
import math
import numbers
from typing import Any

import numpy as np

from ..checks import mistakes
from ..engine.grad_mode import no_grad
from ..engine.op import Value
from ..tracing import new_array
from . import dtypes

_MOST_DIMS = 64
_PYTHON = {float, int, bool}


class Size(tuple[int, ...]):
    """A shape. `Tensor(x.shape)` has that shape, whereas `Tensor((2, 3))` holds 2 and 3."""

    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)


class TrackedError(RuntimeError):
    """NumPy asked for the values of a tracked tensor, which would cut the graph."""


def to_array(data: Any, dtype: dtypes.DType | None = None, copy: bool = True) -> Value:
    """An array from an array, a number, nested lists or a pandas object.

    Python floats become the default dtype; NumPy data keeps its precision.
    """
    if isinstance(data, np.ndarray) and data.__class__ is np.ndarray and data.dtype.kind in "biuf":
        array, inferred = data, data.dtype
    else:
        array, inferred = _parse(data)
    wanted = dtype or dtypes.as_dtype(inferred)
    if copy or array.dtype != wanted:
        return new_array(array.astype(wanted, order="C"))
    return new_array(array[...])  # A view, so that the caller's array can be reshaped freely.


def _parse(data: Any) -> tuple[Value, dtypes.DType]:
    depth = _depth(data)
    if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray) and data.mask.any():
        raise ValueError("The array has masked elements. Fill them first, with .filled(value).")
    try:
        array = _as_array(data)
    except ValueError as error:
        raise ValueError(
            "The data is ragged: its rows differ in length. Pad or trim them to one length. "
            f"({error})"
        ) from None
    if array.dtype.kind not in "biuf":
        array = _numbers_in(array)
    cells = [data]
    for _ in range(depth):
        cells = list(itertools.chain.from_iterable(cells))
    kinds = set(map(type, cells))
    if any(hasattr(kind, "apply_op") for kind in kinds) and array.size == len(cells):
        array = array.reshape(array.shape[:depth])  # A tensor of one element counts as a number.
    if array.dtype.kind != "f":
        return array, array.dtype
    # NumPy reads Python's floats as float64, so only the other cells can ask for that.
    asked = {dtypes.get_default_dtype()} if float in kinds or not cells else set()
    if not kinds <= _PYTHON:
        held = {getattr(cell, "dtype", array.dtype) for cell in cells if type(cell) not in _PYTHON}
        asked |= {x if isinstance(x, np.dtype) else array.dtype for x in held}
    floats = [dtype for dtype in asked if dtype.kind == "f"]
    return array, np.result_type(*floats) if floats else array.dtype


def _depth(data: Any) -> int:
    """How many levels of lists there are around the first element."""
    for depth in range(_MOST_DIMS + 1):
        if not isinstance(data, (list, tuple, range)):
            return depth
        data = data[0] if data else None
    raise ValueError(f"The data is nested more than {_MOST_DIMS} lists deep. Flatten it.")


def _as_array(data: Any) -> Value:
    try:
        return np.asarray(data)
    except TrackedError:
        mistakes.graph_was_cut()
        with no_grad():
            return np.asarray(data)


def _numbers_in(array: Value) -> Value:
    """A table whose columns differ in type arrives as objects; they may still all be numbers."""
    cells = array.reshape(-1).tolist()
    if array.dtype.kind in "US":  # NumPy has made text of every cell: show one that was text.
        cells = [cell for cell in cells if not cell.strip()[-1:].isdigit()] or cells
    for cell in cells:
        if array.dtype.kind != "O" or not isinstance(cell, (numbers.Real, np.bool_)):
            raise TypeError(
                f"A tensor holds real numbers, but the data has the {type(cell).__name__} "
                f"{cell!r:.60}. Convert text and dates to numbers, fill or drop missing values, "
                "and pass a list, an array or a data frame."
            )
    found = np.array(cells).reshape(array.shape)
    return found.astype(np.float64) if found.dtype.kind == "O" else found


def floats_from(arguments: list[Any], dtype: dtypes.DType | None = None) -> Value:
    """The array for `Tensor(data)` or `Tensor(rows, columns)`."""
    if len(arguments) == 1 and isinstance(arguments[0], Size):
        return new_array(np.zeros(arguments[0], dtype or dtypes.get_default_dtype()))
    are_sizes = all(isinstance(size, (int, np.integer)) for size in arguments)
    if are_sizes and len(arguments) == 1:
        raise TypeError(
            f"Tensor({arguments[0]}) could be a value or a shape. Use tg.tensor({arguments[0]}.0) "
            f"for the value, or tg.zeros({arguments[0]}) for the shape."
        )
    if are_sizes:
        return new_array(np.zeros(arguments or 0, dtype or dtypes.get_default_dtype()))
    if len(arguments) > 1:
        raise TypeError("Tensor takes one list or array: Tensor([1.0, 2.0], requires_grad=True).")
    array = to_array(arguments[0], dtype)
    return array if dtype or array.dtype.kind == "f" else array.astype(dtypes.get_default_dtype())
