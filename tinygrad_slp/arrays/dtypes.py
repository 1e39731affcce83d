"""Element types, and PyTorch's rules for mixing them (NumPy's would widen float32)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..tracing import plain_only

DType = np.dtype[Any]

float16 = np.dtype("float16")
float32 = np.dtype("float32")
float64 = np.dtype("float64")
uint8 = np.dtype("uint8")
int8 = np.dtype("int8")
int16 = np.dtype("int16")
int32 = np.dtype("int32")
int64 = np.dtype("int64")
boolean = np.dtype("bool")

_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}
_default: DType = float32


def as_dtype(dtype: Any) -> DType:
    """Accepts `tg.float32`, NumPy's spellings, and the types `FloatTensor` and `LongTensor`."""
    try:
        found: DType = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"{dtype!r} is not a dtype. Use one such as tg.float32.") from None
    if found.kind not in _RANK or found.itemsize > 8:
        raise TypeError(f"Tensors hold real numbers, not {found}. Use tg.float32 or tg.int64.")
    return np.dtype(found.name) if not found.isbuiltin else found


def get_default_dtype() -> DType:
    return _default


def set_default_dtype(dtype: Any) -> None:
    global _default
    plain_only("set_default_dtype() changes a setting")
    if as_dtype(dtype).kind != "f":
        raise TypeError(f"The default dtype must be a float type such as tg.float64, not {dtype}.")
    _default = as_dtype(dtype)


def of_number(value: float) -> DType:
    return boolean if isinstance(value, bool) else int64 if isinstance(value, int) else _default


def can_hold(target: DType, source: DType) -> bool:
    """Whether `source` fits without dropping from float to integer, or from integer to bool."""
    return _RANK[target.kind] >= _RANK[source.kind]


def result_type(values: Iterable[Any]) -> DType:
    """Floats beat integers, which beat bools. Among equals, arrays beat 0-d arrays beat numbers."""
    best, result = (-1, 0), _default
    for value in values:
        if isinstance(value, (int, float)):
            dtype, weight = of_number(value), 0
        else:
            dtype, weight = value.dtype, 2 if value.ndim else 1
        standing = (_RANK[dtype.kind], weight)
        if standing > best:
            best, result = standing, dtype
        elif standing == best:
            result = np.promote_types(result, dtype)
    return result
