"""`step.repeat`: many calls with the same arguments, and their results stacked."""

import math
import operator
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from ..engine.op import Value
from ..engine.tensor import Tensor
from ..functions.joining import cat
from .capture.results import is_spent
from .program.instructions import Buffer, View
from .recordings import Recordings
from .replay import MISS, Args, Kwargs, ProgramReplay

# Roughly how long a burst of steps runs before Python can notice Ctrl-C.
_MICROSECONDS_PER_BURST = 30_000


def repeat(recordings: Recordings, n: SupportsIndex, args: Args, kwargs: Kwargs) -> Any:
    """Make n calls, in bursts that skip the guards and the hand-over where that changes nothing."""
    left = _checked_count(n)
    results: list[Any] = []
    with _HeldInterrupt() as interrupt:
        while left:
            before, calls_before = recordings.latest, recordings.latest.calls
            results.append(_without_spent_graphs(recordings.call(args, kwargs, None, left)))
            left -= 1
            interrupt.deliver()
            replay = recordings.latest
            has_just_run = replay is before and replay.calls > calls_before
            while left and has_just_run and isinstance(replay, ProgramReplay):
                if _has_earned_machine_code(replay, left):
                    recordings.promote(replay, args, kwargs)
                    interrupt.deliver()
                    break
                done, result = _burst(replay, args, kwargs, min(left, _burst_length(replay)))
                if not done:
                    break
                results.append(result)
                replay.calls += done
                left -= done
                interrupt.deliver()
    return _stacked(results) if results else Tensor.holding(np.empty(0, np.float32))


def _checked_count(n: SupportsIndex) -> int:
    if isinstance(n, bool) or not isinstance(n, (int, np.integer)):
        raise TypeError(
            f"repeat takes the number of calls first, as an int, not a {type(n).__name__}: "
            "step.repeat(1000, x, y)."
        )
    if n < 0:
        raise ValueError(f"repeat cannot make {n} calls. Pass 0 or more.")
    return operator.index(n)


def _has_earned_machine_code(replay: ProgramReplay, calls_to_come: int) -> bool:
    due = replay.calls_for_machine_code
    is_untried = due == replay.costs.replays_to_earn_machine_code()
    return replay.calls >= due or (
        is_untried and replay.costs.machine_code_pays_within(calls_to_come)
    )


class _HeldInterrupt:
    """Holds Ctrl-C back until `deliver()`, between two steps. A second Ctrl-C acts at once."""

    def __enter__(self) -> "_HeldInterrupt":
        self._is_pending = False
        self._handler: Any = None
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and callable(handler := signal.getsignal(signal.SIGINT)):
            self._handler = handler
            signal.signal(signal.SIGINT, self._hold)
        return self

    def _hold(self, number: int, frame: FrameType | None) -> None:
        self.deliver()
        self._is_pending = True

    def deliver(self) -> None:
        if self._is_pending:
            self._is_pending = False
            self._handler(signal.SIGINT, None)

    def __exit__(self, *error: object) -> None:
        if self._handler:
            signal.signal(signal.SIGINT, self._handler)
        self.deliver()


# ---- Bursts


class _Rows(NamedTuple):
    """One item of the result over a burst: its value in the last step, and in all if it varies."""

    last: Any
    count: int  # type: ignore[assignment]
    values: Value | None


def _burst_length(replay: ProgramReplay) -> int:
    cost = replay.costs.machine if replay.is_machine_code else replay.costs.numpy
    return math.ceil(_MICROSECONDS_PER_BURST / cost)


def _burst(replay: ProgramReplay, args: Args, kwargs: Kwargs, count: int) -> tuple[int, Any]:
    """Make up to `count` calls, stopping short of one that fails. Returns how many were made."""
    if not replay.can_repeat:
        return 0, None
    done = 0
    rows: dict[Buffer, Value] = {}

    def compute() -> bool:
        nonlocal done, rows
        done, rows = replay.runner.run_many(count)
        return done < count

    result = replay.run(args, kwargs, compute)
    if result is MISS:  # All is undone, so make again the calls that came before the failure.
        return _burst(replay, args, kwargs, done) if done else (0, None)
    return count, _with_rows(_without_spent_graphs(result), iter(replay.returned), count, rows)


def _with_rows(
    result: Any, views: Iterator[View | None], count: int, rows: dict[Buffer, Value]
) -> Any:
    if (items := _items(result)) is not None:
        return _rebuilt(result, [_with_rows(item, views, count, rows) for item in items])
    view = next(views)
    if view is None:
        return _Rows(result, count, None)
    memory = rows[view.buffer]
    shape, strides = (count, *view.shape), (memory.strides[0], *view.strides)
    return _Rows(result, count, np.ndarray(shape, view.dtype, memory, view.offset, strides))


# ---- Stacking


def _items(value: Any) -> list[Any] | None:
    """The items of a container, or None for anything else."""
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, (list, tuple)) and type(value) is not _Rows else None


def _rebuilt(container: Any, items: list[Any]) -> Any:
    if isinstance(container, dict):
        return dict(zip(container, items))
    if isinstance(container, list):
        return items
    return container._make(items) if hasattr(container, "_make") else tuple(items)


def _without_spent_graphs(result: Any) -> Any:
    """A loss's graph is of no use after backward(), and thousands of them would fill the memory."""
    if (items := _items(result)) is not None:
        return _rebuilt(result, [_without_spent_graphs(item) for item in items])
    if isinstance(result, Tensor) and not result.is_leaf and is_spent(result):
        return result.detach()
    return result


def _layout(result: Any) -> object:
    items = _items(result)
    return items if items is None else list(result) if isinstance(result, dict) else len(items)


def _stacked(results: list[Any]) -> Any:
    first = results[0]
    if any(_layout(result) != _layout(first) for result in results):
        raise ValueError(
            "repeat made all its calls, but cannot stack results that hold different items. "
            "Return the same items from each call, or call the step in a loop."
        )
    if _items(first) is not None:
        columns = zip(*[_items(result) or () for result in results])
        return _rebuilt(first, [_stacked(list(column)) for column in columns])
    pieces = [x if type(x) is _Rows else _Rows(x, 1, None) for x in results]
    if all(piece.last is None for piece in pieces):
        return None
    if not all(
        isinstance(x.last, (Tensor, np.ndarray, np.number, np.bool_, int, float)) for x in pieces
    ):
        return [piece.last for piece in pieces for _ in range(piece.count)]
    if len({np.shape(getattr(piece.last, "array", piece.last)) for piece in pieces}) > 1:
        raise ValueError(
            "repeat made all its calls, but cannot stack results of different shapes. "
            "Return the same shape from each call, or call the step in a loop."
        )
    if any(isinstance(piece.last, Tensor) and piece.last.requires_grad for piece in pieces):
        return cat([_tracked_rows(piece) for piece in pieces])
    array = np.concatenate([_values(piece) for piece in pieces])
    return array if isinstance(pieces[0].last, (np.ndarray, np.generic)) else Tensor.holding(array)


def _values(piece: _Rows) -> Value:
    last = np.asarray(getattr(piece.last, "array", piece.last))
    if piece.values is not None:
        return piece.values.astype(last.dtype, copy=False)
    return last[None] if piece.count == 1 else np.broadcast_to(last, (piece.count, *last.shape))


def _tracked_rows(piece: _Rows) -> Tensor:
    if isinstance(piece.last, Tensor) and piece.values is None:
        return piece.last.expand(piece.count, *piece.last.shape)
    return Tensor.holding(_values(piece))
