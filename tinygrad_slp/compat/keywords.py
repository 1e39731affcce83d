"""NumPy's spellings of PyTorch's keywords: `axis` for `dim`, and `keepdims` for `keepdim`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from .left_out import out_is_left_out

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}


class TakesAxis(Protocol[P, R_co]):
    """For type checkers: a function that accepts NumPy's spellings too."""

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    @overload
    def __call__(self, *args: Any, axis: int | Sequence[int] | None, **kwargs: Any) -> R_co: ...
    @overload
    def __call__(self, *args: Any, keepdims: bool, **kwargs: Any) -> R_co: ...


class MethodTakesAxis(Protocol[P, R_co]):
    """For type checkers: such a function as a method."""

    @overload
    def __get__(self, instance: None, owner: Any) -> TakesAxis[Concatenate[Any, P], R_co]: ...
    @overload
    def __get__(self, instance: object, owner: Any) -> TakesAxis[P, R_co]: ...


def takes_axis(function: Callable[P, R_co]) -> TakesAxis[P, R_co]:
    """Let a function that has `dim` and `keepdim` take `axis` and `keepdims` as well."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs and not kwargs.keys().isdisjoint(("axis", "keepdims", "out")):
            kwargs = _respelled(kwargs, function.__name__)
        return function(*args, **kwargs)

    return cast(TakesAxis[P, R_co], call)


def method_takes_axis(method: Callable[Concatenate[Any, P], R_co]) -> MethodTakesAxis[P, R_co]:
    """`takes_axis`, typed for a method."""
    return cast(MethodTakesAxis[P, R_co], takes_axis(method))


def _respelled(kwargs: dict[str, Any], function: str) -> dict[str, Any]:
    if "out" in kwargs:
        raise out_is_left_out(function)
    respelled = {_SPELLINGS.get(name, name): value for name, value in kwargs.items()}
    if len(respelled) < len(kwargs):
        raise TypeError("axis is another name for dim, and keepdims for keepdim. Give one of each.")
    return respelled
