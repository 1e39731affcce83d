"""Leaving the library: other dtypes, Python values, text, pickles and NumPy."""

from __future__ import annotations

import builtins
from typing import Any, Self

import numpy as np

from ..arrays import dtypes
from ..arrays.intake import TrackedError
from ..checks import mistakes
from ..checks.overwrites import note_write
from ..compat.unsupported import check_device, device, pytorch_methods
from ..engine.grad_mode import mode
from ..engine.op import Value
from ..ops import numpy_names
from ..tracing import as_array, new_array
from .in_place import InPlace
from .shapes import sizes_from


def dtype_asked_for(*arguments: Any) -> dtypes.DType | None:
    """Sort out the arguments of `.to()`: devices, dtypes, or a tensor to match."""
    dtype = None
    for argument in arguments:
        if isinstance(argument, (str, device, int)):
            check_device(argument)
        elif argument is not None:
            dtype = argument.dtype if isinstance(argument, InPlace) else dtypes.as_dtype(argument)
    return dtype


def _unwrapped(value: Any, found: list[Any]) -> Any:
    """Arguments with arrays in place of tensors, which are listed in `found`."""
    if isinstance(value, InPlace):
        found.append(value)
        return value.array
    if isinstance(value, dict):
        return {key: _unwrapped(item, found) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [_unwrapped(item, found) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _refuse_tracked(what: str, tensors: list[Any]) -> None:
    if mode.enabled and any(tensor.requires_grad for tensor in tensors):
        raise TrackedError(
            f"{what} would cut a tracked tensor from its graph. Use tensor.detach() for the "
            "values alone. To keep the gradient, also in an Op's rule, use a tensor method or "
            "one of the NumPy functions in docs/api.md."
        )


@pytorch_methods
class Conversions(InPlace):
    __slots__ = ()

    device = device()
    is_cuda = False

    def to(
        self,
        *targets: Any,
        device: Any = None,
        dtype: Any = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
    ) -> Self:
        result = self.cast(dtype_asked_for(*targets, device, dtype) or self.dtype)
        return self.clone() if copy and result is self else result

    def type(self, dtype: Any = None, non_blocking: builtins.bool = False) -> Any:
        if isinstance(dtype, builtins.type) and issubclass(dtype, InPlace):
            dtype = dtypes.get_default_dtype()
        return str(self.dtype) if dtype is None else self.cast(dtypes.as_dtype(dtype))

    def type_as(self, other: Self) -> Self:
        return self.cast(other.dtype)

    def cpu(self) -> Self:
        return self

    def cuda(self, *args: Any, **kwargs: Any) -> Self:
        return self.to("cuda")

    def half(self) -> Self:
        return self.cast(dtypes.float16)

    def float(self) -> Self:
        return self.cast(dtypes.float32)

    def double(self) -> Self:
        return self.cast(dtypes.float64)

    def byte(self) -> Self:
        return self.cast(dtypes.uint8)

    def int(self) -> Self:
        return self.cast(dtypes.int32)

    def long(self) -> Self:
        return self.cast(dtypes.int64)

    def bool(self) -> Self:
        return self.cast(dtypes.boolean)

    def new_zeros(self, *sizes: Any) -> Self:
        return self.holding(new_array(np.zeros(sizes_from(sizes), self.dtype)))

    def new_ones(self, *sizes: Any) -> Self:
        return self.new_zeros(*sizes).fill_(1)

    def is_floating_point(self) -> builtins.bool:
        return self.dtype.kind == "f"

    def item(self) -> Any:
        if self.array.size != 1:
            raise ValueError(
                f"A tensor of shape {self.shape} is not one value. Reduce it with mean(), any() "
                "or all(), pick an element, or use tolist()."
            )
        return self.array.item()

    def tolist(self) -> Any:
        return self.array.tolist()

    def __bool__(self) -> builtins.bool:
        return builtins.bool(self.item())

    def __float__(self) -> builtins.float:
        return builtins.float(self.item())

    def __int__(self) -> builtins.int:
        return builtins.int(self.item())

    def __index__(self) -> builtins.int:
        if self.dtype.kind == "f" or self.array.size != 1:
            raise TypeError("Only a tensor of one integer is an index. Use .long() or tolist().")
        return builtins.int(self.item())

    def __contains__(self, value: Any) -> builtins.bool:
        return builtins.bool((self == value).any())

    def equal(self, other: Any) -> builtins.bool:
        other = self.of(other)
        return self.shape == other.shape and builtins.bool((self == other).all())

    def isclose(
        self,
        other: Any,
        rtol: builtins.float = 1e-5,
        atol: builtins.float = 1e-8,
        equal_nan: builtins.bool = False,
    ) -> Self:
        close = np.isclose(self.array, self.of(other).array, rtol, atol, equal_nan)
        return self.holding(as_array(close))

    def allclose(
        self,
        other: Any,
        rtol: builtins.float = 1e-5,
        atol: builtins.float = 1e-8,
        equal_nan: builtins.bool = False,
    ) -> builtins.bool:
        return builtins.bool(self.isclose(other, rtol, atol, equal_nan).all())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or not self.ndim else repr(self)

    def __repr__(self) -> str:
        values = self.array
        sizes = np.abs(values[np.isfinite(values) & (values != 0)].astype(float))
        text = np.array2string(
            values,
            precision=4,
            suppress_small=builtins.bool(sizes.min(initial=1) >= 1e-4),
            separator=", ",
            prefix="tensor(",
            floatmode="maxprec" if not (sizes % 1).any() else "fixed",
        )
        if not values.size and self.ndim > 1:
            text += f", size={self.shape}"
        if self.dtype not in (dtypes.get_default_dtype(), dtypes.int64, dtypes.boolean):
            text += f", dtype={self.dtype}"
        if self.requires_grad:
            text += ", requires_grad=True" if self.is_leaf else f", grad_fn={self.grad_fn}"
        return f"tensor({text})"

    def __getstate__(self) -> tuple[Any, ...]:
        """Copies and pickles are leaves: the graph stays behind."""
        grad = None if self.stored_grad is None else self.grad.detach()  # type: ignore[union-attr]
        own = {key: value for key, value in vars(self).items() if not hasattr(type(self), key)}
        return self.array, self.requires_grad, grad, self.node and self.node.name, own

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        array, self.is_tracked, self.stored_grad, name, own = state
        self.array = array.view(dtypes.as_dtype(array.dtype.name))
        self.node = self.view_of = self.used_by = None
        vars(self).update(own)
        if name:
            self.graph_node().name = name

    def numpy(self, *, force: builtins.bool = False) -> Value:
        """An array on the same memory."""
        if not force:
            _refuse_tracked("numpy()", [self])
        return self.array[...]

    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> Value:
        _refuse_tracked("Converting to a NumPy array", [self])
        return np.array(self.array[...], dtype, copy=copy)

    to_numpy = __array__  # What matplotlib looks for.

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        is_plain_call = method == "__call__" and not kwargs
        if is_plain_call and ufunc in numpy_names.UFUNCS:
            result = self.apply_op(numpy_names.UFUNCS[ufunc], *inputs)
            return mistakes.note_difference(result, *inputs) if ufunc is np.subtract else result
        result = self._in_numpy(getattr(ufunc, method), ufunc.__name__, inputs, kwargs)
        return self.holding(as_array(result)) if is_plain_call and ufunc.nout == 1 else result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        tensors: list[Any] = []
        _unwrapped((args, kwargs), tensors)
        tracked = mode.enabled and any(tensor.requires_grad for tensor in tensors)
        if tracked and function in numpy_names.FUNCTIONS:
            return numpy_names.FUNCTIONS[function](*args, **kwargs)
        return self._in_numpy(function, function.__name__, args, kwargs)

    def _in_numpy(self, function: Any, name: str, args: Any, kwargs: Any) -> Any:
        tensors: list[Any] = []
        arrays, options = _unwrapped((args, kwargs), tensors)
        _refuse_tracked(f"np.{name}", tensors)
        result = function(*arrays, **options)
        written: list[Any] = []
        _unwrapped([kwargs.get("out"), args[0] if result is None else None], written)
        for tensor in written:
            note_write(tensor.array)
        return result
