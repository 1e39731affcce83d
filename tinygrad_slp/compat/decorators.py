"""Using a `with` block as a decorator, with or without brackets, as PyTorch's grad modes allow."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast, overload

F = TypeVar("F", bound=Callable[..., Any])


class BlockOrDecorator:
    """A context manager that can also wrap every call of a function or a generator."""

    @overload
    def __new__(cls, function: F, /) -> F: ...  # type: ignore[misc]
    @overload
    def __new__(cls, mode: bool = ...) -> Self: ...
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if args and callable(args[0]):  # `@no_grad`, without brackets.
            return cls()(args[0])
        return super().__new__(cls)

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, *error: object) -> None:
        raise NotImplementedError

    def block_for_calls(self) -> "BlockOrDecorator":
        """The block in which each call of a decorated function runs."""
        return self

    def __call__(self, function: F) -> F:
        block = self.block_for_calls()

        def run(*args: Any, **kwargs: Any) -> Any:
            with block:
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The caller is outside the block at every yield.
            generator, sent = function(*args, **kwargs), None
            while True:
                try:
                    with block:
                        item = generator.send(sent)
                except StopIteration as stop:
                    return stop.value
                sent = yield item

        wrapper = generate if inspect.isgeneratorfunction(function) else run
        return cast(F, functools.wraps(function)(wrapper))
