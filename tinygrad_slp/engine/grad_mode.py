"""Whether ops are being recorded in a graph. Each thread has its own mode."""

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class _Mode(threading.local):
    def __init__(self) -> None:
        self.enabled = True
        self.outer: list[bool] = []


mode = _Mode()


def is_grad_enabled() -> bool:
    return mode.enabled


class _Switch:
    """Sets the mode for a `with` block or a decorated function."""

    enabled: bool

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if args and callable(args[0]):  # `@no_grad`, without brackets.
            return cast(Self, cls()(args[0]))
        return super().__new__(cls)

    def __enter__(self) -> None:
        mode.outer.append(mode.enabled)
        mode.enabled = self.enabled

    def __exit__(self, *error: object) -> None:
        mode.enabled = mode.outer.pop()

    def __call__(self, function: F) -> F:
        switch = enable_grad() if self.enabled else no_grad()

        def run(*args: Any, **kwargs: Any) -> Any:
            with switch:
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The caller gets its own mode back at every yield.
            generator, sent = function(*args, **kwargs), None
            while True:
                try:
                    with switch:
                        item = generator.send(sent)
                except StopIteration as stop:
                    return stop.value
                sent = yield item

        wrapper = generate if inspect.isgeneratorfunction(function) else run
        return cast(F, functools.wraps(function)(wrapper))


class no_grad(_Switch):
    """Results are not tracked inside this block or function."""

    enabled = False


class enable_grad(_Switch):
    """Results are tracked inside this block or function, even under `no_grad`."""

    enabled = True


class inference_mode(_Switch):
    """The same as `no_grad`."""

    def __init__(self, mode: bool = True) -> None:
        self.enabled = not mode


class set_grad_enabled(_Switch):
    """Takes effect at once; as a `with` block or a decorator it restores the mode afterwards."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = bool(enabled)
        self._before, mode.enabled = mode.enabled, self.enabled

    def __enter__(self) -> None:
        mode.enabled = self._before
        super().__enter__()

    def __call__(self, function: F) -> F:
        mode.enabled = self._before
        return super().__call__(function)
