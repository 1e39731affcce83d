"""All that a value was computed from, for explaining it and for tracing a NaN."""

from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from ..checks.overwrites import as_it_was, written_since
from ..engine.graph import Node
from ..engine.op import Array


def history(roots: Iterable[Node], since: int = 0) -> list[Node]:
    """Every node that the roots were computed from, oldest first; none older than `since`."""
    seen = set(roots)
    nodes = list(seen)
    for node in nodes:
        for source in node.inputs:
            if isinstance(source, Node) and source.created >= since and source not in seen:
                seen.add(source)
                nodes.append(source)
    return sorted(nodes, key=attrgetter("created"))


@np.errstate(all="ignore")
def values_of(nodes: list[Node]) -> dict[Node, Array]:
    """What the nodes (oldest first) held: as saved, or else recomputed from their inputs.

    Nodes are missing whose value was let go by `backward()` or has been overwritten.
    """
    values: dict[Node, Array] = {}
    for node in nodes:
        for source, value in zip((node, *node.inputs), node.saved or ()):
            if isinstance(value, np.ndarray) and not written_since(value, node.created):
                values[source] = as_it_was(value, node.created)
    for node in nodes:
        if node.op and node.saved and node not in values:
            inputs = [values.get(x) if isinstance(x, Node) else x for x in node.inputs]
            if all(value is not None for value in inputs):
                values[node] = np.asarray(node.op(*inputs, **node.options))
    return values
