"""The mistakes that show when an optimizer steps."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from ..checks.mistakes import latest
from ..checks.warning import warn
from ..nn.mistakes import check_hidden_layers
from ..tracing import all_true, plain_only

if TYPE_CHECKING:
    from ..engine.tensor import Tensor
    from .bookkeeping import Bookkeeping

_optimizers: weakref.WeakSet[Bookkeeping] = weakref.WeakSet()


def note_optimizer(optimizer: Bookkeeping) -> None:
    """Remember an optimizer, as a layer that one model hides may be trained by another's."""
    _optimizers.add(optimizer)


def check_step(optimizer: Bookkeeping, grads: list[Tensor]) -> None:
    """Called with the gradients that the optimizer is about to use."""
    if not grads:
        return _check_idle_step(optimizer)
    stepped = optimizer.used_by
    for grad in grads:
        if grad.used_by and grad.used_by == (stepped[0], True) and not all_true(grad.array == 0):
            warn(
                "forgotten zero_grad",
                "This step uses gradients that the last step has used already, with new ones "
                "added on top. Call optimizer.zero_grad() before each loss.backward().",
            )
        grad.used_by = stepped
    if not optimizer._has_stepped:
        plain_only("the optimizer's state is not set up yet", True)
        optimizer._has_stepped = True
        check_hidden_layers(p for x in list(_optimizers) for p in _parameters_of(x))


def _parameters_of(optimizer: Bookkeeping) -> list[Tensor]:
    return [param for group in optimizer.param_groups for param in group["params"]]


def _check_idle_step(optimizer: Bookkeeping) -> None:
    trainable = [param for param in _parameters_of(optimizer) if param.is_tracked]
    last_use = max([latest.backward[0], *(param.node.created for param in trainable if param.node)])
    plots_a_schedule = "initial_lr" in optimizer.param_groups[0] and last_use < optimizer._made_at
    if trainable and not plots_a_schedule:
        warn(
            "nothing trains",
            "step() found no gradient on any parameter, so nothing trains. Call zero_grad(), "
            "loss.backward() and step() in that order, and give the optimizer the parameters of "
            "the model that made the loss.",
        )
