"""`TrainingWarning`, and giving it once, at the user's own line."""

import os
import sys
import warnings
from collections.abc import Callable
from types import FrameType

from ..tracing import plain_only

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class TrainingWarning(UserWarning):
    """The program runs, but almost surely does not do what was meant."""


def in_library(filename: str) -> bool:
    """Whether a source file is one of this package's."""
    return filename.startswith(_PACKAGE)


def users_frame() -> tuple[FrameType, int]:
    """The nearest frame outside this library, and its `stacklevel` for the caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and in_library(frame.f_code.co_filename):
        frame, level = frame.f_back, level + 1
    return frame, level


_given: set[tuple[str, int, str]] = set()
_given_under: object = None


def warn(kind: str, message: str | Callable[[], str]) -> None:
    """Once for each line of the user's, and afresh inside `warnings.catch_warnings()`."""
    global _given_under
    if _given_under is not warnings.filters:
        _given.clear()
        _given_under = warnings.filters
    frame, level = users_frame()
    key = (frame.f_code.co_filename, frame.f_lineno, kind)
    if key not in _given:
        plain_only(f"it gives a TrainingWarning ({kind})", True)
        warnings.warn(message() if callable(message) else message, TrainingWarning, level)
        _given.add(key)
