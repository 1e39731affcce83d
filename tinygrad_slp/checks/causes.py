"""Errors whose cause is not the line that raises them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..ops import selection
from ..ops.elementwise import cast

if TYPE_CHECKING:
    from ..engine.tensor import Tensor

_COMPARISONS = (selection.eq, selection.ne, selection.lt, selection.le, selection.gt, selection.ge)


def untracked_loss(loss: Tensor) -> RuntimeError:
    """The error for a backward pass from a tensor that has no graph."""
    op = loss.origin.cut_by if loss.origin else None
    if op is None:
        return RuntimeError(
            "This tensor is not tracked, so it has no gradient. Make its inputs with "
            "requires_grad=True, and compute it without no_grad, detach(), item() or NumPy."
        )
    step = "a cast to integers" if op is cast else op.name
    if op in _COMPARISONS:
        step = "a comparison such as >"
    return RuntimeError(
        f"This tensor is not tracked, because it depends on the weights only through {step}, which "
        "has no gradient. Compute the loss from the model's scores before that step, as "
        "cross_entropy does, and keep that step for the accuracy."
    )
