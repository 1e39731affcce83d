"""Errors for the parts of PyTorch that are left out: names, arguments and devices."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn, TypeVar, cast

from .devices import check_device as check_device
from .devices import device as device
from .left_out import unknown_name as unknown_name
from .left_out import unknown_names_of as unknown_names_of

_NUMPY_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)


def pytorch_keywords(function: F) -> F:
    """Accept `axis` and `keepdims`, and make an unknown argument's error point to the docs."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs and ("axis" in kwargs or "keepdims" in kwargs):
            kwargs = {_NUMPY_SPELLINGS.get(name, name): value for name, value in kwargs.items()}
        try:
            return function(*args, **kwargs)
        except TypeError as error:
            trace = error.__traceback__
            if trace and trace.tb_next is None:  # The call itself failed, not the function's body.
                raise TypeError(f"{error}") from None
            raise

    return cast(F, call)
