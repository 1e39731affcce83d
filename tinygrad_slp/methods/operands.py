"""The unusual cases of `apply`: operands of mixed dtypes, and results that share their memory."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy import ndarray

from ..arrays import dtypes
from ..arrays.intake import to_array
from ..checks.overwrites import owner
from ..engine.op import Op, Value


def promoted(
    op: Op, operands: Sequence[Any], values: list[Value], wrap: Callable[[Value], Any]
) -> list[Any] | None:
    """The operands in one dtype, if they are not yet. Masks and labels keep their own."""
    numeric = op.numeric or range(len(values))
    arrays = [i for i in numeric if isinstance(values[i], ndarray)]
    dtype = dtypes.result_type([values[i] for i in numeric])
    if dtype.kind != "f" and not op.integers:
        dtype = dtypes.get_default_dtype()
    cast = {i: operands[i].cast(dtype) for i in arrays if values[i].dtype != dtype}
    if not arrays:
        cast[numeric[0]] = wrap(to_array(values[numeric[0]], dtype))
    return [cast.get(i, operand) for i, operand in enumerate(operands)] if cast else None


def widened(op: Op, operands: Sequence[Any], values: list[Value]) -> list[Any] | None:
    """float16 operands as float32: sums and counts soon outgrow their range."""
    halves = [i for i in op.numeric if getattr(values[i], "dtype", None) is dtypes.float16]
    return [x.float() if i in halves else x for i, x in enumerate(operands)] if halves else None


def unshared(op: Op, out: Value, operands: Sequence[Any]) -> tuple[Value, Any]:
    """The result and its `view_of`. A view remembers its base, so that writes reach the graph."""
    memory = owner(out)
    for operand in operands:
        if not isinstance(operand, (int, float)) and owner(operand.array) is memory:
            if op.view:
                return out, operand.view_of or (operand, operand.node)
            return out.copy(), None
    return out, None
