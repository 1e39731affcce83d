"""Bringing an op's operands to one dtype, by PyTorch's rules."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import dtypes
from ..arrays.dtypes import DType, Standing, float16, float32, float64
from ..arrays.intake import to_array
from ..engine.op import Op
from .group import MethodGroup

if TYPE_CHECKING:
    from ..engine.tensor import Tensor

# The dtype for each operand that needs another; and whether float16 is computed in float32.
Casts = tuple[dict[int, DType], bool]


def needs_casts(op: Op, operands: Sequence[Any]) -> bool:
    """Whether the op cannot take these operands as they are."""
    if len(operands) == 2 and op.differentiable == (0,):  # Floats beside labels or a mask.
        x, other = operands
        are_tensors = isinstance(x, MethodGroup) and isinstance(other, MethodGroup)
        if are_tensors and (x.array.dtype is float32 or x.array.dtype is float64):
            return False
    casts = _casts_for(op, operands)
    return casts is None or bool(casts[0])


def apply_with_casts(op: Op, operands: list[Any], options: dict[str, Any]) -> Tensor:
    """Apply an op to tensors and numbers, after casting those that need it."""
    casts = _casts_for(op, operands)
    assert casts
    targets, is_widened = casts
    like: Tensor = next(x for x in operands if not isinstance(x, (int, float)))
    for position, dtype in targets.items():
        operand = operands[position]
        if isinstance(operand, (int, float)):
            operands[position] = like.holding(to_array(operand, dtype))
        else:
            operands[position] = operand.cast(dtype)
    result = like.apply_op(op, *operands, **options)
    return result.cast(float16) if is_widened else result


def _casts_for(op: Op, operands: Sequence[Any]) -> Casts | None:
    """None if some operand is still neither a tensor nor a Python number."""
    standings: list[Standing] = []
    for operand in operands:
        if isinstance(operand, MethodGroup):
            standings.append((operand.array.dtype, 2 if operand.array.ndim else 1))
        elif isinstance(operand, (int, float)) and not isinstance(operand, np.generic):
            standings.append((dtypes.of_number(operand), 0))
        else:
            return None
    if not any(map(operator.itemgetter(1), standings)):  # There is no tensor yet.
        return None
    # Sums and counts soon outgrow float16. A ufunc computes in float32 by itself.
    widens = bool(op.rules) and not op.integers and not isinstance(op.forward, np.ufunc)
    default = dtypes.get_default_dtype()
    return _casts(tuple(standings), op.differentiable, op.integers, widens, default)


@functools.lru_cache(maxsize=1024)
def _casts(
    standings: tuple[Standing, ...],
    differentiable: tuple[int, ...],
    takes_integers: bool,
    widens: bool,
    default: DType,
) -> Casts:
    """Masks and labels, which have no rule, keep their own dtype."""
    numeric = [i for i in differentiable if i < len(standings)] or range(len(standings))
    dtype = dtypes.promoted([standings[i] for i in numeric])
    if dtype.kind != "f" and not takes_integers:
        dtype = default
    is_widened = widens and dtype == float16
    dtype = float32 if is_widened else dtype
    tensors = [i for i in numeric if standings[i][1]]
    if not tensors:
        return {numeric[0]: dtype}, is_widened
    return {i: dtype for i in tensors if standings[i][0] != dtype}, is_widened
