"""Schedules that are made of a user's function, or of other schedules."""

import bisect
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsFloat

from ..optimizer import Optimizer
from .plateau import ReduceLROnPlateau
from .scheduler import LRScheduler, checked_optimizer, for_each_group

Factor = Callable[[int], SupportsFloat]


class LambdaLR(LRScheduler):
    """Sets the rate to `initial_lr * lr_lambda(step)`."""

    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        self.lr_lambdas: list[Factor] = for_each_group("lr_lambda", lr_lambda, optimizer)
        if not all(map(callable, self.lr_lambdas)):
            raise TypeError(
                "lr_lambda is a function from the step's number to a factor, such as "
                f"lambda step: 0.95**step, not {lr_lambda!r:.60}."
            )
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """The rate of each group at step number `last_epoch`."""
        functions = for_each_group("lr_lambda", self.lr_lambdas, self.optimizer)
        return [base * float(f(self.last_epoch)) for base, f in zip(self.base_lrs, functions)]

    def state_dict(self) -> dict[str, Any]:
        """The progress, and the attributes of a callable object. No code is saved."""
        attributes = [
            None if inspect.isroutine(function) else dict(getattr(function, "__dict__", {}))
            for function in self.lr_lambdas
        ]
        return {**super().state_dict(), "lr_lambdas": attributes}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over saved progress, and keep the functions that this schedule was made with."""
        self._check_fits(state_dict)
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})
        for function, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"]):
            if attributes:
                vars(function).update(attributes)


class SequentialLR(LRScheduler):
    """Runs schedules one after another, starting the next at each milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        self.optimizer = checked_optimizer(optimizer)
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        self._check_arguments()
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self._restart()
        for _ in range(last_epoch + 1):
            self._advance()

    def _check_arguments(self) -> None:
        schedulers, milestones = self._schedulers, self._milestones
        for scheduler in schedulers:
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError("ReduceLROnPlateau needs a score, so step it outside a sequence.")
            if not isinstance(scheduler, LRScheduler):
                raise TypeError(f"SequentialLR takes schedulers, not a {type(scheduler).__name__}.")
            if scheduler.optimizer is not self.optimizer:
                raise ValueError(
                    "Every scheduler of a sequence must have the sequence's optimizer."
                )
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"SequentialLR got {len(schedulers)} schedulers and {len(milestones)} milestones. "
                "It needs one milestone between each scheduler and the next."
            )
        if milestones != sorted(milestones) or any(x < 0 or x % 1 for x in milestones):
            raise ValueError(
                f"milestones count whole steps from the start, in rising order, not {milestones}."
            )

    def _current(self) -> LRScheduler:
        return self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]

    def _restart(self) -> None:
        self.last_epoch = 0
        self._set_rates(self.base_lrs)
        self._current()._restart()
        self._last_lr = self._rates()

    def _advance(self) -> None:
        self.last_epoch += 1
        if self.last_epoch in self._milestones:
            self._current()._take_over()
        else:
            self._current().step()
        self._last_lr = self._rates()

    def get_lr(self) -> list[float]:
        """The rates that the schedule whose turn it is has set."""
        return self.get_last_lr()

    def state_dict(self) -> dict[str, Any]:
        """The progress of the sequence, and of each schedule in it."""
        return {**super().state_dict(), "_schedulers": [x.state_dict() for x in self._schedulers]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over saved settings and progress. If they do not fit, nothing changes."""
        self._check_fits(state_dict)
        vars(self).update(state_dict, _schedulers=self._schedulers)
        for scheduler, saved in zip(self._schedulers, state_dict["_schedulers"]):
            scheduler.load_state_dict(saved)

    def _check_fits(self, state_dict: Mapping[str, Any]) -> None:
        super()._check_fits(state_dict)
        saved = state_dict["_schedulers"]
        if len(saved) != len(self._schedulers):
            raise ValueError(
                f"The state dict has {len(saved)} schedulers, not {len(self._schedulers)}. "
                "Use one from the same sequence."
            )
        for scheduler, part in zip(self._schedulers, saved):
            scheduler._check_fits(part)
