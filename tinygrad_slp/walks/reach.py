"""Which elements of each value the loss reaches.

An element that `where`, a mask or an index leaves out is *absent*: no change to it can move the
loss. That differs from a gradient that happens to be 0, as that of √x does in (√x)² at 0.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..engine.graph import Node
from ..engine.op import Array, Op, Shape, Value
from ..ops import elementwise, reductions, selection
from ..tracing import as_array
from .variants import array_of

# For the ops that choose by element: where the input at this position plays no part.
_NOT_CHOSEN: dict[Op, Callable[..., Value]] = {
    selection.where: lambda position, mask, a, b: mask == (position == 2),
    selection.masked: lambda position, x, mask: np.logical_not(mask),
    selection.maximum: lambda position, a, b: b < a if position else a < b,
    selection.minimum: lambda position, a, b: b > a if position else a > b,
    selection.clamp_min: lambda position, a, b: b < a if position else a < b,
    selection.clamp_max: lambda position, a, b: b > a if position else a > b,
}


def reached_elements(order: list[Node], outputs: Iterable[Node]) -> dict[Node, Array]:
    """For each node, a mask of the elements that the outputs depend on."""
    reached = {node: np.ones(node.shape, bool) for node in outputs}
    for node in order:
        for position in node.tracked:
            source = node.inputs[position]
            mask = any_to(reached_input(node, position, reached[node]), source.shape)
            reached[source] = reached[source] | mask if source in reached else mask
    return reached


def reached_input(node: Node, position: int, reached: Array) -> Array:
    """Given the reached elements of a node, those of one input, before broadcasting is undone."""
    op = node.op
    assert op
    out, *inputs = map(array_of, node.saved_values())
    if type(reached) is np.ndarray and not reached.any():  # A shortcut, which a trace skips.
        return np.array(False)
    if op.kind == "elementwise":
        return as_array(reached & ~_not_chosen(node, position, inputs))
    if op.kind == "along axis":
        return _reached_lines(node, reached, out, inputs[position])
    if op.kind == "other":
        return _found_by_trial(node, position, reached, [out, *inputs])
    # The rest only copy and add gradients, so a count of paths can be sent back in their place.
    if op.kind == "product":
        inputs = [np.ones(x.shape, np.float32) for x in inputs]
    paths = op.rules[position](reached.astype(np.float32), out, *inputs, **node.options)
    return as_array(paths != 0)


def _reached_lines(node: Node, reached: Array, out: Value, x: Value) -> Array:
    """Each output depends on its whole line of the input. Without an axis, that is all of it."""
    axis: Any = node.options.get("axis")
    if node.op is reductions.cumprod:
        return np.flip(np.logical_or.accumulate(np.flip(reached, axis), axis), axis)
    lines = reached
    if reached.ndim:
        lines = reductions.with_axes(reached, x, axis).any(axis, keepdims=True)
    if node.op in (reductions.amax, reductions.amin):
        best = reductions.with_axes(out, x, axis)
        return as_array(lines & ~(x < best if node.op is reductions.amax else x > best))
    return lines


def _not_chosen(node: Node, position: int, inputs: list[Value]) -> Array:
    assert node.op
    if node.op is elementwise.mul:
        return _masked_to_zero(node.inputs[1 - position], inputs[1 - position])
    test = _NOT_CHOSEN.get(node.op)
    return as_array(test(position, *inputs) if test else False)


def _masked_to_zero(factor: Node | float, value: Value, levels: int = 4) -> Array:
    """Where a factor is 0 because of a mask, as in `x * (x > 0)`, whatever else changes."""
    zeros = np.array(False)
    if not isinstance(factor, Node) or not levels:
        return zeros
    if factor.op is None:
        origin = factor.options.get("origin")
        is_mask = origin and origin.involves_mask and isinstance(value, np.ndarray)
        return as_array(value == 0) if is_mask else zeros
    if factor.saved and factor.op is selection.masked:
        return as_array(np.logical_not(factor.saved[2]))
    if factor.saved and factor.op in (elementwise.mul, elementwise.neg):
        for source, saved in zip(factor.inputs, factor.saved[1:]):
            zeros = zeros | _masked_to_zero(source, saved, levels - 1)
    return zeros


def _found_by_trial(node: Node, position: int, reached: Array, values: list[Value]) -> Array:
    """For an op of the user's own: send NaN back from some outputs, and see where it arrives."""

    def arrives_from(outputs: Array) -> Array:
        assert node.op
        probe = np.where(outputs, np.nan, 0).astype(node.dtype)
        return as_array(np.isnan(node.op.rules[position](probe, *values, **node.options)))

    if reached.all():
        return np.array(True)
    arrived = arrives_from(reached)
    if arrived.shape != reached.shape:
        return arrived
    # Where the rule makes a NaN of its own, go by whether it treats the absent elements apart.
    its_own = arrives_from(np.zeros_like(reached))
    is_apart = not (arrives_from(~reached) & reached & ~its_own).any()
    keeps_apart = is_apart and not (arrived & ~reached & ~its_own).any()
    return as_array(arrived & reached) if keeps_apart else arrived


def any_to(mask: Array, shape: Shape) -> Array:
    """Undo broadcasting: an element is reached if any of its uses is."""
    mask = np.broadcast_to(mask, np.broadcast_shapes(mask.shape, shape))
    mask = as_array(mask.any(tuple(range(mask.ndim - len(shape)))))
    return as_array(mask.any(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True))
