"""Every check for a program that runs but does not learn. None of them changes a result."""

import math
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from ..ops import activations, elementwise, indexing, reductions, selection, shapes
from ..ops.op import Value
from ..ops.recordable import all_finite, holds, listener, plain_only
from .graph import Gradients, Node, history
from .trail import NoTrail, Trail
from .values import values_of
from .writes import BY_OPTIMIZER, owner, written_since

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

T = TypeVar("T")


class TrainingWarning(UserWarning):
    """The program runs, but almost surely does not do what was meant."""


def in_library(filename: str) -> bool:
    return filename.startswith(_PACKAGE)


def users_frame() -> tuple[FrameType, int]:
    """The nearest frame outside this library, and its `stacklevel` for the caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and in_library(frame.f_code.co_filename):
        frame, level = frame.f_back, level + 1
    return frame, level


_given: set[tuple[str, int, str]] = set()
_given_under: object = None


def _warn(kind: str, message: str | Callable[[], str]) -> None:
    """Once for each line of the user's, and afresh inside `warnings.catch_warnings()`."""
    global _given_under
    if _given_under is not warnings.filters:
        _given.clear()
        _given_under = warnings.filters
    frame, level = users_frame()
    key = (frame.f_code.co_filename, frame.f_lineno, kind)
    if key not in _given:
        plain_only(f"it gives a TrainingWarning ({kind})", True)
        warnings.warn(message() if callable(message) else message, TrainingWarning, level)
        _given.add(key)


# ---- While building the graph


def graph_was_cut() -> None:
    _warn(
        "cut graph",
        "A new tensor made from a list of tracked tensors is cut off from their graph, so no "
        "gradient reaches them. Use tg.stack([a, b]), or detach() them if that is meant.",
    )


def grad_of_non_leaf() -> None:
    _warn(
        "non-leaf grad",
        "This tensor is the result of an op, not a leaf, so its .grad stays None and nothing "
        "trains. Update in place under no_grad (w -= lr * w.grad, not w = w - lr * w.grad), or "
        "call retain_grad() before backward() to see this gradient.",
    )


def check_logits(node: Node | None, class_axis: int) -> None:
    if node and node.op is activations.softmax and node.options["axis"] == (class_axis,):
        _warn(
            "softmax twice",
            "The input of cross_entropy is already a softmax, and cross_entropy applies another, "
            "which flattens the gradients. Remove the model's last softmax and pass raw logits.",
        )


def check_saturation(p: Value, target: Value) -> None:
    if not holds((p * (1 - p) != 0) | (abs(p - target) <= 0.5)):
        _warn(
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


_latest = _Latest()


def before_backward(root: Node, loss: Value) -> Trail:
    """Check the loss while the graph's values are there. Returns the trail for the walk to fill."""
    if _latest.differences:
        _check_differences(root)
    is_number = type(loss) is np.ndarray and not loss.ndim
    if not (math.isfinite(loss) if is_number else all_finite([loss])):
        plain_only("its loss is NaN or infinite", True)
        _warn("NaN or infinity", lambda: _trace_loss(root, loss))
        return NoTrail()
    return NoTrail() if listener.recorder else Trail()


def after_backward(root: Node, grads: Gradients, trail: Trail, are_tensors: bool) -> None:
    if type(trail) is Trail:
        _latest.backward = (root.order, list(grads))
    elif not listener.recorder:
        return  # The loss has been reported already.
    if not all_finite(map(_array, grads.values()) if are_tensors else grads.values()):
        plain_only("a gradient is NaN or infinite", True)
        leaves = {node: grad for node, grad in grads.items() if not node.op and _flaw(grad)}
        if leaves:
            _warn("NaN or infinity", lambda: _trace_gradient(leaves, trail))


def _array(value: Value) -> Value:
    return getattr(value, "_array", value)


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
        if isinstance(source, Node) and source.holder and _flaw(source.holder()):
            story += f", from the {_flaw(source.holder())} in {_describe(source)}"
    return (
        f"{story}. Masking an op's result does not help, as 0 * inf is NaN. Mask the input: "
        "where(x > 0, x, 1).sqrt(), or add a small epsilon to it."
    )


_REDUCTIONS = (reductions.total, reductions.mean, reductions.length)


def note_difference(difference: T, a: Any, b: Any) -> T:
    """Remember an (N, 1) minus an (N,), in case it is reduced to a loss."""
    node = difference._node  # type: ignore[attr-defined]
    if node and len(node.shape) == 2 and node.shape[0] == node.shape[1] > 1:
        sides = {getattr(side, "shape", ()): side for side in (a, b)}
        n = node.shape[0]
        if set(sides) == {(n, 1), (n,)} and not _asks_for_pairs(sides[n, 1], sides[n,]):
            _latest.differences = _latest.differences or weakref.WeakKeyDictionary()
            _latest.differences[node] = None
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
        if node in (_latest.differences or ()):
            reached[node] = node.shape[0]
        elif node.op and sources:
            by_element = isinstance(node.op.forward, np.ufunc) or node.op in _BY_ELEMENT
            if by_element or node.op in _REDUCTIONS:
                reached[node] = sources[0]
    if n := reached.get(root):
        _warn(
            "(N, 1) meets (N,)",
            f"The loss subtracts shapes ({n}, 1) and ({n},), which broadcast to ({n}, {n}): every "
            "prediction is compared with every target, and the model learns only their mean. Use "
            "target.reshape(-1, 1).",
        )


_BY_ELEMENT = (elementwise.power, elementwise.cast, selection.where, selection.masked)


def check_accumulation(grad: Any) -> None:
    """Called before backward() adds to a gradient that exists.

    `_stepped` is (the optimizer that used this gradient, whether it has been added to since).
    There are many ways to clear a gradient, so look at its values.
    """
    if grad._stepped is not None:
        grad._stepped = None if holds(grad._array == 0) else (grad._stepped[0], True)


# ---- In the optimizer and the model

_optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
_with_containers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def note_optimizer(optimizer: Any) -> None:
    _optimizers.add(optimizer)


def note_container(module: Any) -> None:
    """The module holds a plain list or dict, which may come to hold layers."""
    _with_containers[id(module)] = module


def check_step(optimizer: Any, grads: list[Any]) -> None:
    """Called with the gradients that the optimizer is about to use."""
    if not grads:
        return _check_idle_step(optimizer)
    stepped = optimizer._stepped
    for grad in grads:
        if grad._stepped and grad._stepped == (stepped[0], True) and not holds(grad._array == 0):
            _warn(
                "forgotten zero_grad",
                "This step uses gradients that the last step has used already, with new ones "
                "added on top. Call optimizer.zero_grad() before each loss.backward().",
            )
        grad._stepped = stepped
    if not optimizer._has_stepped:
        plain_only("the optimizer's state is not set up yet", True)
        optimizer._has_stepped = True
        _check_hidden_layers()


def _parameters_of(optimizer: Any) -> list[Any]:
    return [param for group in optimizer.param_groups for param in group["params"]]


def _check_idle_step(optimizer: Any) -> None:
    trainable = [param for param in _parameters_of(optimizer) if param._requires_grad]
    last_use = max(
        [_latest.backward[0], *(param._node.order for param in trainable if param._node)]
    )
    plots_a_schedule = "initial_lr" in optimizer.param_groups[0] and last_use < optimizer._made_at
    if trainable and not plots_a_schedule:
        _warn(
            "nothing trains",
            "step() found no gradient on any parameter, so nothing trains. Call zero_grad(), "
            "loss.backward() and step() in that order, and give the optimizer the parameters of "
            "the model that made the loss.",
        )


def _check_hidden_layers() -> None:
    if not _with_containers:
        return
    with_gradient = set(_latest.backward[1])
    for module in list(_with_containers.values()):
        for name, held in list(vars(module).items()):
            if name.startswith("_") and name[1:] in ("modules", "parameters", "buffers"):
                continue
            hidden = [param for param in _held_parameters(held) if param._node in with_gradient]
            if hidden:
                known = set(module.parameters()).union(*map(_parameters_of, list(_optimizers)))
                if not known.issuperset(hidden):
                    _warn(
                        "unregistered layer",
                        f"The layers in {type(module).__name__}.{name} get gradients but never "
                        f"train: parameters() does not look inside a plain {type(held).__name__}. "
                        "Use nn.ModuleList, or freeze them with requires_grad_(False).",
                    )


def _held_parameters(held: Any, levels: int = 3) -> list[Any]:
    if not levels or not isinstance(held, (list, tuple, dict)):
        return list(held.parameters()) if levels < 3 and hasattr(held, "_parameters") else []
    items = held.values() if isinstance(held, dict) else held
    return [param for item in items for param in _held_parameters(item, levels - 1)]


def check_loaded(value: Any, own: Any) -> None:
    """`value` is about to be copied into the model's tensor `own`."""
    taken_at = getattr(value, "_taken_at", None)
    if not taken_at or owner(value._array) is not owner(own._array):
        return
    # Writing through the state dict, as weight averaging does, is no training; a manual update is.
    cause, (last_loss, reached) = written_since(own._array, taken_at), _latest.backward
    if cause == BY_OPTIMIZER or (cause and last_loss > taken_at and own._node in reached):
        _warn(
            "best model",
            "This state dict shares its memory with the model, which has trained on since, so "
            "loading it restores nothing. Keep copy.deepcopy(model.state_dict()) instead.",
        )
