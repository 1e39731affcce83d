"""The record of a computation, and the walk that carries gradients back through it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from heapq import heappop, heappush
from typing import Any

import numpy as np

from ..checks import overwrites
from ..checks.overwrites import tick, written_since
from ..checks.trail import LARGEST, LONGEST, Trail
from ..ops.elementwise import cast
from ..ops.reductions import sum_to
from .op import Op, Value


class Node:
    """One value in a computation: a leaf (`op` is None), or the result of `op` on `inputs`.

    Nodes point only at older nodes, so a graph has no cycles and is freed as soon as it is dropped.
    """

    __slots__ = (
        "__weakref__",
        "created",
        "dtype",
        "inputs",
        "last_write",
        "name",
        "op",
        "options",
        "saved",
        "shape",
        "tensor_ref",
        "tracked",
    )

    def __init__(
        self,
        value: Value,
        op: Op | None,
        inputs: Sequence[Any],
        tracked: Sequence[int],
        saved: list[Value] | None,
        options: dict[str, Any],
    ) -> None:
        self.shape: tuple[int, ...] = value.shape
        self.dtype: np.dtype[Any] = value.dtype
        self.op = op
        self.inputs = inputs  # Nodes, and plain numbers.
        self.tracked = tracked  # The positions of the inputs that want a gradient.
        self.saved = saved  # [out, *inputs]. A value that no rule reads is left as its node.
        self.options = options
        self.created = tick()
        self.last_write = overwrites.latest
        self.name: str | None = None
        self.tensor_ref: Callable[[], Any] | None = (
            None  # A weak link to a tensor that wants `.grad`.
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"<{self.op.name if self.op else 'leaf'}>"


Gradients = dict[Node, Value]


def walk(
    grads: Gradients,
    retain_graph: bool,
    trail: Trail,
    targets: Collection[Node] = (),
    lift: Callable[[Node, Value, list[Value]], tuple[Value, list[Value]]] | None = None,
) -> Gradients:
    """Given the gradients of some results, return those of the leaves (or of `targets`).

    `trail` collects what each rule hands to its input, for tracing a NaN. `lift` turns arrays into
    tensors, so that the walk is itself recorded and can be differentiated.
    """
    relevant = leading_to(targets, grads) if targets else None
    # Youngest first: a node is younger than its inputs, so by the time it is popped,
    # everything that used it has added its share to its gradient.
    queue: list[tuple[int, Any]] = []
    for node in grads:
        if node.op:
            heappush(queue, (-node.created, node))
    while queue:
        node = heappop(queue)[1]
        grad = grads[node] if node.tensor_ref or node in targets else grads.pop(node)
        inputs, tracked, values, rules = node.inputs, node.tracked, node.saved, node.op.rules
        if relevant is not None:
            tracked = _leading_on(node, relevant)
        if values is None or node.last_write is not overwrites.latest:
            values = _checked_values(node, tracked)
        if len(trail) > LONGEST:
            trail.thin()
        if lift:
            grad, values = lift(node, grad, values)
        for position in tracked:
            source = inputs[position]
            share = rules[position](grad, *values, **node.options)
            if share.shape != source.shape or share.dtype is not source.dtype:
                share = _fit(share, source, node.op)
            trail.append((node, source, share))
            if share.nbytes > LARGEST:
                trail.thin()
            if source in grads:
                grads[source] = grads[source] + share
            else:
                grads[source] = share
                if source.op:
                    heappush(queue, (-source.created, source))
        if tracked and not retain_graph:
            node.saved = None
    return grads


def _leading_on(node: Node, relevant: set[Node]) -> list[int]:
    return [position for position in node.tracked if node.inputs[position] in relevant]


def _checked_values(node: Node, tracked: Sequence[int]) -> list[Value]:
    assert node.op
    values = node.saved or [None, *node.inputs]
    for position in tracked:
        for slot in node.op.reads[position]:
            check_saved(values[slot], node.created, node.op.name)
    return values


def check_saved(value: Value, saved_at: int, op_name: str) -> None:
    if isinstance(value, np.ndarray):
        if cause := written_since(value, saved_at):
            raise RuntimeError(
                f"A value that the gradient of {op_name} needs was overwritten by {cause} after "
                "the forward pass. Call backward() first, or change a clone(): y = y + 1, "
                "not y += 1."
            )
    elif value is None or type(value) is Node:
        raise RuntimeError(
            f"An earlier backward() let go of a value that the gradient of {op_name} needs. "
            "Run the forward pass again, or pass retain_graph=True to the first backward()."
        )


def _fit(share: Value, source: Node, op: Op) -> Value:
    """Give a rule's result the shape and dtype of the input that it belongs to."""
    fitted = share if share.shape == source.shape else sum_to(share, source.shape)
    if fitted.shape != source.shape:
        raise RuntimeError(
            f"The rule of {op.name} gave a gradient of shape {share.shape} for an input of shape "
            f"{source.shape}. Check it for a missing transpose or reshape."
        )
    return fitted if fitted.dtype == source.dtype else cast(fitted, dtype=source.dtype)


def history(roots: Iterable[Node], since: int = 0) -> list[Node]:
    """Every node that the roots were computed from, oldest first; none older than `since`."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for source in pending.pop().inputs:
            if isinstance(source, Node) and source.created >= since and source not in seen:
                seen.add(source)
                pending.append(source)
    return sorted(seen, key=lambda node: node.created)


def leading_to(targets: Iterable[Node], roots: Iterable[Node]) -> set[Node]:
    """The nodes whose gradient the gradient of some target depends on."""
    found = set(targets)
    for node in history(roots, min(target.created for target in found)):
        if _leading_on(node, found):
            found.add(node)
    return found
