"""The numbers behind an explanation or a picture, read without changing or freeing anything."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..checks.saved import verified
from ..engine.backward import Gradients, gradients
from ..engine.graph import Node
from ..engine.tensor import Tensor
from ..quiet import quietly


def tracked_node(tensor: Any, role: str) -> Node:
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"The {role} must be one tensor, not a {type(tensor).__name__}. Pass the tensor "
            "itself, such as loss (without .item()) or layer.weight."
        )
    if not tensor.requires_grad:
        raise ValueError(
            f"The {role} is not tracked, so it has no graph and no gradient. Make the weights with "
            "requires_grad=True, and compute without no_grad, detach(), item() or NumPy."
        )
    return tensor.graph_node()


def gradients_of(root: Node, wanted: Collection[Node], path: Collection[Node]) -> Gradients | str:
    """The gradients of the `wanted` nodes on the `path` from them to `root`, or else what to do."""
    for node in path:
        slots = [node.op.reads[i] for i in node.tracked if node.op and node.inputs[i] in path]
        if any(slots) and node.saved is None:
            return (
                "backward() has let go of the values. For the numbers, call this before "
                "backward(), or use backward(retain_graph=True)."
            )
        try:
            for slot in set().union(*slots):
                verified((node.saved or ())[slot], node.created, "")
        except RuntimeError:
            return (
                "A value was overwritten after the forward pass. For the numbers, call this "
                "before step() or any other write in place, or run the forward pass again."
            )
    seed = np.ones(root.shape, root.dtype)
    return quietly().run(gradients, {root: seed}, wanted, True, False)
