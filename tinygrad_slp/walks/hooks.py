"""Functions of the user's that see a tensor's gradient on its way back, and may replace it."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Collection
from typing import Any, Self

from ..checks.overwrites import note_edit
from ..engine.graph import Node
from ..engine.op import Op, Value
from ..tracing import plain_only
from .absent import MaskedWalk
from .variants import Variant, original_of

# Takes a gradient, as an array or a tensor, and returns the one to go on with.
Hook = Callable[[Value], Value]

# Empty unless there are hooks. A node holds its own, so that they are freed with it.
hooked_nodes: set[weakref.ref[Node]] = set()
_numbers = itertools.count()


class HookHandle:
    """`remove()` takes the hook off again, as does the end of a `with` block."""

    def __init__(self, node: Node, hook: Hook) -> None:
        self._node, self._number = weakref.ref(node), next(_numbers)
        node.hooks = hooks_of(node) | {self._number: hook}  # type: ignore[attr-defined]
        hooked_nodes.add(weakref.ref(node, hooked_nodes.discard))
        note_edit()

    def remove(self) -> None:
        """Take the hook off. Doing so twice is harmless."""
        node = self._node()
        if node and hooks_of(node).pop(self._number, None) and not hooks_of(node):
            hooked_nodes.discard(self._node)
            note_edit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def hooks_of(node: Node) -> dict[int, Hook]:
    """The hooks on a node, in the order in which they run."""
    return getattr(original_of(node), "hooks", {})


def with_hooks(order: list[Node], outputs: Collection[Node]) -> list[Node]:
    """The order, with a step before each hooked node that runs the hooks on its gradient."""
    visited = dict.fromkeys([*outputs, *(x.inputs[i] for x in order for i in x.tracked)])
    hooked = {node: _hook_step(node) for node in visited if hooks_of(node)}
    if not hooked:
        return order
    plain_only("a tensor has a hook, which may run any code; remove() it")
    steps: list[Node] = []
    # A hook must not see a NaN that is about to be left out.
    for node in MaskedWalk(order, outputs, is_repeat=False).order:
        steps += [hooked.pop(node), node] if node in hooked else [node]
    return [*steps, *hooked.values()]


def _hook_step(node: Node) -> Node:
    results: list[Value] = []  # If the pass is repeated to trace a NaN, the hooks are not.

    def rule(g: Value, *unused: Any) -> Value:
        if not results:
            for hook in list(hooks_of(node).values()):
                g = hook(g)
            results.append(g)
        return results[0]

    op = Op("a hook", lambda x: x, rule, kind="elementwise")
    changes = {"inputs": [node], "tracked": (0,), "values": [None, node], "options": {}}
    return Variant(node, op=op, tensor_ref=None, **changes)
