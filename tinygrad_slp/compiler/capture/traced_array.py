"""The stand-in for an array: it computes as NumPy does, and tells its recorder what it did."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ...checks.overwrites import owner
from ...engine.op import Value
from ..program.instructions import Buffer, Refusal, View, address

# Functions whose result has a shape that depends on no value. A view of the input costs nothing.
PURE_FUNCTIONS = frozenset(
    [
        *(np.reshape, np.ravel, np.transpose, np.swapaxes, np.expand_dims, np.squeeze, np.flip),
        *(np.broadcast_to, np.stack, np.clip, np.outer, np.cumsum, np.argsort, np.sort, np.var),
        *(np.argmax, np.argmin, np.std, np.isclose, np.round, np.sum, np.mean, np.max, np.min),
        *(np.any, np.all, np.prod, np.zeros_like, np.ones_like),
    ]
)
OTHER_FUNCTIONS = frozenset([np.dot, np.where, np.concatenate, np.take, np.shape, np.ndim, np.size])


def _from_value(name: str) -> property:
    return property(lambda self: getattr(self.value, name))


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


def _needs_values(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
    raise Refusal(
        "it needs a tensor's values in Python (item(), a branch, a conversion); "
        "return the tensor and do that outside"
    )


class TracedArray(np.lib.mixins.NDArrayOperatorsMixin):
    """`value` is only an example: its shape, dtype and layout are what counts."""

    def __init__(
        self, recorder: Any, value: Value, buffer: Buffer, base: Any = None, weak: bool = False
    ) -> None:
        self.recorder, self.value, self.buffer, self.base = recorder, value, buffer, base
        self.is_scalar = weak  # Stands for a number, which += replaces and does not change.
        self.weak = weak  # Stands for a Python float, which takes on the other operand's dtype.

    # The library asks `isinstance(x, np.ndarray)`, and should get the same answer as ever.
    __class__ = property(lambda self: np.ndarray)

    shape, ndim, dtype, size = map(_from_value, ("shape", "ndim", "dtype", "size"))
    itemsize, nbytes, strides, flags = map(_from_value, ("itemsize", "nbytes", "strides", "flags"))
    dot, take, ravel, squeeze = map(_method, (np.dot, np.take, np.ravel, np.squeeze))
    sum, mean, std, max, min = map(_method, (np.sum, np.mean, np.std, np.max, np.min))
    argmax, argmin, any, all, clip = map(_method, (np.argmax, np.argmin, np.any, np.all, np.clip))
    __bool__ = __float__ = __int__ = __index__ = __array__ = item = tolist = _needs_values
    __repr__ = __format__ = _needs_values
    __hash__ = None  # type: ignore[assignment]

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name in ("array", "apply_op", "grad_fn"):
            raise AttributeError(name)
        raise Refusal(f"it uses the array attribute {name}")

    @property
    def place(self) -> View:
        offset = address(self.value) - address(self.buffer.memory)
        return View(self.buffer, offset, self.shape, self.strides, self.dtype)

    def viewed_as(self, value: Value) -> "TracedArray":
        return TracedArray(
            self.recorder, value, self.buffer, self if self.base is None else self.base
        )

    def shares_memory_with(self, value: Any) -> bool:
        return isinstance(value, np.ndarray) and owner(value) is owner(self.value)

    @property
    def T(self) -> "TracedArray":
        return self.viewed_as(self.value.T)

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Any:
        return (self[row] for row in range(len(self)))

    def view(self, dtype: Any) -> "TracedArray":
        return self.viewed_as(self.value.view(dtype))

    def transpose(self, *axes: Any) -> "TracedArray":
        return self.viewed_as(self.value.transpose(*axes))

    def reshape(self, *shape: Any) -> "TracedArray":
        value = self.value.reshape(*shape)
        return (
            self.viewed_as(value) if self.shares_memory_with(value) else self.copy().reshape(*shape)
        )

    def astype(self, dtype: Any, order: Any = "K", copy: bool = True) -> Value:
        if not copy and self.dtype == dtype:
            return self
        return self.recorder.copied(self, self.value.astype(dtype, order))

    def copy(self) -> Value:
        return self.astype(self.dtype, "C")

    def _is_basic(self, key: tuple[Any, ...]) -> bool:
        return all(part is None or part is ... or type(part) in (int, slice) for part in key)

    def _view_at(self, key: tuple[Any, ...]) -> "TracedArray":
        return self.viewed_as(self.value[key if ... in key else (*key, ...)])

    def __getitem__(self, key: Any) -> Value:
        key = key if isinstance(key, tuple) else (key,)
        if self._is_basic(key):
            view = self._view_at(key)
            return view if view.ndim or ... in key else self.recorder.copied(view, view.value[()])
        if any(isinstance(part, TracedArray) and part.dtype.kind == "b" for part in key):
            raise Refusal("it selects by a mask, so a shape depends on values; use where()")
        return self.recorder.call(np.ndarray.__getitem__, (self, key), {})

    def __setitem__(self, key: Any, values: Any) -> None:
        key = key if isinstance(key, tuple) else (key,)
        if self._is_basic(key):
            self.recorder.assign(self._view_at(key), values)
        else:
            self.recorder.update(np.ndarray.__setitem__, (self, key, values))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        out = kwargs.pop("out", (None,))[0]
        if method == "at":
            return self.recorder.update(ufunc.at, inputs)
        if method == "reduce" and out is None:
            return self.recorder.reduce(ufunc, *inputs, **kwargs)
        if ufunc is np.matmul and out is None and not kwargs:
            return self.recorder.call(np.matmul, inputs, {})
        if method != "__call__" or kwargs or ufunc.nout != 1 or ufunc.signature:
            raise Refusal(f"it uses np.{ufunc.__name__} in a way that cannot be recorded")
        return self.recorder.map(ufunc, inputs, out)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.shape, np.ndim, np.size):
            return function(self.value, *args[1:], **kwargs)
        if function is np.ravel and len(args) == 1 and not kwargs:
            return (self if self.flags.c_contiguous else self.copy()).reshape(-1)
        if function in OTHER_FUNCTIONS and not kwargs and len(args) > 1:
            return getattr(self.recorder, function.__name__)(*args)
        if function in PURE_FUNCTIONS and "out" not in kwargs:
            return self.recorder.call(function, args, kwargs)
        raise Refusal(
            f"it calls np.{function.__name__}, whose shape or effect may depend on values"
        )
