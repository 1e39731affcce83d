"""The values and gradients of a graph, before `backward()` or after it."""

import numpy as np

from ..engine.grad_mode import enable_grad
from ..engine.graph import Node
from ..engine.op import Array
from ..engine.tensor import Tensor, apply
from ..explaining.readings import gradients_of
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
    again: dict[Node, Tensor] = {}
    with enable_grad():
        for node in nodes:
            if node.op:
                inputs = [again[x] if isinstance(x, Node) else x for x in node.inputs]
                try:
                    again[node] = apply(node.op, *inputs, **node.options)
                except (IndexError, ValueError):  # Labels that have been changed since.
                    return None
            elif (value := leaf_value(node)) is not None:
                again[node] = Tensor.holding(value, None, node in tracked)
            else:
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


def leaf_value(leaf: Node) -> Array | None:
    """What a leaf's tensor holds now, or else the array that it was copied from."""
    for link in (leaf.tensor_ref, *leaf.options.get("origins", ())):
        source = link and link()
        if source is not None and np.shape(source) == leaf.shape:
            return np.array(source.array if isinstance(source, Tensor) else source, leaf.dtype)
    return None
