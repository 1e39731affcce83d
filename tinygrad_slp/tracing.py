"""The few steps of a training run that NumPy's dispatch cannot show to a recorder.

While `tg.compile` records on this thread, each hands its work to the recorder.
"""

import math
import operator
import threading
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

Value = Any


class _Listener(threading.local):
    def __init__(self) -> None:
        self.recorder: Any = None


active = _Listener()

_INTEGER_OF_SIZE = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
_UNSIGNED = np.dtype("u8")
_flattened = operator.methodcaller("ravel")


def as_array(value: Value) -> Value:
    """`np.asarray`, which a recording array could not pass through."""
    if type(value) is np.ndarray:
        return value
    return active.recorder.as_array(value) if active.recorder else np.asarray(value)


def new_array(array: Value) -> Value:
    """Announce an array that was made from nothing and may be written to later."""
    return active.recorder.new_array(array) if active.recorder else array


def all_true(condition: Value) -> Any:
    """Whether every element is true. The library branches on values only here and in the next two.

    A replay assumes `True` and checks it, so the `False` branch must be right for any values.
    """
    if active.recorder:
        return active.recorder.all_true(condition)
    if type(condition) is np.ndarray:
        return np.count_nonzero(condition) == condition.size
    return condition


def labels_in_range(labels: Value, count: int) -> Any:
    """Whether all these int64 labels are from 0 to count - 1."""
    if active.recorder:
        return active.recorder.labels_in_range(labels, count)
    unsigned = labels.view(_UNSIGNED)  # A negative label becomes a huge one.
    return not labels.size or unsigned.item(unsigned.argmax()) < count


def all_finite(arrays: Iterable[Value]) -> Any:
    """One quick pass sums the squares; only if that overflows is each element looked at."""
    vectors = list(map(_flattened, arrays))
    if active.recorder:
        is_sum_finite = active.recorder.squares_are_finite(vectors)
    else:
        is_sum_finite = sum(map(np.ndarray.dot, vectors, vectors)) < math.inf
    return is_sum_finite or all(all_true(np.isfinite(vector)) for vector in vectors)


def as_float(scalar: Value) -> Value:
    """`float(scalar)` of a 0-d array or a setting, whose value may differ in each replay."""
    return active.recorder.as_float(scalar) if active.recorder else float(scalar)


def as_operand(number: float, dtype: np.dtype[Any]) -> Value:
    """A number as a 0-d array, which NumPy takes faster. Unlike `constant`, it may change."""
    return number if active.recorder else np.array(number, dtype)


def learning_rate(group: Mapping[str, Any]) -> Value:
    """Read a learning rate, which may change on every step."""
    lr = float(group["lr"]) if not active.recorder else active.recorder.learning_rate(group)
    if type(lr) is float and not 0 <= lr < math.inf:
        raise ValueError(f"The learning rate is {lr}. Set it to a number such as 0.01.")
    return lr


def draw_random(generator: Any, method: str, *args: Any) -> Value:
    """Call a method of a NumPy random generator."""
    if active.recorder:
        return active.recorder.draw_random(generator, method, *args)
    return getattr(generator, method)(*args)


def select(values: Value, mask: Value) -> Value:
    """`np.where(mask, values, 0)`, several times faster.

    Multiplying floats by the mask would turn a masked infinity into NaN, so multiply their bits.
    """
    if type(values) is not np.ndarray:
        values = as_array(values)
        if active.recorder and active.recorder.fuses:
            return np.where(mask, values, values.dtype.type(0))
    return (values.view(_INTEGER_OF_SIZE[values.itemsize]) * mask).view(values.dtype)


def flush_tiny(arrays: Iterable[Value], floor: float, due: Value) -> None:
    """If `due`, zero the elements that are smaller than `floor`."""
    if active.recorder:
        active.recorder.flush_tiny(arrays, floor, due)
    elif due:
        for array in arrays:
            array *= ~(np.abs(array) < floor)


def plain_only(reason: str, just_now: bool = False) -> None:
    """Declare that what follows cannot be replayed: ever, or only on this call."""
    if active.recorder:
        active.recorder.refuse(reason, just_now)


def call_last(owner: Any, method: str) -> None:
    """Call a method that only changes settings for the next step. A replay does so at its end."""
    if active.recorder:
        active.recorder.call_last(owner, method)
    else:
        getattr(owner, method)()
