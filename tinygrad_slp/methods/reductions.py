"""Methods that combine elements along dims."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import dtypes
from ..compat.unsupported import pytorch_methods
from ..engine.op import Op
from ..ops import activations, indexing, reductions
from ..ops.numpy_names import axes_of, axis_of
from .shapes import Shapes

Dims = int | Sequence[int] | None


class ValuesAndIndices(NamedTuple):
    values: Any
    indices: Any


def _or_all(dim: Dims) -> Dims:
    return None if isinstance(dim, (tuple, list)) and not dim else dim


@pytorch_methods
class Reductions(Shapes):
    __slots__ = ()

    def _reduce(self, op: Op, dim: Dims, keepdim: bool) -> Self:
        return self.apply_op(
            op, self, axis=axes_of(_or_all(dim), self.array.ndim), keepdims=keepdim
        )

    def _widened(self, dtype: Any = None) -> Self:
        if dtype is not None:
            return self.cast(dtypes.as_dtype(dtype))
        return self if self.array.dtype.kind == "f" else self.cast(dtypes.int64)

    def sum(self, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Self:
        return self._widened(dtype)._reduce(reductions.total, dim, keepdim)

    def mean(self, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Self:
        return self._widened(dtype)._reduce(reductions.mean, dim, keepdim)

    def var(
        self,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Self:
        if isinstance(dim, bool):
            return self.var(None, dim)
        if self.dtype == dtypes.float16:
            wide = self.cast(dtypes.float32)
            return wide.var(dim, unbiased, keepdim, correction=correction).cast(self.dtype)
        count = reductions.count(self.shape, axes_of(_or_all(dim), self.ndim))
        freedom = max(count - (int(unbiased) if correction is None else correction), 0)
        return (self - self.mean(dim, True)).square().sum(dim, keepdim) / freedom

    def std(
        self,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Self:
        return self.var(dim, unbiased, keepdim, correction=correction)._root(2)

    def _root(self, degree: float) -> Self:
        """A root whose slope at 0 is 0, not infinite."""
        if not self.is_tracked:
            return self ** (1 / degree)
        nonzero = self.ne(0)
        return (self.where(nonzero, 1) ** (1 / degree)).where(
            nonzero, 0 if degree > 0 else math.inf
        )

    def norm(self, p: float | str | None = 2, dim: Dims = None, keepdim: bool = False) -> Self:
        if p in (2, "fro", None):
            return self._reduce(reductions.length, dim, keepdim)
        if p is None or isinstance(p, str):
            raise ValueError(f"norm takes a number or 'fro' as p, not {p!r}.")
        if math.isinf(p):
            return self.abs()._reduce(reductions.amax if p > 0 else reductions.amin, dim, keepdim)
        if p == 0:
            return (self.sign() * 0 + self.ne(0)).sum(dim, keepdim)
        powers = self.abs()._root(1 / p) if p < 1 else self.abs() ** p
        return powers.sum(dim, keepdim)._root(p)

    def prod(self, dim: int | None = None, keepdim: bool = False) -> Self:
        if dim is None or not self.ndim:
            return self.reshape(-1).prod(0)
        axis, factors = axis_of(dim, self.ndim), self._widened()
        if not self.shape[axis]:
            return factors.sum(axis, keepdim) + 1
        # Multiplying halves needs no division, so every derivative is right at zeros too.
        odd_ones = []
        while (length := factors.shape[axis]) > 1:
            half = length // 2
            if length % 2:
                odd_ones.append(factors._slice(axis, length - 1, length))
            factors = factors._slice(axis, 0, half) * factors._slice(axis, half, 2 * half)
        for factor in odd_ones:
            factors = factors * factor
        return factors.sum(axis, keepdim)

    def cumsum(self, dim: int) -> Self:
        axis = axis_of(dim, self.ndim)
        return (
            self.apply_op(reductions.cumsum, self._widened(), axis=axis)
            if self.ndim
            else self.sum()
        )

    def amax(self, dim: Dims = None, keepdim: bool = False) -> Self:
        return self._reduce(reductions.amax, dim, keepdim)

    def amin(self, dim: Dims = None, keepdim: bool = False) -> Self:
        return self._reduce(reductions.amin, dim, keepdim)

    def _position_of(self, op: Op, dim: int | None, keepdim: bool) -> Self:
        axis = None if dim is None or not self.ndim else axis_of(dim, self.ndim)
        return self.apply_op(op, self, axis=axis, keepdims=keepdim)

    def argmax(self, dim: int | None = None, keepdim: bool = False) -> Self:
        return self._position_of(reductions.argmax, dim, keepdim)

    def argmin(self, dim: int | None = None, keepdim: bool = False) -> Self:
        return self._position_of(reductions.argmin, dim, keepdim)

    def _picked(self, indices: Self, dim: int, keepdim: bool) -> ValuesAndIndices:
        if not self.ndim:
            return ValuesAndIndices(self.clone(), indices)
        axis, positions = axis_of(dim, self.ndim), indices.array
        key = list(np.indices(positions.shape, sparse=True))
        key[axis] = positions.copy()
        if not keepdim:
            key, indices = (
                [part.squeeze(axis) for part in key],
                self.holding(positions.squeeze(axis)),
            )
        return ValuesAndIndices(self.apply_op(indexing.index, self, key=tuple(key)), indices)

    def max(self, dim: Any = None, keepdim: bool = False) -> Any:
        """The largest element; given a dim, values and indices; given a tensor, `maximum`."""
        if isinstance(dim, Shapes):
            return self.maximum(dim)
        return self.amax() if dim is None else self._picked(self.argmax(dim, True), dim, keepdim)

    def min(self, dim: Any = None, keepdim: bool = False) -> Any:
        """The smallest element; given a dim, values and indices; given a tensor, `minimum`."""
        if isinstance(dim, Shapes):
            return self.minimum(dim)
        return self.amin() if dim is None else self._picked(self.argmin(dim, True), dim, keepdim)

    def argsort(self, dim: int = -1, descending: bool = False) -> Self:
        axis = axis_of(dim, self.ndim)
        if not self.ndim:
            return self.argmax()
        return self.apply_op(reductions.argsort, self, axis=axis, descending=descending)

    def sort(self, dim: int = -1, descending: bool = False) -> ValuesAndIndices:
        return self._picked(self.argsort(dim, descending), dim, True)

    def topk(
        self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
    ) -> ValuesAndIndices:
        if not self.ndim and k in (0, 1):
            return self.sort(dim)
        if not 0 <= k <= self.size(dim):
            raise ValueError(f"topk got k={k}: choose from 0 to the dim's size, {self.size(dim)}.")
        if k == 1:
            return self._picked((self.argmax if largest else self.argmin)(dim, True), dim, True)
        axis = axis_of(dim, self.ndim)
        best = self.apply_op(reductions.argtop, self, k=k, axis=axis, largest=largest)
        return self._picked(best, dim, True)

    def count_nonzero(self, dim: Dims = None) -> Self:
        return self.ne(0).sum(dim)

    def unique(
        self, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
    ) -> Any:
        found = np.unique(self.array, False, return_inverse, return_counts)  # type: ignore[call-overload]
        return tuple(map(self.holding, found)) if isinstance(found, tuple) else self.holding(found)

    def bincount(self, *, minlength: int = 0) -> Self:
        return self.holding(np.bincount(self.array, minlength=minlength))

    def _truth(self, flags: Self) -> Self:
        return flags.cast(dtypes.uint8) if self.dtype == dtypes.uint8 else flags

    def any(self, dim: Dims = None, keepdim: bool = False) -> Self:
        return self._truth(self.ne(0)._reduce(reductions.any_, dim, keepdim))

    def all(self, dim: Dims = None, keepdim: bool = False) -> Self:
        return self._truth(~self.eq(0).any(dim, keepdim))

    def logsumexp(self, dim: Dims, keepdim: bool = False) -> Self:
        result = self.apply_op(activations.logsumexp, self, axis=axes_of(dim, self.ndim))
        return result if keepdim else result.squeeze(dim)

    def softmax(self, dim: int) -> Self:
        return self.apply_op(activations.softmax, self, axis=axes_of(dim, self.ndim))

    def log_softmax(self, dim: int) -> Self:
        return self.apply_op(activations.log_softmax, self, axis=axes_of(dim, self.ndim))
