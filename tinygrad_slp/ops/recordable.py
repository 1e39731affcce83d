"""The few steps of a training run that NumPy's dispatch cannot show to a recorder.

Normally each is an ordinary function. While `tg.compile` records on this thread, the recorder's
method of the same name runs instead.
"""

import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np

from .op import Value

F = TypeVar("F", bound=Callable[..., Any])


class _Listener(threading.local):
    recorder: Any = None


listener = _Listener()


def recordable(function: F) -> F:
    @functools.wraps(function)
    def dispatch(*args: Any) -> Any:
        if listener.recorder is None:
            return function(*args)
        return getattr(listener.recorder, function.__name__)(*args)

    return cast(F, dispatch)


@recordable
def fresh(array: Value) -> Value:
    """Announce an array that was made from nothing and may be written to later."""
    return array


@recordable
def holds(condition: Value) -> bool:
    """Whether every element is true: the only way in which the library branches on values.

    A replay assumes `True` and checks it, so the `False` branch must be right for any values.
    """
    if isinstance(condition, np.ndarray):
        return bool(np.count_nonzero(condition) == condition.size)
    return bool(condition)


@recordable
def number(scalar: Value) -> Value:
    """A 0-d array as a Python float, which is quick and never widens float32."""
    return float(scalar)


@recordable
def varying(settings: Mapping[str, Any], key: str) -> Value:
    """Read a number that may change on every step, such as the learning rate."""
    return float(settings[key])


@recordable
def draw(generator: Any, method: str, *args: Any) -> Value:
    """Call a method of a NumPy random generator."""
    return getattr(generator, method)(*args)


@recordable
def select(values: Value, mask: Value, out: Value = None) -> Value:
    """`np.where(mask, values, 0)`, several times faster.

    Multiplying floats by the mask would turn a masked infinity into NaN, so multiply their bits.
    """
    values = np.asarray(values)
    bits = _INTEGER_OF_SIZE[values.itemsize]
    chosen = np.multiply(values.view(bits), mask, None if out is None else out.view(bits))
    return chosen.view(values.dtype)


_INTEGER_OF_SIZE = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


@recordable
def flush(array: Value, floor: Value, due: Value) -> None:
    """If `due`, zero the elements that are smaller than `floor`."""
    if due:
        select(array, ~(np.abs(array) < floor), array)


@recordable
def plain_only(reason: str, just_now: bool = False) -> None:
    """Declare that what follows cannot be replayed: ever, or only on this call."""


@recordable
def finally_call(owner: Any, method: str) -> None:
    """Call a method that only changes settings for the next step. A replay does so at its end."""
    getattr(owner, method)()
