"""For your own tests: `check_by_hand`, `gradcheck`, and Hypothesis `strategies` for its inputs."""

import importlib
from typing import TYPE_CHECKING

from ..autograd import gradcheck
from .by_hand import check_by_hand

__all__ = ["check_by_hand", "gradcheck"]

if TYPE_CHECKING:
    from . import strategies as strategies
else:

    def __getattr__(name: str) -> object:
        if name == "strategies":  # Loaded on first use, as only it needs Hypothesis.
            return importlib.import_module(".strategies", __name__)
        raise AttributeError(
            f"{__name__} has check_by_hand, gradcheck and strategies, but no {name!r}."
        )
