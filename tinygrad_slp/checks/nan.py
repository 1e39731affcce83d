"""Noticing a NaN or an infinity in a backward pass, and saying where it came from."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..engine.graph import Node
from ..engine.op import Array, Value
from ..ops import fast
from ..quiet import quietly
from ..tracing import all_finite, plain_only
from ..walks.history import history, values_of
from ..walks.variants import array_of
from .warning import warn

if TYPE_CHECKING:
    from ..engine.tensor import Tensor


def check_loss_is_finite(loss: Tensor) -> bool:
    """Warn unless it is, and return whether it is."""
    array = loss.array
    is_number = type(array) is np.ndarray and not array.ndim
    if math.isfinite(array) if is_number else quietly().run(all_finite, [array]):
        return True
    plain_only("its loss is NaN or infinite", True)
    warn("NaN or infinity", lambda: _trace_loss(loss.graph_node(), array))
    return False


def warn_of_nan_gradients(grads: dict[Node, Value], nan_sources: dict[Node, Node]) -> None:
    """Warn if a leaf's gradient is not finite, and name the op whose derivative made it so."""
    if fast.all_finite(grads.values()):
        return
    plain_only("a gradient is NaN or infinite", True)
    leaves = {node: grad for node, grad in grads.items() if not node.op and _flaw(grad)}
    if leaves:
        warn("NaN or infinity", lambda: _trace_gradient(leaves, nan_sources))


def _flaw(value: Value) -> str | None:
    if value is None or np.isfinite(array_of(value)).all():
        return None
    return "NaN" if np.isnan(array_of(value)).any() else "infinity"


def _describe(node: Node) -> str:
    kind = f"the op {node.op.name}" if node.op else "an input"
    return f"{kind} ({f'{node.name!r}, ' if node.name else ''}shape {node.shape})"


def _trace_loss(root: Node, loss: Array) -> str:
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


def _trace_gradient(leaves: dict[Node, Value], nan_sources: dict[Node, Node]) -> str:
    leaf = node = next(iter(leaves))
    while node in nan_sources:
        node = nan_sources[node]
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
        f"{story}. The slope there is infinite or undefined, and the loss uses that element. Keep "
        "the op's input away from that point, with clamp() or a small epsilon."
    )
