"""Operators, elementwise functions and products."""

from __future__ import annotations

import math
from typing import Any, Self

from ..checks import mistakes
from ..compat.unsupported import pytorch_methods
from ..ops import activations, elementwise, numpy_names, products, selection
from .state import State


@pytorch_methods
class Arithmetic(State):
    __slots__ = ()

    def __add__(self, other: Any) -> Self:
        return self.apply_op(elementwise.add, self, other)

    def __radd__(self, other: Any) -> Self:
        return self.apply_op(elementwise.add, other, self)

    def __sub__(self, other: Any) -> Self:
        return mistakes.note_difference(self.apply_op(elementwise.sub, self, other), self, other)

    def __rsub__(self, other: Any) -> Self:
        return self.apply_op(elementwise.sub, other, self)

    def __mul__(self, other: Any) -> Self:
        return self.apply_op(elementwise.mul, self, other)

    def __rmul__(self, other: Any) -> Self:
        return self.apply_op(elementwise.mul, other, self)

    def __truediv__(self, other: Any) -> Self:
        return self.apply_op(elementwise.div, self, other)

    def __rtruediv__(self, other: Any) -> Self:
        return self.apply_op(elementwise.div, other, self)

    def __floordiv__(self, other: Any) -> Self:
        return self.apply_op(elementwise.floor_divide, self, other)

    def __rfloordiv__(self, other: Any) -> Self:
        return self.apply_op(elementwise.floor_divide, other, self)

    def __rmod__(self, other: Any) -> Self:
        return self.apply_op(elementwise.remainder, other, self)

    def __mod__(self, other: Any) -> Self:
        return self.apply_op(elementwise.remainder, self, other)

    def __matmul__(self, other: Any) -> Self:
        return self.apply_op(products.matmul, self, other)

    def __rmatmul__(self, other: Any) -> Self:
        return self.apply_op(products.matmul, other, self)

    def __pow__(self, exponent: Any) -> Self:
        if self.array.dtype.kind == "b" and isinstance(exponent, int):  # NumPy would use int8.
            return self | (not exponent) if isinstance(exponent, bool) else (self + 0) ** exponent
        is_plain = type(exponent) is int or (type(exponent) is float and self.dtype.kind == "f")
        if not is_plain:
            return self.apply_op(elementwise.pow, self, exponent)
        return (
            self.square() if exponent == 2 else self.apply_op(elementwise.power, self, n=exponent)
        )

    def __rpow__(self, base: Any) -> Self:
        return self.apply_op(elementwise.pow, base, self)

    def __neg__(self) -> Self:
        return self.apply_op(elementwise.neg, self)

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Self:
        return self.apply_op(elementwise.abs, self)

    def __eq__(self, other: Any) -> Self:  # type: ignore[override]
        if other is None or isinstance(other, str):
            return NotImplemented
        return self.apply_op(selection.eq, self, other)

    def __ne__(self, other: Any) -> Self:  # type: ignore[override]
        if other is None or isinstance(other, str):
            return NotImplemented
        return self.apply_op(selection.ne, self, other)

    def __lt__(self, other: Any) -> Self:
        return self.apply_op(selection.lt, self, other)

    def __le__(self, other: Any) -> Self:
        return self.apply_op(selection.le, self, other)

    def __gt__(self, other: Any) -> Self:
        return self.apply_op(selection.gt, self, other)

    def __ge__(self, other: Any) -> Self:
        return self.apply_op(selection.ge, self, other)

    def __and__(self, other: Any) -> Self:
        return self.apply_op(selection.and_, self, other)

    def __or__(self, other: Any) -> Self:
        return self.apply_op(selection.or_, self, other)

    def __xor__(self, other: Any) -> Self:
        return self.apply_op(selection.xor, self, other)

    def __invert__(self) -> Self:
        return self.apply_op(selection.invert, self)

    __hash__ = object.__hash__
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    neg, abs, matmul, mm, pow = __neg__, __abs__, __matmul__, __matmul__, __pow__
    mv = bmm = __matmul__
    mul, div, remainder = __mul__, __truediv__, __mod__
    eq, ne, lt, le, gt, ge = __eq__, __ne__, __lt__, __le__, __gt__, __ge__

    def add(self, other: Any, *, alpha: float = 1) -> Self:
        return self + (other if alpha == 1 else self.of(other) * alpha)

    def sub(self, other: Any, *, alpha: float = 1) -> Self:
        return self - (other if alpha == 1 else self.of(other) * alpha)

    def dot(self, other: Any) -> Self:
        """The product of vectors or matrices, as in NumPy."""
        return numpy_names.dot(self, self.of(other))  # type: ignore[no-any-return]

    def outer(self, vec2: Any) -> Self:
        return numpy_names.outer(self, self.of(vec2))  # type: ignore[no-any-return]

    def square(self) -> Self:
        return self.apply_op(elementwise.square, self + 0 if self.array.dtype.kind == "b" else self)

    def sqrt(self) -> Self:
        return self.apply_op(elementwise.sqrt, self)

    def exp(self) -> Self:
        return self.apply_op(elementwise.exp, self)

    def expm1(self) -> Self:
        return self.apply_op(elementwise.expm1, self)

    def log(self) -> Self:
        return self.apply_op(elementwise.log, self)

    def log1p(self) -> Self:
        return self.apply_op(elementwise.log1p, self)

    def log10(self) -> Self:
        return self.apply_op(elementwise.log10, self)

    def log2(self) -> Self:
        return self.log() / math.log(2)

    def rsqrt(self) -> Self:
        return 1 / self.sqrt()

    def logical_and(self, other: Any) -> Self:
        return self.ne(0) & self.of(other).ne(0)

    def logical_or(self, other: Any) -> Self:
        return self.ne(0) | self.of(other).ne(0)

    def logical_not(self) -> Self:
        return self.eq(0)

    def sin(self) -> Self:
        return self.apply_op(elementwise.sin, self)

    def cos(self) -> Self:
        return self.apply_op(elementwise.cos, self)

    def sigmoid(self) -> Self:
        return self.apply_op(activations.sigmoid, self)

    def tanh(self) -> Self:
        return self.apply_op(activations.tanh, self)

    def relu(self) -> Self:
        return self.apply_op(activations.relu, self)

    def sign(self) -> Self:
        if self.dtype.kind == "b":
            return self.ne(0)
        return self.apply_op(elementwise.sign, self.masked_fill(self.isnan(), False))

    def floor(self) -> Self:
        return self.apply_op(elementwise.floor, self)

    def ceil(self) -> Self:
        return self.apply_op(elementwise.ceil, self)

    def round(self, *, decimals: int = 0) -> Self:
        if self.dtype.kind != "f":
            return self + 0
        if decimals:
            return (self * 10.0**decimals).round() / 10.0**decimals
        return self.apply_op(elementwise.round, self)

    def isnan(self) -> Self:
        return self.apply_op(selection.isnan, self)

    def isinf(self) -> Self:
        return self.apply_op(selection.isinf, self)

    def isfinite(self) -> Self:
        return self.apply_op(selection.isfinite, self)

    def maximum(self, other: Any) -> Self:
        return self.apply_op(selection.maximum, self, other)

    def minimum(self, other: Any) -> Self:
        return self.apply_op(selection.minimum, self, other)

    def clamp(self, min: Any = None, max: Any = None) -> Self:
        if min is None and max is None:
            raise ValueError("clamp got no bound. Pass min, max or both.")
        return numpy_names.clip(self, min, max)  # type: ignore[no-any-return]

    clip = clamp

    def where(self, condition: Any, other: Any) -> Self:
        return self.apply_op(selection.where, self.as_mask(condition), self, other)

    def masked_fill(self, mask: Any, value: Any) -> Self:
        return self.apply_op(selection.where, self.as_mask(mask), value, self).cast(self.dtype)

    def as_mask(self, condition: Any) -> Self:
        mask = self.of(condition)
        if mask.dtype.kind != "b":
            raise TypeError(f"A condition holds bools, not {mask.dtype}. Use one such as x > 0.")
        return mask
