"""Errors for the parts of PyTorch that are left out: names, arguments and devices."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn, TypeVar, cast

SEE_DOCS = "See docs/pytorch.md for what tinygrad_slp has and what it leaves out."

_NUMPY_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)


def unknown_name(owner: str, name: str) -> NoReturn:
    if name == "Variable":  # `from ... import` would swallow an AttributeError's text.
        raise ImportError(f"Variable is left out: a tensor needs no wrapper. {SEE_DOCS}")
    raise AttributeError(f"{owner} has no attribute {name!r}. {SEE_DOCS}")


def unknown_names_of(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""
    return functools.partial(unknown_name, module)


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
                raise TypeError(f"{error}. {SEE_DOCS}") from None
            raise

    return cast(F, call)


def pytorch_methods(cls: C) -> C:
    """Apply `pytorch_keywords` to a class's constructor and to its public methods."""
    for name, method in list(vars(cls).items()):
        public = name == "__init__" or not name.startswith("_")
        if public and name != "forward" and isinstance(method, FunctionType):
            setattr(cls, name, pytorch_keywords(method))
    return cls


class device:
    """The CPU: the only device that there is."""

    type = "cpu"
    index = None

    def __init__(self, type: Any = "cpu", index: int | None = None) -> None:
        check_device(type)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device)

    def __hash__(self) -> int:
        return hash(self.type)

    def __str__(self) -> str:
        return self.type

    def __repr__(self) -> str:
        return "device(type='cpu')"


def check_device(name: Any) -> None:
    if name is not None and str(name) not in ("cpu", "cpu:0"):
        raise RuntimeError(f"There is no device {name!r}: use 'cpu'. {SEE_DOCS}")
