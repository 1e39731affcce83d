"""What has happened to memory since a graph saved it, so that backward never reads changed values.

A write through a tensor is logged, and is an error if a rule then needs the old values. A write by
NumPy code cannot be seen, so memory that such code can reach is copied when it is saved.
"""

from __future__ import annotations

import gc
import itertools
import sys
import threading
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tracing import view_by

if TYPE_CHECKING:
    from ..engine.op import Array, Value

# One clock orders all nodes and all writes.
tick = itertools.count(1).__next__

BY_OPTIMIZER = "an optimizer's step()"
IN_PLACE = "an in-place operation"
_WORTH_A_SEARCH = 8 * 2**20

# Changes when an existing tensor gets other memory or is tracked or untracked, and when a module is
# given a `forward` of its own. Until it does, a compiled step need not look for those.
latest_edit = 0


def note_edit() -> None:
    """Tell compiled steps that a tensor or a module has changed in more than its values."""
    global latest_edit
    latest_edit = tick()


def owner(array: Value) -> Value:
    """The array whose memory this one shares."""
    base = array.base
    while base is not None and isinstance(base, np.ndarray):
        array, base = base, base.base
    return array


class _Entry(weakref.ref[Any]):
    """What is known of one owner's memory. It is dropped when the owner is."""

    key: int
    written_at = 0
    cause = IN_PLACE
    shared_at = 0
    snapshot: Array | None = None  # The values just before NumPy code could first reach them.


class WriteLog:
    """The changes to memory. They are noted only while some node or `Moment` could ask."""

    def __init__(self) -> None:
        self.changed_at = 0
        self.entries: dict[int, _Entry] = {}
        # Whoever may ask about writes holds a ticket, whose references are counted.
        self.node_ticket, self.moment_ticket = object(), object()
        self._unheld = sys.getrefcount(self.node_ticket)

    def has_saved_values(self) -> bool:
        """Whether any graph still holds values for its rules."""
        return sys.getrefcount(self.node_ticket) > self._unheld

    def is_needed(self) -> bool:
        """Whether anyone holds a ticket. If not, what was noted is dropped."""
        references = sys.getrefcount(self.node_ticket) + sys.getrefcount(self.moment_ticket)
        if references > 2 * self._unheld:
            return True
        if self.entries:
            with _logging:  # Another thread may be about to log a write for a new graph.
                if (
                    not self.has_saved_values()
                    and sys.getrefcount(self.moment_ticket) == self._unheld
                ):
                    self.entries = {}
        return False

    def is_saved(self, memory: Array) -> bool:
        """Whether a graph may hold this owning array. Only a large one is worth a search."""
        if memory.nbytes < _WORTH_A_SEARCH or not self.has_saved_values():
            return self.has_saved_values()
        holders = gc.get_referrers(self.node_ticket)
        saved = [x for node in holders for x in getattr(node, "saved", None) or ()]
        # What an `autograd.Function` has saved is hidden in its backward, which is callable.
        return any(callable(x) or (isinstance(x, np.ndarray) and owner(x) is memory) for x in saved)

    def entry_for(self, memory: Array) -> _Entry:
        """The entry of an owning array, made on first use."""
        entry = self.entries.get(id(memory))
        if entry is None:
            entry = self.entries[id(memory)] = _Entry(memory, _forget_entry)
            entry.key = id(memory)
        return entry


write_log = WriteLog()
_logging = threading.RLock()
# The owners whose memory NumPy code can reach, by id.
shared_owners: dict[int, _Entry] = {}


def _forget_entry(entry: _Entry) -> None:
    _remove(write_log.entries, entry)


def _forget_shared(entry: _Entry) -> None:
    _remove(shared_owners, entry)


def _remove(entries: dict[int, _Entry], entry: _Entry) -> None:
    entries.pop(entry.key, None)
    if not entries:
        entries.clear()  # A dict keeps its room until it is cleared.


class Moment(int):
    """A time that `written_since` can be asked about, for as long as it is held."""

    ticket: object


def now() -> Moment:
    """The present `Moment`."""
    moment = Moment(tick())
    moment.ticket = write_log.moment_ticket
    return moment


def note_write(array: Array, cause: str = IN_PLACE) -> None:
    """Log a write to the array's memory."""
    note_writes((array,), cause)


def note_writes(arrays: Iterable[Array], cause: str) -> None:
    """Log a write to each array's memory."""
    if write_log.is_needed():
        with _logging:
            write_log.changed_at = time = tick()
            for array in arrays:
                entry = write_log.entry_for(owner(array))
                entry.written_at, entry.cause = time, cause


def _entry_of(array: Array) -> _Entry | None:
    return write_log.entries.get(id(owner(array)))


def written_since(array: Array, time: int) -> str | None:
    """What last wrote to the array's memory through a tensor, if that was after `time`."""
    entry = _entry_of(array)
    return entry.cause if entry is not None and entry.written_at > time else None


def note_shared(array: Array, keep_snapshot: bool = False) -> None:
    """From now on NumPy code can reach this memory. A snapshot serves those who saved it."""
    memory = owner(array)
    if id(memory) in shared_owners:
        return
    mark = shared_owners[id(memory)] = _Entry(memory, _forget_shared)
    mark.key = id(memory)
    if keep_snapshot:
        with _logging:
            entry = write_log.entry_for(memory)
            entry.snapshot = memory.copy("K")
            write_log.changed_at = entry.shared_at = tick()


def safe_to_keep(array: Array) -> Array:
    """The array, or a copy of it if NumPy code could change it unseen."""
    return array.copy("K") if id(owner(array)) in shared_owners else array


def as_it_was(array: Array, time: int) -> Array:
    """The array as it was at `time`, whatever NumPy code has done to it since."""
    entry = _entry_of(array)
    if entry is None or entry.snapshot is None or entry.shared_at < time or not array.size:
        return array
    return view_by(_same_view_of, entry.snapshot, array)


def _same_view_of(snapshot: Array, array: Array) -> Array:
    offset = array.ctypes.data - owner(array).ctypes.data
    return np.ndarray(array.shape, array.dtype, snapshot.ravel("K"), offset, array.strides)
