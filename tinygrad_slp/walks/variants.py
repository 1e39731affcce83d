"""Changing how one backward pass treats a node, while the graph stays as it is."""

import copy
from collections.abc import Sequence
from typing import Any

from ..engine.graph import Node
from ..engine.op import Op, Rule, Value


class Variant(Node):
    """A node with some fields replaced. As a key of the gradients, it is still that node."""

    __slots__ = ("original", "values")

    original: Node
    values: list[Value] | None  # Replaces the saved values.

    def __init__(self, node: Node, **changes: Any) -> None:
        self.original, self.values = node, None
        self.op, self.inputs, self.tracked = node.op, node.inputs, node.tracked
        self.saved, self.options = node.saved, node.options
        self.shape, self.dtype, self.created = node.shape, node.dtype, node.created
        self.name, self.tensor_ref = node.name, node.tensor_ref
        if isinstance(node, Variant):
            self.original, self.values = node.original, node.values
        for field, value in changes.items():
            setattr(self, field, value)

    def saved_values(self) -> list[Value]:
        """The values that were given to this variant, or else the node's own."""
        return self.values or super().saved_values()

    def release(self) -> None:
        """Free the original's saved arrays, if this pass has used them."""
        if self.tracked:
            self.original.release()

    def __hash__(self) -> int:
        return hash(self.original)

    def __eq__(self, other: object) -> bool:
        return self.original is getattr(other, "original", other)


def original_of(node: Node) -> Node:
    """The graph's own node, whether given that or a variant of it."""
    return node.original if isinstance(node, Variant) else node


def with_rules(op: Op, rules: Sequence[Rule | None]) -> Op:
    """The same op with other derivative rules."""
    changed = copy.copy(op)
    changed.rules = rules
    return changed


def array_of(value: Value) -> Value:
    """In a pass with `create_graph`, gradients and saved values are tensors. This unwraps them."""
    return value.array if hasattr(value, "apply_op") else value
