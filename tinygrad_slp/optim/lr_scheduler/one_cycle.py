"""The one-cycle schedule."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from ..groups import Group
from ..optimizer import Optimizer
from .scheduler import LRScheduler, for_each_group


def _total_steps(total_steps: int | None, epochs: int | None, steps_per_epoch: int | None) -> int:
    factors: list[Any] = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
    counts = [int(x) for x in factors if isinstance(x, numbers.Integral) and int(x) > 0]
    if len(counts) != len(factors):
        raise ValueError(
            "OneCycleLR needs total_steps, or else epochs and steps_per_epoch, as whole numbers "
            f"of 1 or more. It got {total_steps=}, {epochs=} and {steps_per_epoch=}."
        )
    return math.prod(counts)


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr` and lowers it to almost 0, while momentum does the opposite.

    Step it after every batch. The rise takes the share `pct_start` of the steps, and begins at
    `max_lr / div_factor`. The last rate is that over `final_div_factor`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        peaks = for_each_group("max_lr", max_lr, optimizer)
        lows = for_each_group("base_momentum", base_momentum, optimizer)
        highs = for_each_group("max_momentum", max_momentum, optimizer)
        self.total_steps = _total_steps(total_steps, epochs, steps_per_epoch)
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start is a share of the steps, from 0 to 1, not {pct_start}.")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy is 'cos' or 'linear', not {anneal_strategy!r}.")
        if not (min(peaks) >= 0 and div_factor > 0 and final_div_factor > 0):
            raise ValueError("max_lr must be 0 or more, and the two div_factors above 0.")
        if cycle_momentum and not optimizer.defaults.keys() & {"momentum", "betas"}:
            raise ValueError(
                f"{type(optimizer).__name__} has no momentum. Set cycle_momentum=False."
            )
        if last_epoch != -1 and not all("max_lr" in group for group in optimizer.param_groups):
            raise ValueError("To resume at last_epoch, load the optimizer's state dict first.")
        self.pct_start, self.anneal_strategy = pct_start, anneal_strategy
        self.cycle_momentum, self.three_phase = cycle_momentum, three_phase
        if last_epoch == -1:
            for group, peak, low, high in zip(optimizer.param_groups, peaks, lows, highs):
                first = peak / div_factor
                group.update(initial_lr=first, max_lr=peak, min_lr=first / final_div_factor)
                if cycle_momentum:
                    group.update(base_momentum=low, max_momentum=high)
        super().__init__(optimizer, last_epoch)

    def _corners(self) -> list[tuple[float, str, str]]:
        """Where the phases meet: the step, and the group's keys for the rate and momentum there."""
        top = self.pct_start * self.total_steps - 1
        corners = [(0.0, "initial_lr", "max_momentum"), (top, "max_lr", "base_momentum")]
        if self.three_phase:
            corners.append((2 * top, "initial_lr", "max_momentum"))
        return [*corners, (self.total_steps - 1, "min_lr", "max_momentum")]

    def get_lr(self) -> list[float]:
        """The rate of each group at step number `last_epoch`. It also sets their momentum."""
        step, corners = self.last_epoch, self._corners()
        if step > self.total_steps:
            raise ValueError(
                f"OneCycleLR was made for {self.total_steps} steps, and this is step {step}. "
                "Give it the number of batches in the whole run."
            )
        while len(corners) > 2 and step > corners[1][0]:
            del corners[0]
        (start, lr_from, momentum_from), (stop, lr_to, momentum_to) = corners[:2]
        share = (step - start) / (stop - start) if stop != start else 1
        if self.anneal_strategy == "cos":
            share = (1 - math.cos(math.pi * share)) / 2

        def between(group: Group, first: str, last: str) -> float:
            return float((1 - share) * group[first] + share * group[last])

        # The step after the last batch carries a straight line on, which may take it out of range.
        groups = self.optimizer.param_groups
        for group in groups if self.cycle_momentum else ():
            momentum = between(group, momentum_from, momentum_to)
            if not 0 <= momentum < 1:
                momentum = group[momentum_to]
            if "betas" in self.optimizer.defaults:
                group["betas"] = (momentum, group["betas"][1])
            else:
                group["momentum"] = momentum
        return [max(between(group, lr_from, lr_to), 0.0) for group in groups]
