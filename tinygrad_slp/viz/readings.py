"""The values and gradients of a graph, before `backward()` or after it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.grad_mode import enable_grad, no_grad
from ..engine.graph import Node
from ..engine.op import Array
from ..engine.tensor import Tensor, apply
from ..explaining.bce import way_to_sigmoid
from ..explaining.readings import gradients_of
from ..methods.origins import Origin, Source
from ..ops.losses import bce_of_sigmoid
from ..walks.history import values_of

Readings = tuple[dict[Node, Array], dict[Node, Array]]  # Values, and gradients.


def tracked_among(nodes: list[Node]) -> set[Node]:
    """The nodes of a history that have a gradient."""
    return {nodes[-1]} | {node.inputs[position] for node in nodes for position in node.tracked}


def read(loss: Tensor, nodes: list[Node], wanted: set[Node]) -> Readings | str:
    """The values and gradients of the `wanted` nodes in a loss's history, or else what to do."""
    tracked = tracked_among(nodes)
    gradients = gradients_of(nodes[-1], wanted & tracked, tracked)
    if isinstance(gradients, str):
        return _recomputed(loss, nodes, wanted & tracked) or gradients
    values = values_of(nodes) | {nodes[-1]: loss.array}
    if wanted <= values.keys():
        return values, gradients
    return _recomputed(loss, nodes, wanted & tracked) or (values, gradients)


def _recomputed(loss: Tensor, nodes: list[Node], wanted: set[Node]) -> Readings | None:
    """Run the graph again from its leaves, if they still exist and still give this very loss."""
    tracked = tracked_among(nodes)
    try:
        again = _run_again(nodes, tracked)
    except (KeyError, IndexError, ValueError):  # An input is gone, or has changed since.
        return None
    if not np.array_equal(again[nodes[-1]].array, loss.array):
        return None
    twins = {node: again[node].graph_node() for node in tracked}
    gradients = gradients_of(
        twins[nodes[-1]], [twins[node] for node in wanted], set(twins.values())
    )
    if isinstance(gradients, str):
        return None
    values = {node: tensor.array for node, tensor in again.items()}
    return values, {node: gradients[twins[node]] for node in wanted}


@enable_grad()
def _run_again(nodes: list[Node], tracked: set[Node]) -> dict[Node, Tensor]:
    again: dict[Node, Tensor] = {}
    for node in nodes:
        if node.op is bce_of_sigmoid and node.inputs[2] not in again:
            z = again[way_to_sigmoid(node)[-1].inputs[0]]  # BCE held a detached copy of it.
            again[node.inputs[2]] = z.detach().reshape(node.shape).cast(node.dtype)
        if node.op:
            inputs = [again[x] if isinstance(x, Node) else x for x in node.inputs]
            again[node] = apply(node.op, *inputs, **node.options)
        elif (value := leaf_value(node)) is not None:
            again[node] = Tensor.holding(value, None, node in tracked)
    return again


def inputs_of(node: Node) -> list[Node]:
    """The nodes that a user would call its inputs. BCE also holds its sigmoid's input, unused."""
    holds_logits = node.op is bce_of_sigmoid and 2 not in node.tracked
    return [x for x in node.inputs[: 2 if holds_logits else None] if isinstance(x, Node)]


def leaf_value(leaf: Node) -> Array | None:
    """What a leaf's tensor holds now, or else what it was made from would give."""
    value = _recalled([leaf.tensor_ref, *leaf.options["origins"]], leaf.options["origin"])
    return value.astype(leaf.dtype) if value is not None and value.shape == leaf.shape else None


def _recalled(links: list[Callable[[], Any] | None], origin: Origin | None) -> Array | None:
    for link in links:
        if link and (source := link()) is not None:
            return np.array(source.array if isinstance(source, Tensor) else source)
    if origin is None or not origin.operands:
        return None
    operands = [
        _recalled([x.tensor, *x.copied_from], x.origin) if isinstance(x, Source) else x
        for x in origin.operands
    ]
    if any(operand is None for operand in operands):
        return None
    with no_grad():
        return apply(origin.op, *operands, **origin.options).array
