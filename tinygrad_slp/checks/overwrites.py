"""When each piece of memory was last written, so that backward never reads a changed value."""

import itertools
from collections.abc import Iterable

import numpy as np

from ..engine.op import Value

# One clock orders all nodes and all writes.
tick = itertools.count(1).__next__

BY_OPTIMIZER = "an optimizer's step()"
IN_PLACE = "an in-place operation"

# Keyed by the id of the owning array. An entry may outlive its array: whatever takes over the id
# is younger than the entry, so it is never mistaken for overwritten.
last_write: dict[int, tuple[int, str]] = {}
# The last write of all. While it stays the same, there is no need to look anything up.
latest = (0, IN_PLACE)
# Changes when an existing tensor gets other memory or is tracked or untracked, and when a module is
# given a `forward` of its own. Until it does, a compiled step need not look for those.
latest_edit = 0


def note_edit() -> None:
    global latest_edit
    latest_edit = tick()


def owner(array: Value) -> Value:
    """The array whose memory this one shares."""
    base = array.base
    while base is not None and isinstance(base, np.ndarray):
        array, base = base, base.base
    return array


def note_write(array: Value, cause: str = IN_PLACE) -> None:
    global latest
    last_write[id(owner(array))] = latest = (tick(), cause)


def note_writes(arrays: Iterable[Value], cause: str) -> None:
    global latest
    latest = write = (tick(), cause)
    for array in arrays:
        last_write[id(array if array.base is None else owner(array))] = write


def written_since(array: Value, time: int) -> str | None:
    """What last wrote to the array's memory, if that was after `time`."""
    write = last_write.get(id(owner(array)))
    return write[1] if write is not None and write[0] > time else None
