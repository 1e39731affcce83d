"""Schedules that change an optimizer's learning rate with each call of `step()`."""

import math
from collections.abc import Iterable
from typing import Any

from ..compat.unsupported import pytorch_methods, unknown_names_of
from ..tracing import call_last
from .optimizer import Optimizer

__getattr__ = unknown_names_of(__name__)


@pytorch_methods
class LRScheduler:
    """Each rate follows from the one before, so schedules chain and respect changes by hand."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"A scheduler takes an optimizer, not a {type(optimizer).__name__}.")
        self.optimizer, self.last_epoch = optimizer, last_epoch
        self.base_lrs: list[Any] = [
            g.setdefault("initial_lr", g["lr"]) for g in optimizer.param_groups
        ]
        self._step_count = 0
        self._advance()

    def get_lr(self) -> list[float]:
        """The rates for `last_epoch`."""
        rates = [group["lr"] for group in self.optimizer.param_groups]
        if self._step_count == 1:
            return rates
        return [self._next(lr, base) for lr, base in zip(rates, self.base_lrs + rates)]

    def _next(self, lr: float, base: float) -> float:
        raise NotImplementedError(f"{type(self).__name__} has no get_lr method. Write one.")

    def step(self) -> None:
        call_last(self, "_advance")

    def _advance(self) -> None:
        self.last_epoch += 1
        self._step_count += 1
        self._last_lr = self.get_lr()
        for group, lr in zip(self.optimizer.param_groups, self._last_lr):
            group["lr"] = lr

    def get_last_lr(self) -> list[float]:
        return list(self._last_lr)

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if missing := sorted(self.state_dict().keys() - state_dict.keys()):
            raise ValueError(f"The state dict lacks {missing}. Use one from the same scheduler.")
        vars(self).update(state_dict)


def _positive(name: str, value: int) -> int:
    if not value > 0:
        raise ValueError(f"{name} must be 1 or more, not {value}.")
    return value


@pytorch_methods
class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = _positive("step_size", step_size), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        factor = self.gamma if self.last_epoch and not self.last_epoch % self.step_size else 1
        return [group["lr"] * factor for group in self.optimizer.param_groups]


@pytorch_methods
class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = list(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        factor = self.gamma ** self.milestones.count(self.last_epoch)
        return [group["lr"] * factor for group in self.optimizer.param_groups]


@pytorch_methods
class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _next(self, lr: float, base: float) -> float:
        return lr * self.gamma


@pytorch_methods
class CosineAnnealingLR(LRScheduler):
    """Follows half a cosine down to `eta_min` in `T_max` steps, and then back up."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = _positive("T_max", T_max), eta_min
        super().__init__(optimizer, last_epoch)

    def _next(self, lr: float, base: float) -> float:
        def height(epoch: int) -> float:
            return (1 + math.cos(math.pi * epoch / self.T_max)) / 2

        now, before = height(self.last_epoch), height(self.last_epoch - 1)
        if (self.last_epoch - 1 - self.T_max) % (2 * self.T_max) == 0:  # Leaving the bottom.
            return lr + (base - self.eta_min) * now
        return self.eta_min + (lr - self.eta_min) * now / before


@pytorch_methods
class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a score has not improved for `patience` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        *,
        min_lr: float = 0,
    ) -> None:
        if mode not in ("min", "max") or not 0 <= factor < 1:
            raise ValueError("ReduceLROnPlateau needs mode 'min' or 'max', and a factor below 1.")
        self.mode, self.factor, self.patience = mode, factor, patience
        self.threshold, self.min_lr = threshold, min_lr
        self.best, self.num_bad_epochs = math.inf if mode == "min" else -math.inf, 0
        super().__init__(optimizer)

    def step(self, metrics: Any) -> None:  # type: ignore[override]
        score, sign = float(metrics), 1 if self.mode == "min" else -1
        if sign * score < sign * self.best * (1 - sign * self.threshold):
            self.best, self.num_bad_epochs = score, 0
        else:
            self.num_bad_epochs += 1
        self._advance()
        if self.num_bad_epochs > self.patience:
            self.num_bad_epochs = 0

    def _next(self, lr: float, base: float) -> float:
        lower = max(lr * self.factor, self.min_lr)
        return lower if self.num_bad_epochs > self.patience and lr - lower > 1e-8 else lr
