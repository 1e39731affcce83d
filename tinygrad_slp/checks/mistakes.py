"""What the library calls to notice a program that runs but does not learn. No result changes."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..engine.graph import Node, toposort
from ..engine.op import Array, Value
from ..ops.indexing import index
from ..tracing import active, all_true, example_of
from .lost_slopes import conversions
from .nan import check_loss_is_finite
from .patterns import PATTERNS_AT, Pattern, is_flat, maker_of
from .schedule import Schedule
from .warning import warn

if TYPE_CHECKING:
    from ..engine.tensor import Tensor

_MOST_NODES = 2000  # A larger graph is not examined.


class _Latest(threading.local):
    def __init__(self) -> None:
        # The age of the last backward()'s loss, and the leaves that it reached.
        self.backward: tuple[int, Sequence[Node]] = (0, ())


latest = _Latest()
_schedule = Schedule()

# While the graph's values are still there, a NaN can be traced. Returns whether the loss is finite.
before_backward = check_loss_is_finite


def after_backward(loss: Tensor, grads: dict[Node, Value]) -> None:
    """Examine the graph if it looks new, and remember what this pass reached."""
    root = loss.node
    assert root
    if active.recorder:
        _examine(root)
        return
    # A pass's look: how much has run since the last one, its last op and its first weight.
    leaves = list(grads)
    first_weight = leaves[-1].created if leaves else 0
    look = (root.created - latest.backward[0], root.op and root.op.name, first_weight)
    latest.backward = (root.created, leaves)
    if _schedule.is_due(look):
        _examine(root)
    if conversions:
        conversions.clear()


def _examine(root: Node) -> None:
    order = toposort([root]) if root.shape.count(1) == root.ndim else []
    if 0 < len(order) <= _MOST_NODES:
        try:
            _match(PATTERNS_AT["backward", None], "backward", order)
        except BaseException:  # The warning was made an error, so the next attempt must raise too.
            _schedule.restart()
            raise


def check_loss_input(loss_name: str, scores: Tensor) -> None:
    """Called by a loss function with the model's output."""
    if node := scores.node:
        maker = maker_of(node)
        if patterns := PATTERNS_AT.get((loss_name, maker.op)):
            _match(patterns, loss_name, [node, maker])


def _match(patterns: list[Pattern], where: str, nodes: list[Node]) -> None:
    for pattern in patterns:
        if culprit := pattern.find(nodes):
            fields = {"node": culprit, "where": where, "fix": pattern.fix(culprit)}
            warn(pattern.name, pattern.message.format(**fields))


def check_targets(targets: Array) -> None:
    """Called with the targets of `binary_cross_entropy_with_logits`."""
    if not (_schedule.is_data_due() or active.recorder):
        return
    values = example_of(targets)
    if np.count_nonzero((values < 0) | (values > 1)):
        if active.recorder:  # The plain call that follows must look too.
            _schedule.restart()
        warn(
            "targets out of range",
            f"The targets of binary_cross_entropy_with_logits go from {np.nanmin(values):g} to "
            f"{np.nanmax(values):g}, so the loss can fall for ever without the model improving. "
            "Use 0 and 1 as labels: for labels of -1 and 1, pass (y + 1) / 2.",
        )


def check_saturation(prediction: Tensor, target: Array) -> None:
    """For a probability that `sigmoid` did not make, whose logit is therefore unknown."""
    if prediction.node and is_flat(maker_of(prediction.node)):
        return  # backward() names the cause.
    p = prediction.array
    if not all_true((p * (1 - p) != 0) | (abs(p - target) <= 0.5)):
        warn(
            "rounded probability",
            "A prediction has been rounded to exactly 0 or 1 and is wrong, so it may get no "
            "gradient. Make it with sigmoid(), or pass the logits to BCEWithLogitsLoss.",
        )


def check_cut(cells: Iterable[object]) -> None:
    """Called with the items of a list that holds tracked tensors, before it is copied."""
    tracked: list[Tensor] = [x for x in cells if getattr(x, "is_tracked", False)]  # type: ignore[misc]
    reached = set(latest.backward[1])
    if not tracked or not all(_is_done_with(x.graph_node(), reached) for x in tracked):
        warn(
            "cut graph",
            "A new tensor made from a list of tracked tensors is cut off from their graph, so no "
            "gradient reaches them. Use tg.stack([a, b]), or detach() them if that is meant.",
        )


def _is_done_with(node: Node, reached: set[Node]) -> bool:
    """Whether backward() has been here already, so that a copy is for an update or a log."""
    while node.op is index and node.saved:
        node = node.inputs[0]
    if node.op:
        return node.saved is None
    tensor = node.tensor_ref() if node.tensor_ref else None
    return node in reached or (tensor is not None and tensor.stored_grad is not None)


def grad_of_non_leaf() -> None:
    """Called when `.grad` is read where it will never be filled."""
    warn(
        "non-leaf grad",
        "This tensor is the result of an op, not a leaf, so its .grad stays None and nothing "
        "trains. Update in place under no_grad (w -= lr * w.grad, not w = w - lr * w.grad), or "
        "call retain_grad() before backward() to see this gradient.",
    )
