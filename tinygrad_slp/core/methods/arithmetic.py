"""Operators, elementwise functions and products."""

from __future__ import annotations

import math
from typing import Any, Self

from ...ops import activations, elementwise, numpy_names, products, selection
from .. import mistakes
from ..unsupported import checked_methods
from .state import State


@checked_methods
class Arithmetic(State):
    __slots__ = ()

    def __add__(self, other: Any) -> Self:
        return self._apply(elementwise.add, self, other)

    def __radd__(self, other: Any) -> Self:
        return self._apply(elementwise.add, other, self)

    def __sub__(self, other: Any) -> Self:
        return mistakes.note_difference(self._apply(elementwise.sub, self, other), self, other)

    def __rsub__(self, other: Any) -> Self:
        return self._apply(elementwise.sub, other, self)

    def __mul__(self, other: Any) -> Self:
        return self._apply(elementwise.mul, self, other)

    def __rmul__(self, other: Any) -> Self:
        return self._apply(elementwise.mul, other, self)

    def __truediv__(self, other: Any) -> Self:
        return self._apply(elementwise.div, self, other)

    def __rtruediv__(self, other: Any) -> Self:
        return self._apply(elementwise.div, other, self)

    def __floordiv__(self, other: Any) -> Self:
        return self._apply(elementwise.floor_divide, self, other)

    def __rfloordiv__(self, other: Any) -> Self:
        return self._apply(elementwise.floor_divide, other, self)

    def __rmod__(self, other: Any) -> Self:
        return self._apply(elementwise.remainder, other, self)

    def __mod__(self, other: Any) -> Self:
        return self._apply(elementwise.remainder, self, other)

    def __matmul__(self, other: Any) -> Self:
        return self._apply(products.matmul, self, other)

    def __rmatmul__(self, other: Any) -> Self:
        return self._apply(products.matmul, other, self)

    def __pow__(self, exponent: Any) -> Self:
        if self._array.dtype.kind == "b" and isinstance(exponent, int):  # NumPy would use int8.
            return self | (not exponent) if isinstance(exponent, bool) else (self + 0) ** exponent
        is_plain = type(exponent) is int or (type(exponent) is float and self.dtype.kind == "f")
        if not is_plain:
            return self._apply(elementwise.pow, self, exponent)
        return self.square() if exponent == 2 else self._apply(elementwise.power, self, n=exponent)

    def __rpow__(self, base: Any) -> Self:
        return self._apply(elementwise.pow, base, self)

    def __neg__(self) -> Self:
        return self._apply(elementwise.neg, self)

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Self:
        return self._apply(elementwise.abs, self)

    def __eq__(self, other: Any) -> Self:  # type: ignore[override]
        if other is None or isinstance(other, str):
            return NotImplemented
        return self._apply(selection.eq, self, other)

    def __ne__(self, other: Any) -> Self:  # type: ignore[override]
        if other is None or isinstance(other, str):
            return NotImplemented
        return self._apply(selection.ne, self, other)

    def __lt__(self, other: Any) -> Self:
        return self._apply(selection.lt, self, other)

    def __le__(self, other: Any) -> Self:
        return self._apply(selection.le, self, other)

    def __gt__(self, other: Any) -> Self:
        return self._apply(selection.gt, self, other)

    def __ge__(self, other: Any) -> Self:
        return self._apply(selection.ge, self, other)

    def __and__(self, other: Any) -> Self:
        return self._apply(selection.and_, self, other)

    def __or__(self, other: Any) -> Self:
        return self._apply(selection.or_, self, other)

    def __xor__(self, other: Any) -> Self:
        return self._apply(selection.xor, self, other)

    def __invert__(self) -> Self:
        return self._apply(selection.invert, self)

    __hash__ = object.__hash__
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    neg, abs, matmul, mm, pow = __neg__, __abs__, __matmul__, __matmul__, __pow__
    mv = bmm = __matmul__
    mul, div, remainder = __mul__, __truediv__, __mod__
    eq, ne, lt, le, gt, ge = __eq__, __ne__, __lt__, __le__, __gt__, __ge__

    def add(self, other: Any, *, alpha: float = 1) -> Self:
        return self + (other if alpha == 1 else self._as_input(other) * alpha)

    def sub(self, other: Any, *, alpha: float = 1) -> Self:
        return self - (other if alpha == 1 else self._as_input(other) * alpha)

    def dot(self, other: Any) -> Self:
        """The product of vectors or matrices, as in NumPy."""
        return numpy_names.dot(self, self._as_input(other))  # type: ignore[no-any-return]

    def outer(self, vec2: Any) -> Self:
        return numpy_names.outer(self, self._as_input(vec2))  # type: ignore[no-any-return]

    def square(self) -> Self:
        return self._apply(elementwise.square, self + 0 if self._array.dtype.kind == "b" else self)

    def sqrt(self) -> Self:
        return self._apply(elementwise.sqrt, self)

    def exp(self) -> Self:
        return self._apply(elementwise.exp, self)

    def expm1(self) -> Self:
        return self._apply(elementwise.expm1, self)

    def log(self) -> Self:
        return self._apply(elementwise.log, self)

    def log1p(self) -> Self:
        return self._apply(elementwise.log1p, self)

    def log10(self) -> Self:
        return self._apply(elementwise.log10, self)

    def log2(self) -> Self:
        return self.log() / math.log(2)

    def rsqrt(self) -> Self:
        return 1 / self.sqrt()

    def logical_and(self, other: Any) -> Self:
        return self.ne(0) & self._as_input(other).ne(0)

    def logical_or(self, other: Any) -> Self:
        return self.ne(0) | self._as_input(other).ne(0)

    def logical_not(self) -> Self:
        return self.eq(0)

    def sin(self) -> Self:
        return self._apply(elementwise.sin, self)

    def cos(self) -> Self:
        return self._apply(elementwise.cos, self)

    def sigmoid(self) -> Self:
        return self._apply(activations.sigmoid, self)

    def tanh(self) -> Self:
        return self._apply(activations.tanh, self)

    def relu(self) -> Self:
        return self._apply(activations.relu, self)

    def sign(self) -> Self:
        if self.dtype.kind == "b":
            return self.ne(0)
        return self._apply(elementwise.sign, self.masked_fill(self.isnan(), False))

    def floor(self) -> Self:
        return self._apply(elementwise.floor, self)

    def ceil(self) -> Self:
        return self._apply(elementwise.ceil, self)

    def round(self, *, decimals: int = 0) -> Self:
        if self.dtype.kind != "f":
            return self + 0
        if decimals:
            return (self * 10.0**decimals).round() / 10.0**decimals
        return self._apply(elementwise.round, self)

    def isnan(self) -> Self:
        return self._apply(selection.isnan, self)

    def isinf(self) -> Self:
        return self._apply(selection.isinf, self)

    def isfinite(self) -> Self:
        return self._apply(selection.isfinite, self)

    def maximum(self, other: Any) -> Self:
        return self._apply(selection.maximum, self, other)

    def minimum(self, other: Any) -> Self:
        return self._apply(selection.minimum, self, other)

    def clamp(self, min: Any = None, max: Any = None) -> Self:
        if min is None and max is None:
            raise ValueError("clamp got no bound. Pass min, max or both.")
        return numpy_names.clip(self, min, max)  # type: ignore[no-any-return]

    clip = clamp

    def where(self, condition: Any, other: Any) -> Self:
        return self._apply(selection.where, self._as_mask(condition), self, other)

    def masked_fill(self, mask: Any, value: Any) -> Self:
        return self._apply(selection.where, self._as_mask(mask), value, self)._cast(self.dtype)

    def _as_mask(self, condition: Any) -> Self:
        mask = self._as_input(condition)
        if mask.dtype.kind != "b":
            raise TypeError(f"A condition holds bools, not {mask.dtype}. Use one such as x > 0.")
        return mask
