"""Every check for a program that runs but does not learn. None of them changes a result."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..engine.graph import Node
from ..engine.op import Value
from ..ops import activations, elementwise, indexing, reductions, selection, shapes
from ..tracing import active, all_true
from ..walks.history import history
from ..walks.variants import array_of
from .nan import check_loss_is_finite
from .overwrites import owner
from .warning import warn

if TYPE_CHECKING:
    from ..engine.tensor import Tensor

T = TypeVar("T")


# ---- While building the graph


def graph_was_cut() -> None:
    warn(
        "cut graph",
        "A new tensor made from a list of tracked tensors is cut off from their graph, so no "
        "gradient reaches them. Use tg.stack([a, b]), or detach() them if that is meant.",
    )


def grad_of_non_leaf() -> None:
    warn(
        "non-leaf grad",
        "This tensor is the result of an op, not a leaf, so its .grad stays None and nothing "
        "trains. Update in place under no_grad (w -= lr * w.grad, not w = w - lr * w.grad), or "
        "call retain_grad() before backward() to see this gradient.",
    )


def check_logits(node: Node | None, class_axis: int) -> None:
    if node and node.op is activations.softmax and node.options["axis"] == (class_axis,):
        warn(
            "softmax twice",
            "The input of cross_entropy is already a softmax, and cross_entropy applies another, "
            "which flattens the gradients. Remove the model's last softmax and pass raw logits.",
        )


def check_saturation(p: Value, target: Value) -> None:
    """For a probability that `sigmoid` did not make, whose logit is therefore unknown."""
    if not all_true((p * (1 - p) != 0) | (abs(p - target) <= 0.5)):
        warn(
            "rounded probability",
            "A prediction has been rounded to exactly 0 or 1 and is wrong, so it may get no "
            "gradient. Make it with sigmoid(), or pass the logits to BCEWithLogitsLoss.",
        )


# ---- During backward()


class _Latest(threading.local):
    def __init__(self) -> None:
        # The age of the last backward()'s loss, and the leaves that it reached.
        self.backward: tuple[int, Iterable[Node]] = (0, ())
        self.differences: weakref.WeakKeyDictionary[Node, None] | None = None


latest = _Latest()


def before_backward(loss: Tensor) -> bool:
    """Check the loss while the graph's values are there. Returns whether it is finite."""
    if latest.differences:
        _check_differences(loss.graph_node())
    return check_loss_is_finite(loss)


def after_backward(loss: Tensor, grads: dict[Node, Value]) -> None:
    """Remember what this pass reached, for the checks of optimizers and modules."""
    if not active.recorder:
        latest.backward = (loss.graph_node().created, list(grads))


_REDUCTIONS = (reductions.total, reductions.mean, reductions.length)


def note_difference(difference: T, a: Any, b: Any) -> T:
    """Remember an (N, 1) minus an (N,), in case it is reduced to a loss."""
    node = difference.node  # type: ignore[attr-defined]
    if node and len(node.shape) == 2 and node.shape[0] == node.shape[1] > 1:
        sides = {getattr(side, "shape", ()): side for side in (a, b)}
        n = node.shape[0]
        if set(sides) == {(n, 1), (n,)} and not _asks_for_pairs(sides[n, 1], sides[n,]):
            latest.differences = latest.differences or weakref.WeakKeyDictionary()
            latest.differences[node] = None
    return difference


def _asks_for_pairs(column: Any, row: Any) -> bool:
    """Whether the column was made from a vector on purpose, as in x[:, None] - x."""
    values, others = array_of(column), array_of(row)
    if not isinstance(values, np.ndarray) or not isinstance(others, np.ndarray):
        return False
    node = getattr(column, "grad_fn", None)
    was_a_vector = node and node.op in (indexing.index, shapes.reshape) and node.inputs[0].ndim == 1
    # Only indexing with None leaves a stride of 0.
    return was_a_vector or owner(values) is owner(others) or (not node and not values.strides[1])


def _check_differences(root: Node) -> None:
    reached: dict[Node, int] = {}
    for node in history([root]):
        sources = [reached[x] for x in node.inputs if isinstance(x, Node) and x in reached]
        if node in (latest.differences or ()):
            reached[node] = node.shape[0]
        elif node.op and sources:
            by_element = isinstance(node.op.forward, np.ufunc) or node.op in _BY_ELEMENT
            if by_element or node.op in _REDUCTIONS:
                reached[node] = sources[0]
    if n := reached.get(root):
        warn(
            "(N, 1) meets (N,)",
            f"The loss subtracts shapes ({n}, 1) and ({n},), which broadcast to ({n}, {n}): every "
            "prediction is compared with every target, and the model learns only their mean. Use "
            "target.reshape(-1, 1).",
        )


_BY_ELEMENT = (elementwise.power, elementwise.cast, selection.where, selection.masked)


def check_accumulation(grad: Any) -> None:
    """Called before backward() adds to a gradient that exists.

    `used_by` is (the optimizer that used this gradient, whether it has been added to since).
    There are many ways to clear a gradient, so look at its values.
    """
    if grad.used_by is not None:
        grad.used_by = None if all_true(grad.array == 0) else (grad.used_by[0], True)
