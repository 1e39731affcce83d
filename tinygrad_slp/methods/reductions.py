"""Methods that combine elements along dims."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..arrays import dtypes
from ..compat.keywords import method_takes_axis
from ..engine.op import Op
from ..ops import activations, elementwise, numpy_names, reductions
from ..ops.numpy_names import axes_of, axis_of
from ..tracing import all_true
from .group import MethodGroup
from .indexing import sliced

if TYPE_CHECKING:
    from ..engine.tensor import Tensor

Dims = int | Sequence[int] | None


class Reductions(MethodGroup):
    """Sums, averages, norms and softmax. With no `dim`, each works on all the elements."""

    __slots__ = ()

    @method_takes_axis
    def sum(self: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        """Σ x."""
        return _reduced(reductions.total, _summable(self, dtype), dim, keepdim)

    @method_takes_axis
    def mean(self: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        """Σ x / n."""
        return _reduced(reductions.mean, _summable(self, dtype), dim, keepdim)

    @method_takes_axis
    def var(
        self: Tensor,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Tensor:
        """The variance, Σ (x − mean)² / (n − correction), where the correction is 1 by default."""
        if isinstance(dim, bool):
            return self.var(None, dim)
        if self.dtype == dtypes.float16:  # Its squares would overflow.
            return self.float().var(dim, unbiased, keepdim, correction=correction).half()
        count = reductions.count(self.shape, _axes(self, dim))
        freedom = max(count - (int(unbiased) if correction is None else correction), 0)
        return (self - self.mean(dim, True)).square().sum(dim, keepdim) / freedom

    @method_takes_axis
    def std(
        self: Tensor,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Tensor:
        """The standard deviation, √var."""
        return elementwise.root(self.var(dim, unbiased, keepdim, correction=correction))

    @method_takes_axis
    def norm(
        self: Tensor, p: float | str | None = 2, dim: Dims = None, keepdim: bool = False
    ) -> Tensor:
        """(Σ |x|ᵖ)^(1/p): by default the Euclidean length."""
        if p in (2, "fro", None):
            return _reduced(reductions.length, self, dim, keepdim)
        if p is None or isinstance(p, str):
            raise ValueError(f"norm takes a number or 'fro' as p, not {p!r}.")
        if math.isinf(p):
            return (self.abs().amax if p > 0 else self.abs().amin)(dim, keepdim)
        if p == 0:
            return (self.sign() * 0 + self.ne(0)).sum(dim, keepdim)
        powers = _root(self.abs(), 1 / p) if p < 1 else self.abs() ** p
        return _root(powers.sum(dim, keepdim), p)

    @method_takes_axis
    def prod(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        """Π x."""
        if dim is None or not self.ndim:
            return self.reshape(-1).prod(0)
        axis, factors = axis_of(dim, self.ndim), _summable(self)
        if not self.shape[axis]:
            return factors.sum(axis, keepdim) + 1
        # Multiplying halves needs no division, so every derivative is right at zeros too.
        odd_ones = []
        while (length := factors.shape[axis]) > 1:
            half = length // 2
            if length % 2:
                odd_ones.append(sliced(factors, axis, length - 1, length))
            factors = sliced(factors, axis, 0, half) * sliced(factors, axis, half, 2 * half)
        for factor in odd_ones:
            factors = factors * factor
        return factors.sum(axis, keepdim)

    @method_takes_axis
    def cumsum(self: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
        """The running sums along a dim: x₀, x₀ + x₁, …"""
        axis, x = axis_of(dim, self.ndim), _summable(self, dtype)
        return (reductions.cumsum(x, axis=axis) if self.ndim else x.clone()).cast(x.dtype)

    @method_takes_axis
    def cumprod(self: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
        """The running products along a dim: x₀, x₀ · x₁, …"""
        axis, x = axis_of(dim, self.ndim), _summable(self, dtype)
        if not x.ndim:
            return x.clone()
        if not x.requires_grad or all_true(x.array != 0):
            return reductions.cumprod(x, axis=axis).cast(x.dtype)
        # Each round doubles how far back the products reach. No derivative divides by a zero.
        products, length, reach = x.clone(), x.shape[axis], 1
        while reach < length:
            later = sliced(products, axis, reach, length) * sliced(products, axis, 0, -reach)
            products = numpy_names.concatenate([sliced(products, axis, 0, reach), later], axis)
            reach *= 2
        return products

    @method_takes_axis
    def amax(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        """The largest values, without their positions."""
        return _reduced(reductions.amax, self, dim, keepdim)

    @method_takes_axis
    def amin(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        """The smallest values, without their positions."""
        return _reduced(reductions.amin, self, dim, keepdim)

    @method_takes_axis
    def count_nonzero(self: Tensor, dim: Dims = None) -> Tensor:
        """How many elements are not 0."""
        return self.ne(0).sum(dim)

    @method_takes_axis
    def any(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        """Whether some element is true."""
        return _as_truth_of(self, _reduced(reductions.any_, self.ne(0), dim, keepdim))

    @method_takes_axis
    def all(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        """Whether every element is true."""
        return _as_truth_of(self, ~self.eq(0).any(dim, keepdim))

    @method_takes_axis
    def logsumexp(self: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
        """log Σ eˣ, without overflow."""
        result = activations.logsumexp(self, axis=axes_of(dim, self.ndim))
        return result if keepdim else result.squeeze(dim)

    @method_takes_axis
    def softmax(self: Tensor, dim: int, dtype: Any = None) -> Tensor:
        """eˣ / Σ eˣ: scores as probabilities that add up to 1 along a dim."""
        x = self if dtype is None else self.to(dtype)
        return activations.softmax(x, axis=axes_of(dim, x.array.ndim))

    @method_takes_axis
    def log_softmax(self: Tensor, dim: int, dtype: Any = None) -> Tensor:
        """x − log Σ eˣ: the log of `softmax`, without its underflow."""
        x = self if dtype is None else self.to(dtype)
        return activations.log_softmax(x, axis=axes_of(dim, x.array.ndim))


def _axes(x: Tensor, dim: Dims) -> tuple[int, ...]:
    """An empty list of dims means all of them."""
    return axes_of(None if isinstance(dim, (tuple, list)) and not dim else dim, x.array.ndim)


def _reduced(op: Op, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    return op(x, axis=_axes(x, dim), keepdims=keepdim)


def _summable(x: Tensor, dtype: Any = None) -> Tensor:
    """In the dtype that was asked for; or else bools and small integers as int64."""
    if dtype is not None:
        return x.cast(dtypes.as_dtype(dtype))
    return x if x.array.dtype.kind == "f" else x.cast(dtypes.int64)


def _root(x: Tensor, degree: float) -> Tensor:
    """A root whose slope at 0 is 0, not infinite."""
    if not x.is_tracked:
        return x ** (1 / degree)
    nonzero = x.ne(0)
    return (x.where(nonzero, 1) ** (1 / degree)).where(nonzero, 0 if degree > 0 else math.inf)


def _as_truth_of(x: Tensor, flags: Tensor) -> Tensor:
    return flags.cast(dtypes.uint8) if x.dtype == dtypes.uint8 else flags
