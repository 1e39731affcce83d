"""For your own tests: `gradcheck`, and Hypothesis `strategies` that draw its inputs."""

import importlib
from typing import TYPE_CHECKING, Any

from ..autograd import gradcheck

__all__ = ["gradcheck"]

if TYPE_CHECKING:
    from . import strategies as strategies
else:

    def __getattr__(name: str) -> Any:
        if name == "strategies":  # Loaded on first use, as only it needs Hypothesis.
            return importlib.import_module(".strategies", __name__)
        raise AttributeError(f"{__name__} has gradcheck and strategies, but no {name!r}.")
