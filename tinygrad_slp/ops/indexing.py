"""Reading and writing by index. `key` is a tuple, as NumPy takes it."""

import math
from typing import Any

import numpy as np

from ..engine.op import Op, Shape, Value
from ..tracing import as_array, new_array
from .selection import masked

Key = tuple[Any, ...]


def has_arrays(key: Key) -> bool:
    """Only an index array can name an element twice."""
    return any(isinstance(part, np.ndarray) for part in key)


def _numbered(shape: Shape) -> Value:
    return new_array(np.arange(math.prod(shape)).reshape(shape))


def _index(x: Value, key: Key) -> Value:
    rows = key[0] if len(key) == 1 else None
    if isinstance(rows, np.ndarray) and rows.dtype.kind == "i" and x.flags.c_contiguous:
        return np.take(x, rows, 0)  # Several times faster than x[rows].
    picked = x[key]
    return picked.copy() if has_arrays(key) and not picked.flags.c_contiguous else picked


def _places(shape: Shape, key: Key) -> Value:
    """The flat position of each element that the key names."""
    if len(key) == 1 and key[0].dtype.kind == "i":  # A few rows of what may be a huge table.
        width = math.prod(shape[1:])
        return key[0][..., None] * width + np.arange(width)
    return _index(_numbered(shape), key)


def _scatter_add(values: Value, key: Key, shape: Shape) -> Value:
    out = new_array(np.zeros(shape, values.dtype))
    if has_arrays(key):
        # add.at is quick only in one dimension.
        np.add.at(out.reshape(-1), _places(shape, key).reshape(-1), values.reshape(-1))
    else:
        out[key] = values
    return out


index: Op = Op(
    "index",
    _index,
    lambda g, out, x, key: scatter_add(g, key=key, shape=x.shape),
    reads=[""],
    integers=True,
    view=True,
)
scatter_add: Op = Op(
    "scatter_add",
    _scatter_add,
    lambda g, out, values, key, shape: index(g, key=key),
    reads=[""],
)


def _put(x: Value, values: Value, key: Key) -> Value:
    out = as_array(x).copy()
    out[key] = values
    return out


def _gradient_of_kept_values(g: Value, out: Value, x: Value, values: Value, key: Key) -> Value:
    written = index(g, key=key)
    if not has_arrays(key):
        return written
    # Where an element was written twice, only the value that stayed there gets its gradient.
    tickets = _numbered(written.shape)
    return masked(written, _put(_numbered(x.shape), tickets, key)[key] == tickets)


# A copy of x in which x[key] = values.
put: Op = Op(
    "put",
    _put,
    lambda g, out, x, values, key: put(g, 0, key=key),
    _gradient_of_kept_values,
    reads=["", ""],
    integers=True,
    hint="The value must broadcast to the shape of the elements that it replaces.",
)
