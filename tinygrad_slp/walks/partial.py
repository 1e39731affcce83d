"""A backward pass that goes only as far as some chosen tensors."""

from collections.abc import Collection

from ..engine.graph import Node
from .history import history
from .variants import Variant


def leading_to(targets: Collection[Node], outputs: Collection[Node]) -> list[Node]:
    """As `toposort`, but with only the edges that lead to a target."""
    # Nothing that is older than every target can depend on one.
    nodes = history(outputs, since=min(target.created for target in targets))
    wanted, relevant = set(targets), set(targets)
    edges: dict[Node, tuple[int, ...]] = {}
    for node in nodes:
        if tracked := tuple([i for i in node.tracked if node.inputs[i] in relevant]):
            relevant.add(node)
            edges[node] = tracked

    order, reached = [], set(outputs)
    for node, tracked in reversed(edges.items()):
        if node in reached:
            reached.update([node.inputs[position] for position in tracked])
            if node in wanted:  # The pass keeps the gradient of a node with a `tensor_ref`.
                node = Variant(node, tracked=tracked, tensor_ref=_no_tensor)
            elif node.tensor_ref or len(tracked) < len(node.tracked):
                node = Variant(node, tracked=tracked, tensor_ref=None)
            order.append(node)
    return order


def _no_tensor() -> None:
    return None
