"""Around the walk: the gradient that it starts from, and what becomes of its results."""

import functools
import threading
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy import ndarray

from ..checks import mistakes
from ..checks.overwrites import note_write
from ..checks.trail import Trail
from ..tracing import as_array, new_array
from .grad_mode import enable_grad
from .graph import Gradients, Node, walk
from .op import Value, constant

Wrap = Callable[..., Any]  # Makes a tensor from an array.

_DEPOSITING = threading.RLock()


def backpropagate(
    loss: Any, seed: Value, retain_graph: bool | None, create_graph: bool, wrap: Wrap
) -> None:
    root = loss.graph_node()
    trail = mistakes.before_backward(root, loss.array)
    grads = run_walk({root: seed}, retain_graph, create_graph, trail, wrap)
    mistakes.after_backward(root, grads, trail, create_graph)
    # Only now, when nothing can go wrong any more, does any `.grad` change.
    with _DEPOSITING:
        _deposit(grads, seed, create_graph, wrap)


def _deposit(grads: Gradients, seed: Value, create_graph: bool, wrap: Wrap) -> None:
    # A rule's result needs no copy, unless it is a view or was handed to several inputs.
    shared = len({id(seed), *map(id, grads.values())}) <= len(grads)
    for node, grad in grads.items():
        tensor = node.tensor_ref and node.tensor_ref()
        if tensor is None or not tensor.is_tracked:
            continue
        if tensor.stored_grad is None:
            is_own = grad.__class__ is ndarray and grad.base is None and not shared
            tensor.stored_grad = (
                wrap(grad) if is_own and grad.flags.c_contiguous else owned(grad, wrap)
            )
        elif create_graph:
            with enable_grad():
                tensor.stored_grad = tensor.stored_grad + grad
        else:
            mistakes.check_accumulation(tensor.stored_grad)
            total = tensor.stored_grad.array
            total += grad
            note_write(total)


def owned(grad: Value, wrap: Wrap) -> Any:
    """A gradient as a tensor with memory of its own."""
    if isinstance(grad, (ndarray, np.generic)):
        return wrap(new_array(as_array(grad).copy()))
    with enable_grad():
        return grad.clone()


def seed_for(output: Any, gradient: Any, create_graph: bool) -> Value:
    """The gradient that a walk from `output` starts with."""
    if not (output.is_tracked or output.requires_grad):
        raise RuntimeError(
            "This tensor is not tracked, so it has no gradient. Make its inputs with "
            "requires_grad=True, and compute it without no_grad, detach(), item() or NumPy."
        )
    array = output.array
    if gradient is None:
        if array.size != 1:
            raise RuntimeError(
                f"backward() needs a scalar, not shape {array.shape}. Reduce it with .mean() or "
                ".sum(), or pass a gradient of that shape."
            )
        return new_array(constant(1, array.dtype, array.shape)[()])
    given = output.of(gradient)
    if given.shape != array.shape:
        raise RuntimeError(
            f"The gradient has shape {given.shape}, but its tensor has {array.shape}. Reshape it."
        )
    return given.to(array.dtype, copy=True) if create_graph else given.array.astype(array.dtype)


def run_walk(
    seeds: Gradients,
    retain_graph: bool | None,
    create_graph: bool,
    trail: Trail,
    wrap: Wrap,
    targets: Collection[Node] = (),
) -> Gradients:
    if not create_graph:
        return walk(seeds, bool(retain_graph), trail, targets)
    lift = functools.partial(_as_tensors, wrap)
    with enable_grad():
        return walk(seeds, retain_graph is not False, trail, targets, lift)


def _as_tensors(wrap: Wrap, node: Node, grad: Value, saved: list[Value]) -> tuple[Any, list[Any]]:
    """On tensors, the same rules build a graph of the gradient: that is all `create_graph` is."""
    tracked = [-1, *node.tracked]
    values = [
        wrap(value, source, position in tracked) if isinstance(value, ndarray) else value
        for position, (source, value) in enumerate(zip((node, *node.inputs), saved), -1)
    ]
    # Spare arrays have no history, so the rule must compute them again.
    values += [spare for spare in saved[len(values) :] if callable(spare)]
    return wrap(as_array(grad)) if isinstance(grad, (ndarray, np.generic)) else grad, values
