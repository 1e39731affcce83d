"""Writing into a tensor. A tracked write is an ordinary op whose result replaces the old value."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..arrays import dtypes, sampling
from ..checks.overwrites import note_edit, note_write, owner
from ..compat.unsupported import pytorch_methods
from ..engine.grad_mode import enable_grad, mode
from ..engine.op import Op, Value, quietly
from ..ops import elementwise, indexing
from ..tracing import all_true, plain_only
from .reductions import Reductions


def _positions(view: Value, base: Value) -> Value:
    """For each element of a view, the flat position in `base` of the element at its address."""
    plain_only("it mixes views with tracked in-place writes")

    def addresses(array: Value) -> Value:
        steps = zip(np.indices(array.shape, sparse=True), array.strides)
        return np.asarray(array.ctypes.data + sum(index * stride for index, stride in steps))

    if base.flags.c_contiguous:
        return np.asarray((addresses(view) - base.ctypes.data) // base.itemsize)
    known = addresses(base).reshape(-1)
    order = np.argsort(known)
    return np.asarray(order[np.searchsorted(known[order], addresses(view))])


@pytorch_methods
class InPlace(Reductions):
    __slots__ = ()

    def _base(self) -> Self:
        if self.view_of and owner(self.view_of[0].array) is owner(self.array):
            return self.view_of[0]  # type: ignore[no-any-return]
        return self

    def _catch_up(self) -> None:
        """If a tracked write has changed this view's base, follow the base's new history."""
        assert self.view_of
        node = self.view_of[0].node
        if node is not self.view_of[1] and node and node.op and (base := self._base()) is not self:
            self.view_of = (base, node)
            with enable_grad():
                self._adopt(base.reshape(-1)[_positions(self.array, base.array)])

    def _adopt(self, result: Self) -> None:
        """Take over the place in the graph of a result with the same values."""
        old, new = self.node, result.node
        if old and new and old.op:
            new.tensor_ref, old.tensor_ref = old.tensor_ref, None
        self.node, self.is_tracked = new, result.is_tracked
        note_edit()

    def _is_tracked_write(self, value: Any) -> bool:
        """Also raises if this tensor may not be written to."""
        if not self.array.flags.writeable:
            raise RuntimeError(
                "This tensor's memory is read-only: it comes from expand(), from view() of a "
                "tensor that is not contiguous, or from a read-only array. Write to a clone()."
            )
        if not mode.enabled or self.array.dtype.kind != "f":
            return False
        base = self._base()
        if base.is_tracked and base.is_leaf:
            raise RuntimeError(
                "A leaf that requires grad cannot be changed in place while ops are recorded. "
                "Do it inside `with tg.no_grad():`."
            )
        return base.is_tracked or (isinstance(value, InPlace) and value.requires_grad)

    def __setitem__(self, key: Any, value: Any) -> None:
        target, key = self._resolve(key)
        if not isinstance(value, (int, float)):
            value = self.of(value).cast(self.dtype)
            while value.ndim and value.shape[0] == 1:
                value = value.squeeze(0)
        if not target._is_tracked_write(value):
            return target._store(key, getattr(value, "array", value))
        base = target._base()
        if base is target:
            result = self.apply_op(indexing.put, base, value, key=key)
        else:
            places = np.asarray(_positions(target.array, base.array)[key])
            result = self.apply_op(indexing.put, base.reshape(-1), value, key=(places,))
            result = result.reshape(base.shape)
        base._store((...,), result.array)
        base._adopt(result)

    @np.errstate(all="ignore")
    def _store(self, key: indexing.Key, values: Value) -> None:
        try:
            self.array[key] = values
        except ValueError as error:
            raise ValueError(f"{error}. {indexing.put.hint}") from None
        note_write(self.array)

    def overwrite_with(self, result: Self) -> Self:
        """Finish an in-place method, given the result of its ordinary twin."""
        if result.shape != self.shape or not dtypes.can_hold(self.dtype, result.dtype):
            raise ValueError(
                f"A {result.dtype} result of shape {result.shape} does not fit in place into a "
                f"{self.dtype} tensor of shape {self.shape}. Write a = a + b, not a += b."
            )
        if not self._is_tracked_write(result):
            self._store((...,), result.array)
        elif self._base() is not self:
            self[...] = result
        else:
            self._store((...,), result.array)
            self._adopt(result.cast(self.dtype))
        return self

    def before_write(self) -> Self:
        """The present value, safe from the write that follows, in case a rule reads it."""
        return self.clone() if mode.enabled else self

    def _update(self, op: Op, other: Any) -> Self:
        if self._is_tracked_write(other):
            own = self.clone() if any(op.reads) else self
            return self.overwrite_with(self.apply_op(op, own, own if other is self else other))
        array, values = self.array, getattr(other, "array", other)
        fits = type(values) in (int, float) or (
            isinstance(other, InPlace)
            and (values.shape, values.dtype) == (array.shape, array.dtype)
        )
        if not fits or array.dtype.kind != "f":
            return self.overwrite_with(self.apply_op(op, self, other))
        # The manual update `p -= lr * p.grad` needs no temporary.
        quietly().run(op.forward, array, values, array)
        note_write(array)
        return self

    def __iadd__(self, other: Any) -> Self:
        return self._update(elementwise.add, other)

    def __isub__(self, other: Any) -> Self:
        return self._update(elementwise.sub, other)

    def __imul__(self, other: Any) -> Self:
        return self._update(elementwise.mul, other)

    def __itruediv__(self, other: Any) -> Self:
        return self._update(elementwise.div, other)

    def __ipow__(self, exponent: Any) -> Self:
        return self.overwrite_with(self.before_write() ** exponent)

    def __imod__(self, other: Any) -> Self:
        return self._update(elementwise.remainder, other)

    def __ifloordiv__(self, other: Any) -> Self:
        return self.overwrite_with(self // other)

    def __iand__(self, other: Any) -> Self:
        return self.overwrite_with(self & other)

    def __ior__(self, other: Any) -> Self:
        return self.overwrite_with(self | other)

    def __ixor__(self, other: Any) -> Self:
        return self.overwrite_with(self ^ other)

    mul_, div_, pow_ = __imul__, __itruediv__, __ipow__

    def add_(self, other: Any, *, alpha: float = 1) -> Self:
        return self.__iadd__(other if alpha == 1 else self.of(other) * alpha)

    def sub_(self, other: Any, *, alpha: float = 1) -> Self:
        return self.__isub__(other if alpha == 1 else self.of(other) * alpha)

    def clamp_(self, min: Any = None, max: Any = None) -> Self:
        return self.overwrite_with(self.before_write().clamp(min, max))

    def relu_(self) -> Self:
        return self.overwrite_with(self.relu())

    def copy_(self, src: Any, non_blocking: bool = False) -> Self:
        self[...] = src
        return self

    def fill_(self, value: Any) -> Self:
        return self.copy_(value)

    def zero_(self) -> Self:
        return self.copy_(0)

    def normal_(self, mean: float = 0.0, std: float = 1.0, *, generator: Any = None) -> Self:
        if not all_true(std >= 0):
            raise ValueError(f"std must be 0 or more, not {std}.")
        return self.copy_(sampling.normal(self.shape, self.dtype, generator) * std + mean)

    def uniform_(self, a: float = 0.0, b: float = 1.0, *, generator: Any = None) -> Self:
        return self.copy_(sampling.uniform(self.shape, self.dtype, generator) * (b - a) + a)

    def random_(self, low: int, high: int | None = None, *, generator: Any = None) -> Self:
        bounds = (0, low) if high is None else (low, high)
        return self.copy_(sampling.sample(generator, "integers", *bounds, tuple(self.shape)))

    def masked_fill_(self, mask: Any, value: Any) -> Self:
        return self.overwrite_with(self.masked_fill(mask, value))

    def scatter_(self, dim: int, index: Any, src: Any = None, *, value: Any = None) -> Self:
        key, source = self._along(dim, index), value if src is None else src
        if isinstance(source, InPlace):
            source = source[tuple(slice(n) for n in np.shape(index)[: source.ndim])]
        self[key] = source
        return self

    def scatter(self, dim: int, index: Any, src: Any = None, *, value: Any = None) -> Self:
        return self.clone().scatter_(dim, index, src, value=value)

    def _reshape_in_place(self, shape: tuple[int, ...]) -> Self:
        if self.requires_grad:
            raise RuntimeError("A tracked tensor cannot change shape in place: x = x.unsqueeze(0).")
        self.array, self.node = self.array.reshape(shape), None
        note_edit()
        return self

    def squeeze_(self, dim: int | None = None) -> Self:
        return self._reshape_in_place(self.squeeze(dim).shape)

    def unsqueeze_(self, dim: int) -> Self:
        return self._reshape_in_place(self.unsqueeze(dim).shape)
