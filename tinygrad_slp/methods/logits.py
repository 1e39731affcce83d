"""A sigmoid's output remembers its input.

σ(20) rounds to exactly 1 in float32, and then log(1 − p) is lost. Binary cross-entropy gets the
true loss and gradient from the logit instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..checks.overwrites import as_it_was, tick, write_log, written_since
from ..engine.grad_mode import mode
from ..engine.op import Array, Op
from .group import is_tensor

if TYPE_CHECKING:
    from ..engine.tensor import Tensor


class Logits:
    """A copy of z, with its place in the graph. At time `made_at`, `probabilities` held σ(z)."""

    __slots__ = ("log_ticket", "made_at", "node", "probabilities", "values")

    def __init__(self, z: Tensor, probabilities: Array, made_at: int) -> None:
        self.values = z.array.copy()
        self.node = z.node if z.is_tracked and mode.enabled else None
        self.probabilities = probabilities
        self.made_at = made_at
        self.log_ticket = write_log.moment_ticket


def remember_logits(p: Tensor, z: Tensor) -> None:
    """Note on `p` that it is σ(z)."""
    p.logits = Logits(z, p.array, tick())


def logits_of(p: Tensor) -> Tensor | None:
    """The z for which p = σ(z), if a sigmoid made `p` and its values have not changed since."""
    logits, array = p.logits, p.array
    if not logits or logits.probabilities is not array or written_since(array, logits.made_at):
        return None
    before = as_it_was(array, logits.made_at)
    if before is not array and not np.array_equal(before, array, equal_nan=True):
        return None
    node = logits.node if p.is_tracked and p.node and p.node.op else None
    return p.holding(logits.values, node, node is not None)


def pass_logits_on(result: Tensor, source: Tensor) -> None:
    """For a result with the same values in the same places, such as a cast."""
    if source.logits and result.dtype.kind == "f" and (z := logits_of(source)) is not None:
        z = z if result.is_tracked else z.detach()  # Or a detached tensor would keep the graph.
        result.logits = Logits(z, result.array, source.logits.made_at)


def carry_logits(result: Tensor, op: Op, operands: Sequence[Any], options: dict[str, Any]) -> None:
    """Rearrange the logits just as the probabilities were."""
    parts = [logits_of(x) if is_tensor(x) else None for x in operands]
    if all(z is not None for z in parts):
        result.logits = Logits(op(*parts, **options), result.array, operands[0].logits.made_at)
