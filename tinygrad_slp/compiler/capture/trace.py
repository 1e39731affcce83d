"""Running a step once on twins, to learn its program, its guards and its effects."""

import math
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import dtypes
from ...checks.overwrites import tick
from ...engine.grad_mode import mode
from ...engine.op import Value
from ...tracing import active
from ..program.costs import Budget
from ..program.instructions import Refusal
from .recorder import Recorder
from .traced_array import TracedArray
from .trust import is_library
from .twins import Twins

# An input of at least this many elements is not copied in if the step reads only a little of it.
_LARGE_INPUT = 2**14


class Trace(Recorder):
    """One attempt to record. It ends with a `result`, or with a `refusal`."""

    def __init__(self, fuses: bool, pinned: set[int]) -> None:
        super().__init__(fuses)
        self.twins = Twins(self, pinned)
        self.guards = self.twins.guards
        self.rates: dict[str, TracedArray] = {}
        self.final_calls: list[Callable[[], None]] = []
        self.began = tick()
        self.result: Any = None
        self.refusal: Refusal | None = None

    def learning_rate(self, group: Any) -> Value:
        self.twins.check_readable(group._real)
        path, lr = self.guards.item(group._real, "lr"), float(group._real["lr"])
        if not 0 <= lr < math.inf:
            self.refuse(f"its learning rate is {lr}", True)
        if path not in self.rates:
            self.guards.require(f"0 <= {path} < {self.guards.name(math.inf)}")
            self.rates[path] = self.on_input(lr, weak=True)
        return self.rates[path]

    def call_last(self, owner: Any, method: str) -> None:
        scheduler = getattr(owner, "_real", None)
        if not is_library(type(scheduler)):
            self.refuse("it steps a scheduler that is not built in; do that outside")
        self.twins.outdated |= {id(scheduler), *map(id, scheduler.optimizer.param_groups)}  # type: ignore[union-attr]
        self.final_calls.append(getattr(scheduler, method))

    def run(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        guards, twins = self.guards, self.twins
        enabled, outer = mode.enabled, list(mode.outer)
        guards.identical(f"{guards.name(mode)}.enabled", enabled)
        guards.identical(f"{guards.name(dtypes)}._default", dtypes.get_default_dtype())
        guards.require(f"len(args) == {len(args)}")
        guards.require(f"[*kwargs] == {guards.name(list(kwargs))}" if kwargs else "not kwargs")
        active.recorder = self
        try:
            with np.errstate(all="ignore"):
                self.result = twins.of(function)(
                    *[twins.of_input(x, f"args[{i}]") for i, x in enumerate(args)],
                    **{
                        key: twins.of_input(x, f"kwargs[{guards.name(key, 'k')}]")
                        for key, x in kwargs.items()
                    },
                )
            if mode.enabled != enabled:
                self.refuse("it leaves grad mode changed")
        except (Refusal, Exception) as error:
            self.stop(error)
        finally:
            active.recorder = None
            mode.enabled, mode.outer = enabled, outer

    def stop(self, error: BaseException) -> None:
        if isinstance(error, Refusal):
            self.refusal = Refusal(error.reason, error.just_now)
            self.refusal.place = error.place
        else:  # The plain call may well raise it too.
            self.doubted = True
            self.refusal = Refusal(f"recording it raised {type(error).__name__}: {error}")
        files = {code.co_filename for code in self.twins.user_code}
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
            if not self.refusal.place and frame.f_code.co_filename in files:
                self.refusal.place = (frame.f_code.co_filename, line)

    def barely_read_inputs(self) -> set[int]:
        """Such as a whole data set from which the step picks one batch."""
        read = {entry.recorded.buffer: 0 for entry in self.twins.inputs}
        for step in self.program:
            for position, view in enumerate(step.inputs):
                if view.buffer in read:
                    picks = position == 0 and step.name in ("take", "__getitem__")
                    read[view.buffer] += step.out.size if picks and step.out else view.size
        return {
            id(entry.real)
            for entry in self.twins.inputs
            if entry.real.size > max(_LARGE_INPUT, 4 * read[entry.recorded.buffer])
        }


def trace(
    function: Any,
    args: Any,
    kwargs: Any,
    fuses: bool,
    pinned: set[int],
    budget: Budget | None = None,
) -> Trace:
    attempt = Trace(fuses, pinned)
    attempt.budget = budget
    attempt.run(function, args, kwargs)
    return attempt
