"""Recovering the values of a graph, for explaining it and for tracing a NaN."""

import numpy as np

from ..checks.overwrites import written_since
from ..engine.graph import Node
from ..engine.op import Value


@np.errstate(all="ignore")
def values_of(nodes: list[Node]) -> dict[Node, Value]:
    """What the nodes (oldest first) held: as saved, or else recomputed from their inputs.

    Nodes are missing whose value was let go by `backward()` or has been overwritten.
    """
    values: dict[Node, Value] = {}
    for node in nodes:
        for source, value in zip((node, *node.inputs), node.saved or ()):
            if isinstance(value, np.ndarray) and not written_since(value, node.created):
                values[source] = value
    for node in nodes:
        if node.op and node.saved and node not in values:
            inputs = [values.get(x) if isinstance(x, Node) else x for x in node.inputs]
            if all(value is not None for value in inputs):
                values[node] = np.asarray(node.op(*inputs, **node.options))
    return values
