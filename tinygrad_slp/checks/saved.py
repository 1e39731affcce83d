"""Which values a node keeps for its rules, and making sure that they are still what was saved."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .overwrites import as_it_was, owner, shared_owners, written_since

if TYPE_CHECKING:
    from ..engine.graph import Node
    from ..engine.op import Op, Value

Reads = tuple[tuple[int, ...], ...]


@functools.lru_cache(maxsize=1024)
def _slots(reads: Reads, tracked: tuple[int, ...]) -> tuple[frozenset[int], tuple[int, ...]]:
    """The slots of `[out, *inputs]` that the tracked inputs' rules read, and the other inputs."""
    read = frozenset(slot for position in tracked for slot in reads[position])
    return read, tuple(i for i in range(len(reads)) if i + 1 not in read)


def values_to_keep(
    op: Op, tracked: tuple[int, ...], values: list[Value], inputs: Sequence[Any]
) -> list[Value]:
    """Drop from `[out, *inputs, *spare]` the arrays that no rule reads, so that they can be freed.

    An input that is dropped leaves its node, which still has a shape. A leaf's array always stays,
    for `explain`.
    """
    read, unread = _slots(op.reads, tracked)
    if 0 not in read:
        values[0] = None
    for position in unread:
        source = inputs[position]
        if source is not values[position + 1] and source.op:
            values[position + 1] = source
    return _with_copies(values, read) if shared_owners else values


class _WithCopies(list["Value"]):
    """Saved values, some of which are copies. A write through a tensor is still an error."""

    __slots__ = ("originals",)
    originals: list[Value]


def _with_copies(values: list[Value], read: frozenset[int]) -> list[Value]:
    """Copy what NumPy code could change unseen."""
    kept = values
    for slot in read:
        value = values[slot]
        if isinstance(value, np.ndarray) and value.base is not None:
            is_exposed = id(owner(value)) in shared_owners
        else:
            is_exposed = id(value) in shared_owners
        if is_exposed:
            if kept is values:
                kept = _WithCopies(values)
                kept.originals = values
            kept[slot] = value.copy("K")
    return kept


def verified_values(node: Node) -> list[Value]:
    """A node's saved values, each checked if a rule is about to read it."""
    assert node.op
    values = list(node.saved or [None, *node.inputs])
    originals = getattr(node.saved, "originals", values)
    for slot in {slot for position in node.tracked for slot in node.op.reads[position]}:
        as_saved = verified(originals[slot], node.created, node.op.name)
        if values[slot] is originals[slot]:
            values[slot] = as_saved
    return values


def verified(value: Value, saved_at: int, op_name: str) -> Value:
    """A value as it was saved. Raises if a tensor has overwritten it, or it has been released."""
    if isinstance(value, (int, float)):
        return value
    if not isinstance(value, np.ndarray):
        raise RuntimeError(
            f"An earlier backward() let go of a value that the gradient of {op_name} needs. "
            "Run the forward pass again, or pass retain_graph=True to the first backward()."
        )
    if cause := written_since(value, saved_at):
        raise RuntimeError(
            f"A value that the gradient of {op_name} needs was overwritten by {cause} after "
            "the forward pass. Call backward() first, or change a clone(): y = y + 1, "
            "not y += 1."
        )
    return as_it_was(value, saved_at)
