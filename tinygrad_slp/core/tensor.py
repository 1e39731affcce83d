"""`Tensor`: an array that remembers how it was computed.

`apply` is the forward pass of one op, and `Tensor.backward` starts the backward walk. The
operators and the other methods, which all come down to `apply`, are in `methods/`.
"""

import weakref
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..ops.elementwise import cast
from ..ops.op import Op, Value, quietly
from ..ops.recordable import fresh
from ..ops.shapes import clone
from . import dtypes, mistakes
from .grad_mode import mode, set_grad_enabled
from .graph import Gradients, Node, walk
from .intake import floats_from, to_array
from .methods import TensorMethods
from .unsupported import check_device, checked
from .writes import note_write, owner


class Tensor(TensorMethods):
    """A floating-point copy of `data`, or zeros if given a shape, as in `Tensor(2, 3)`."""

    __slots__ = ()

    @checked
    def __init__(self, *data: Any, requires_grad: bool = False, device: Any = None) -> None:
        check_device(device)
        self._array = floats_from([x._array if isinstance(x, Tensor) else x for x in data])
        self._node = self._grad = self._view = None
        self._requires_grad = bool(requires_grad)
        if data and isinstance(data[0], np.ndarray):
            self._origins = (weakref.ref(data[0]),)

    def backward(
        self, gradient: Any = None, retain_graph: bool | None = None, create_graph: bool = False
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it was computed from."""
        seed = seed_for(self, gradient, create_graph)
        root = self._current_node()
        check = mistakes.BackwardCheck(root, self._array)
        grads = run_walk({root: seed}, retain_graph, create_graph, watch=check.watch)
        check.finish(grads)
        # Only now, when nothing can go wrong any more, does any `.grad` change.
        _deposit(grads, create_graph)

    def retain_grad(self) -> None:
        """Have `backward()` fill `.grad` although this is not a leaf."""
        if not self.requires_grad:
            raise RuntimeError("An untracked tensor has no gradient. Set requires_grad=True.")
        self._current_node().holder = weakref.ref(self)

    def named(self, name: str) -> Self:
        """Set the name that `explain`, pictures and warnings use, and return this tensor."""
        if not isinstance(name, str) or not name:
            raise TypeError(f"A name is a non-empty string such as 'z', not {name!r}.")
        self._current_node().name = name
        return self


def wrap(array: Value, node: Node | None = None, requires_grad: bool = False) -> Tensor:
    """A tensor on this very array."""
    tensor = object.__new__(Tensor)
    tensor._array = array
    tensor._node = node
    tensor._requires_grad = requires_grad
    tensor._grad = tensor._view = None
    return tensor


def apply(op: Op, *operands: Any, **options: Any) -> Tensor:
    """Run an op on tensors and numbers, and add it to the graph if one of them is tracked."""
    if not _share_a_float_dtype(operands):
        operands = _promoted(op, operands)
    values, tracked = [], []
    for position, operand in enumerate(operands):
        if isinstance(operand, Tensor):
            if operand._view:
                operand._catch_up()
            if operand._requires_grad and op.rules and op.rules[position]:
                tracked.append(position)
            operand = operand._array
        values.append(operand)

    try:
        out = quietly().run(op.forward, *values, **options)
    except ValueError as error:
        shapes = " and ".join(str(np.shape(value)) for value in values)
        raise ValueError(f"{op.name} got shape {shapes}: {error}. {op.hint}") from None
    view = None
    if not isinstance(out, np.ndarray):
        out = np.asarray(out)  # A NumPy scalar could not be written in place.
    elif out.base is not None or out is values[0] or out is values[-1]:
        out, view = _settle_sharing(op, out, operands)

    if tracked and mode.enabled and out.dtype.kind == "f":
        result = wrap(out, _record(op, out, operands, tracked, options), True)
    else:
        result = wrap(out)
    result._view = view
    return result


def _record(
    op: Op, out: Value, operands: Sequence[Any], tracked: list[int], options: dict[str, Any]
) -> Node:
    """Keep the values that the rules will read, and the leaves', from which the rest follow."""
    needed: tuple[int, ...] = ()
    for position in tracked:
        needed += op.reads[position]
    inputs = []
    saved = [out if 0 in needed else None]
    for slot, operand in enumerate(operands, 1):
        if isinstance(operand, Tensor):
            node = operand._node or operand._current_node()
            saved.append(operand._array if slot in needed or node.op is None else node)
            inputs.append(node)
        else:
            saved.append(operand)
            inputs.append(operand)
    return Node(out, op, inputs, tracked, saved, options)


def _share_a_float_dtype(operands: Sequence[Any]) -> bool:
    dtype = None
    for operand in operands:
        if isinstance(operand, Tensor):
            if dtype is None:
                dtype = operand._array.dtype
            elif operand._array.dtype is not dtype:
                return False
        elif type(operand) is not float and type(operand) is not int:
            return False
    return dtype is not None and dtype.kind == "f"


def _promoted(op: Op, operands: Sequence[Any]) -> tuple[Any, ...]:
    """The operands as tensors and numbers, in one dtype (masks and labels keep their own)."""
    if op.rules and len(op.rules) != len(operands):
        raise TypeError(f"{op.name} has {len(op.rules)} rules, so give it as many inputs.")
    ready = [x if isinstance(x, Tensor) else _as_operand(x) for x in operands]
    numeric = [i for i in range(len(ready)) if not op.rules or op.rules[i]]
    dtype = dtypes.result_type([getattr(ready[i], "_array", ready[i]) for i in numeric])
    if dtype.kind != "f" and not op.integers:
        dtype = dtypes.get_default_dtype()
    tensors = [i for i in numeric if isinstance(ready[i], Tensor)]
    for i in tensors:
        ready[i] = ready[i]._cast(dtype)
    if not tensors:
        ready[numeric[0]] = wrap(to_array(ready[numeric[0]], dtype))
    return tuple(ready)


def _as_operand(data: Any) -> Any:
    if isinstance(data, (np.number, np.bool_)):
        data = data.item()
    return data if isinstance(data, (int, float)) else as_input(data)


def as_input(data: Any) -> Tensor:
    """A tensor as it is. Other data is copied if a graph might keep it until `backward()`."""
    if isinstance(data, Tensor):
        return data
    tensor = wrap(to_array(data, copy=mode.enabled))
    if isinstance(data, np.ndarray):
        tensor._origins = (weakref.ref(data),)
    return tensor


def _settle_sharing(op: Op, out: Value, operands: Sequence[Any]) -> tuple[Value, Any]:
    """A view remembers its base, so that writes reach the graph. No other result may share."""
    memory = owner(out)
    for operand in operands:
        if isinstance(operand, Tensor) and owner(operand._array) is memory:
            return (
                (out, operand._view or (operand, operand._node)) if op.view else (out.copy(), None)
            )
    return out, None


Tensor._apply = staticmethod(apply)  # type: ignore[method-assign,assignment]
Tensor._wrap = staticmethod(wrap)  # type: ignore[method-assign,assignment]
Tensor._as_input = staticmethod(as_input)  # type: ignore[method-assign,assignment]


def seed_for(output: Tensor, gradient: Any, create_graph: bool) -> Value:
    """The gradient that a walk from `output` starts with."""
    if not output.requires_grad:
        raise RuntimeError(
            "This tensor is not tracked, so it has no gradient. Make its inputs with "
            "requires_grad=True, and compute it without no_grad, detach(), item() or NumPy."
        )
    array = output._array
    if gradient is None:
        if array.size != 1:
            raise RuntimeError(
                f"backward() needs a scalar, not shape {array.shape}. Reduce it with .mean() or "
                ".sum(), or pass a gradient of that shape."
            )
        seed = fresh(np.array(1, array.dtype, ndmin=array.ndim))
        return wrap(seed) if create_graph else seed
    given = as_input(gradient)
    if given.shape != array.shape:
        raise RuntimeError(
            f"The gradient has shape {given.shape}, but its tensor has {array.shape}. Reshape it."
        )
    return (
        apply(cast, given, dtype=array.dtype) if create_graph else given._array.astype(array.dtype)
    )


def run_walk(
    seeds: Gradients, retain_graph: bool | None, create_graph: bool, **options: Any
) -> Gradients:
    if not create_graph:
        return walk(seeds, bool(retain_graph), **options)
    with set_grad_enabled(True):
        return walk(seeds, retain_graph is not False, lift=_as_tensors, **options)


def _as_tensors(node: Node, saved: list[Value]) -> list[Value]:
    """On tensors, the same rules build a graph of the gradient: that is all `create_graph` is."""
    tracked = [-1, *node.tracked]
    return [
        wrap(value, source, position in tracked) if isinstance(value, np.ndarray) else value
        for position, (source, value) in enumerate(zip((node, *node.inputs), saved), -1)
    ] + saved[len(node.inputs) + 1 :]


def owned(grad: Value, taken: set[int]) -> Tensor:
    """A gradient as a tensor with memory of its own; a rule may hand one array to many inputs."""
    if isinstance(grad, Tensor):
        with set_grad_enabled(True):
            return apply(clone, grad)
    if not isinstance(grad, np.ndarray):
        return wrap(fresh(np.array(grad)))
    if grad.base is not None or id(grad) in taken or not grad.flags.c_contiguous:
        grad = grad.copy()
    taken.add(id(grad))
    return wrap(fresh(grad))


def _deposit(grads: Gradients, create_graph: bool) -> None:
    receivers = []
    for node, grad in grads.items():
        tensor = node.holder and node.holder()
        if tensor is not None and tensor._requires_grad:
            if tensor._node is not node:
                raise RuntimeError(
                    "A tensor's shape or dtype changed after the forward pass. Run that again."
                )
            receivers.append((tensor, grad))
    taken: set[int] = set()
    for tensor, grad in receivers:
        if tensor._grad is None:
            tensor._grad = owned(grad, taken)
        elif create_graph:
            with set_grad_enabled(True):
                tensor._grad = tensor._grad + grad
        else:
            mistakes.check_accumulation(tensor._grad)
            total = tensor._grad._array
            quietly().run(np.add, total, grad, total)
            note_write(total)
