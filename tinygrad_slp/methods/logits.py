"""A sigmoid's output remembers its input.

σ(20) rounds to exactly 1 in float32, and then log(1 − p) is lost. Binary cross-entropy gets the
true loss and gradient from the logit instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..checks.overwrites import Moment, as_it_was, now, written_since
from ..engine.op import Array, Op
from .group import is_tensor

if TYPE_CHECKING:
    from ..engine.tensor import Tensor


class Logits(NamedTuple):
    """`probabilities` held σ(`z`) at the moment `made_at`."""

    z: Tensor
    probabilities: Array
    made_at: Moment


def remember_logits(p: Tensor, z: Tensor) -> None:
    """Keep a copy of `z`, with its place in the graph, on p = σ(z)."""
    kept = z.holding(z.array.copy(), z.node if p.is_tracked else None, p.is_tracked)
    p.logits = tuple.__new__(Logits, (kept, p.array, now()))  # Quicker than its constructor.


def logits_of(p: Tensor) -> Tensor | None:
    """The z for which p = σ(z), if a sigmoid made `p` and its values have not changed since."""
    if p.logits is None:
        return None
    z, array, made_at = p.logits
    if array is not p.array or written_since(array, made_at):
        return None
    before = as_it_was(array, made_at)
    if before is not array and not np.array_equal(before, array, equal_nan=True):
        return None
    return z if p.is_tracked and p.node and p.node.op else z.detach()


def pass_logits_on(result: Tensor, source: Tensor) -> None:
    """For a result with the same values in the same places, such as a cast."""
    if source.logits and result.dtype.kind == "f" and (z := logits_of(source)) is not None:
        result.logits = Logits(z, result.array, source.logits.made_at)


def carry_logits(result: Tensor, op: Op, operands: Sequence[Any], options: dict[str, Any]) -> None:
    """Rearrange the logits just as the probabilities were."""
    parts = [logits_of(x) if is_tensor(x) else None for x in operands]
    if all(z is not None for z in parts):
        result.logits = Logits(op(*parts, **options), result.array, operands[0].logits.made_at)
