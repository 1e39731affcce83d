"""Every check for a program that runs but does not learn. None of them changes a result."""

import math
import threading
import weakref
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from ..engine.graph import Gradients, Node, history
from ..engine.op import Value
from ..ops import activations, elementwise, indexing, reductions, selection, shapes
from ..tracing import active, all_finite, all_true, plain_only
from ..walks.values import values_of
from .overwrites import owner
from .trail import NoTrail, Trail
from .warning import warn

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
    if not all_true((p * (1 - p) != 0) | (abs(p - target) <= 0.5)):
        warn(
            "saturated BCE",
            "A prediction is exactly 0 or 1 and wrong, so its sigmoid passes no gradient and it "
            "cannot improve. Remove the last sigmoid and use BCEWithLogitsLoss.",
        )


# ---- During backward()


class _Latest(threading.local):
    def __init__(self) -> None:
        # The age of the last backward()'s loss, and the leaves that it reached.
        self.backward: tuple[int, Iterable[Node]] = (0, ())
        self.differences: weakref.WeakKeyDictionary[Node, None] | None = None


latest = _Latest()


def before_backward(root: Node, loss: Value) -> Trail:
    """Check the loss while the graph's values are there. Returns the trail for the walk to fill."""
    if latest.differences:
        _check_differences(root)
    is_number = type(loss) is np.ndarray and not loss.ndim
    if not (math.isfinite(loss) if is_number else all_finite([loss])):
        plain_only("its loss is NaN or infinite", True)
        warn("NaN or infinity", lambda: _trace_loss(root, loss))
        return NoTrail()
    return NoTrail() if active.recorder else Trail()


def after_backward(root: Node, grads: Gradients, trail: Trail, are_tensors: bool) -> None:
    if type(trail) is Trail:
        latest.backward = (root.created, list(grads))
    elif not active.recorder:
        return  # The loss has been reported already.
    if not all_finite(map(_array, grads.values()) if are_tensors else grads.values()):
        plain_only("a gradient is NaN or infinite", True)
        leaves = {node: grad for node, grad in grads.items() if not node.op and _flaw(grad)}
        if leaves:
            warn("NaN or infinity", lambda: _trace_gradient(leaves, trail))


def _array(value: Value) -> Value:
    return getattr(value, "array", value)


def _flaw(value: Value) -> str | None:
    if value is None or np.isfinite(_array(value)).all():
        return None
    return "NaN" if np.isnan(_array(value)).any() else "infinity"


def _describe(node: Node) -> str:
    kind = f"the op {node.op.name}" if node.op else "an input"
    return f"{kind} ({f'{node.name!r}, ' if node.name else ''}shape {node.shape})"


def _trace_loss(root: Node, loss: Value) -> str:
    values = values_of(history([root])) | {root: loss}
    node, story = root, f"The loss holds {_flaw(loss)}."
    while True:
        flaws = {_flaw(values.get(x)): x for x in node.inputs if isinstance(x, Node)}
        source = flaws.get("NaN") or flaws.get("infinity")
        if source is None:
            break
        if _flaw(values[node]) != _flaw(values[source]):
            story += f" It came out of {_describe(node)}, which was given {_flaw(values[source])}."
        node = source
    if node.op is None:
        return (
            f"{story} The {_flaw(values[node])} was already in {_describe(node)}. Fill or drop "
            "such values in the data; if it is a parameter, lower the learning rate."
        )
    return (
        f"{story} The {_flaw(values[node])} was made by {_describe(node)}. Keep its input in "
        "range, with clamp() or a small epsilon; if values have exploded, scale the data or lower "
        "the learning rate."
    )


def _trace_gradient(leaves: dict[Node, Value], trail: Trail) -> str:
    trail.thin()
    spoiled_by = trail.spoiled_by or {}
    leaf = node = next(iter(leaves))
    while node in spoiled_by:
        node = spoiled_by[node]
    story = (
        f"The loss is finite, but the gradient of {_describe(leaf)} holds {_flaw(leaves[leaf])}."
    )
    if node is leaf:
        return f"{story} It overflowed as it was added up, or was passed in. Scale the loss down."
    story += f" It was made by the derivative of {_describe(node)}"
    for source in node.inputs:
        if isinstance(source, Node) and source.tensor_ref and _flaw(source.tensor_ref()):
            story += f", from the {_flaw(source.tensor_ref())} in {_describe(source)}"
    return (
        f"{story}. Masking an op's result does not help, as 0 * inf is NaN. Mask the input: "
        "where(x > 0, x, 1).sqrt(), or add a small epsilon to it."
    )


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
    values, others = _array(column), _array(row)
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
