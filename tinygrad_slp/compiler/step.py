"""The decorator: it keeps a function's recordings, and runs the plain call when none fits."""

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, cast, overload

from ..checks.warning import users_frame
from ..compat.unsupported import pytorch_keywords
from ..nn.module import Module
from .capture.trace import Trace, trace
from .program.instructions import Refusal
from .replay import MISS, Replay, plain_recording, recording

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

Backend = Literal["auto", "numpy", "llvm"]
DEFAULT_BACKEND: Backend = "auto"

MOST_RECORDINGS = 16
# Recording is slow, so a step whose guards never hold gets only so many attempts,
# and earns one back for every so many calls.
MOST_ATTEMPTS = 32
CALLS_PER_ATTEMPT = 1000
# After this many setbacks in a row, such as NaN losses, it warns and tries only now and then.
_PATIENCE, _PAUSE = 8, 100


class CompileWarning(UserWarning):
    """A compiled function runs plainly: its results are right, but it is no faster."""


class Compiled(Protocol[P, R_co]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    def __get__(self, instance: Any, owner: Any = None) -> "Compiled[..., R_co]": ...
    def report(self) -> str: ...


class Report(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def _kernels() -> Any:
    """The stage that needs llvmlite, if that can be loaded."""
    try:
        return importlib.import_module(".llvm.kernels", __package__)
    except Exception:
        return None


class CompiledFunction:
    def __init__(self, function: Callable[..., Any], backend: Backend) -> None:
        self.function, self.backend = function, backend
        self.name = getattr(function, "__name__", type(function).__name__)
        self.kept: list[Replay] = []  # The most recently used comes first.
        self.latest: Callable[..., Any] = lambda args, kwargs: MISS
        self.calls = 0
        self._attempts = float(MOST_ATTEMPTS)
        self._setbacks = 0  # Calls in a row on which something that may pass stood in the way.
        self._setback = Refusal("a check on its values keeps failing")
        self._pinned: set[int] | None = set()
        self._warned: dict[str, None] = {}

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], tried: Any) -> Any:
        for candidate in self.kept:
            if candidate.run is not tried and (result := candidate.run(args, kwargs)) is not MISS:
                self._keep(candidate)
                return result
        if not self._may_record():
            return self.function(*args, **kwargs)
        if made := self._record(args, kwargs, False):
            if (result := made.run(args, kwargs)) is not MISS:
                self._keep(made)
                return result
            self._setback = Refusal("an argument shares memory with what it changes")
        result = self.function(*args, **kwargs)
        # The call may have set up what was missing, such as the optimizer's state.
        if not made and (made := self._record(args, kwargs, True)):
            self._keep(made)
        return result

    def _may_record(self) -> bool:
        self._attempts = min(self._attempts + self.calls / CALLS_PER_ATTEMPT, MOST_ATTEMPTS)
        if self.calls > 1:  # Some replays have worked since the last time.
            self._setbacks = 0
        self.calls = 0
        self._setbacks += 1
        if self._attempts < 1:
            self._setback = Refusal("what it reads keeps changing; pass such values as tensors")
        if not self._warned and (self._attempts < 1 or self._setbacks == _PATIENCE):
            self._warn(self._setback)
        is_due = self._setbacks < _PATIENCE or self._setbacks % _PAUSE == 0
        return is_due and self._attempts >= 1

    def _keep(self, first: Replay) -> None:
        self.kept = [first, *(x for x in self.kept if x is not first)][:MOST_RECORDINGS]
        self.latest, self._setbacks = first.run, 0

    def _trace(self, args: Any, kwargs: Any, fuses: bool) -> Trace:
        """A large argument of which little is read is used where it lies, unless it changes."""
        attempt = trace(self.function, args, kwargs, fuses, set())
        large = set() if attempt.refusal else attempt.barely_read_inputs()
        if not large or self._pinned is None:
            return attempt
        self._pinned = (large & self._pinned or None) if self._pinned else large
        return trace(self.function, args, kwargs, fuses, self._pinned) if self._pinned else attempt

    def _record(self, args: Any, kwargs: Any, plain_call_worked: bool) -> Replay | None:
        """None if what stood in the way may pass."""
        kernels = None if self.backend == "numpy" else _kernels()
        attempt = self._trace(args, kwargs, kernels is not None)
        if not attempt.refusal:
            try:
                self._attempts -= 1
                return recording(attempt, kernels)
            except Refusal as refusal:
                attempt.stop(refusal)
            except Exception:
                if not kernels:
                    raise
                self.backend = "numpy"
                return self._record(args, kwargs, plain_call_worked)
        assert attempt.refusal
        if attempt.refusal.just_now or (attempt.doubted and not plain_call_worked):
            self._setback = attempt.refusal
            return None
        self._attempts -= 1
        self._warn(attempt.refusal)
        return plain_recording(attempt, self.function)

    def _why_plain(self, refusal: Refusal) -> str:
        code = getattr(self.function, "__code__", None)
        place = refusal.place or (code and (code.co_filename, code.co_firstlineno))
        where = f" ({place[0]}, line {place[1]})" if place else ""
        return f"{self.name} runs plainly{where}: {refusal.reason}."

    def _warn(self, refusal: Refusal) -> None:
        text = self._why_plain(refusal)
        if text not in self._warned and len(self._warned) < MOST_RECORDINGS:
            warnings.warn(text, CompileWarning, users_frame()[1])
            self._warned[text] = None

    def report(self) -> str:
        """What was compiled, or why not, and the generated code."""
        parts = [f"{self.name} {x.report}" for x in self.kept if x.report] + list(self._warned)
        if not parts and not self._setbacks:
            return Report(f"{self.name} has not been called yet.")
        return Report("\n\n".join(parts) or self._why_plain(self._setback))


@overload
def compile(function: Callable[P, R_co], *, backend: Backend = ...) -> Compiled[P, R_co]: ...
@overload
def compile(*, backend: Backend = ...) -> Callable[[Callable[P, R_co]], Compiled[P, R_co]]: ...
@pytorch_keywords
def compile(function: Any = None, *, backend: Any = None) -> Any:
    """Make a training step or an inference function faster, with the same results and effects.

    Where a replay cannot be shown to be right, the plain call runs, with one `CompileWarning`.
    """
    backend = DEFAULT_BACKEND if backend is None else backend
    if backend not in ("auto", "numpy", "llvm"):
        raise ValueError(f'backend must be "auto", "numpy" or "llvm", not {backend!r}.')
    if function is None:
        return functools.partial(compile, backend=backend)
    if isinstance(function, Module) or not callable(function):
        raise TypeError(
            f"compile takes a function, not a {type(function).__name__}. Put the whole step, from "
            "zero_grad() to step(), in one; or for inference, use compile(model.forward)."
        )
    recordings = CompiledFunction(function, backend)

    @functools.wraps(function)
    def step(*args: Any, **kwargs: Any) -> Any:
        recordings.calls += 1
        latest = recordings.latest
        result = latest(args, kwargs)
        return recordings.call(args, kwargs, latest) if result is MISS else result

    step.report = recordings.report  # type: ignore[attr-defined]
    return cast(Compiled[P, R_co], step)
