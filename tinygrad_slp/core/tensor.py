"""`Tensor`: an array that remembers how it was computed.

`apply` is the forward pass of one op, and `Tensor.backward` starts the backward walk. The
operators and the other methods, which all come down to `apply`, are in `methods/`.
"""

import threading
import weakref
from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np
from numpy import ndarray

from ..ops.elementwise import cast
from ..ops.op import Op, Value, constant, quietly
from ..ops.recordable import fresh
from ..ops.shapes import clone
from . import dtypes, mistakes
from .dtypes import float32, float64
from .grad_mode import enable_grad, mode
from .graph import Gradients, Node, walk
from .intake import floats_from, to_array
from .methods import TensorMethods
from .trail import Trail
from .unsupported import check_device, checked
from .writes import note_write, owner


class Tensor(TensorMethods):
    """A floating-point copy of `data`, or zeros if given a shape, as in `Tensor(2, 3)`."""

    __slots__ = ()

    @checked
    def __init__(self, *data: Any, requires_grad: bool = False, device: Any = None) -> None:
        check_device(device)
        source = data[0] if len(data) == 1 else None
        self._array = floats_from([source._array] if isinstance(source, Tensor) else list(data))
        self._node = self._grad = self._view = self._stepped = None
        self._requires_grad = bool(requires_grad)
        if isinstance(source, ndarray):
            self._origins = (weakref.ref(source),)
        elif isinstance(source, Tensor) and source.requires_grad and not requires_grad:
            self._adopt(source.clone())

    @checked
    def backward(
        self, gradient: Any = None, retain_graph: bool | None = None, create_graph: bool = False
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it was computed from."""
        seed = seed_for(self, gradient, create_graph)
        quietly().run(_backward, self, seed, retain_graph, create_graph)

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
    tensor._grad = tensor._view = tensor._stepped = None
    return tensor


def apply(op: Op, *operands: Any, **options: Any) -> Tensor:
    """Run an op on tensors and numbers, and add it to the graph if one of them is tracked."""
    inputs: list[Any] = []
    values, key, dtype, dtypes_met = [], 1, None, 0
    for operand in operands:
        if isinstance(operand, Tensor):
            if operand._view:
                operand._catch_up()
            key += key + operand._requires_grad
            inputs.append(operand._node)
            operand = operand._array
            if operand.dtype is not dtype:
                dtype = operand.dtype
                dtypes_met += 1
        elif isinstance(operand, (float, int)) and not isinstance(operand, np.generic):
            key += key
            inputs.append(operand)
        else:
            return apply(op, *map(_as_operand, operands), **options)
        values.append(operand)
    tracked, reads_out, unread = op.plans.get(key) or op.plan(key)
    if op.has_masks:  # They have a dtype of their own.
        dtype = getattr(values[op.numeric[0]], "dtype", None) if len(op.numeric) == 1 else None
        dtypes_met = 1
    if dtypes_met != 1 or (dtype is not float32 and dtype is not float64):
        if promoted := _promoted(op, operands, values):
            return apply(op, *promoted, **options)
        if op.widens and (wide := _widened(op, operands, values)):
            return apply(op, *wide, **options)._cast(dtypes.float16)

    try:
        out = quietly().run(op.forward, *values, **options)
    except ValueError as error:
        shapes = " and ".join(str(np.shape(value)) for value in values)
        raise ValueError(f"{op.name} got shape {shapes}: {error}. {op.hint}") from None
    if type(out) is tuple:
        out, *spare = out
        values += spare
    result = object.__new__(Tensor)
    result._grad = result._view = result._node = result._stepped = None
    if not isinstance(out, ndarray):
        out = np.asarray(out)  # A NumPy scalar could not be written in place.
    elif out.base is not None or out is values[0] or out is operand:
        out, result._view = _settle_sharing(op, out, operands)
    result._array = out

    if tracked and mode.enabled and out.dtype.kind == "f":
        if None in inputs:  # A leaf gets its node on first use.
            inputs = [x._current_node() if isinstance(x, Tensor) else x for x in operands]
        # Keep the values that the rules will read, and the leaves', from which the rest follow.
        for position in unread:
            if type(source := inputs[position]) is Node and source.op:
                values[position] = source
        saved = [out if reads_out else None, *values]
        result._node = Node(out, op, inputs, tracked, saved, options)
    result._requires_grad = result._node is not None
    return result


def _promoted(op: Op, operands: Sequence[Any], values: list[Value]) -> list[Any] | None:
    """The operands in one dtype, if they are not yet. Masks and labels keep their own."""
    numeric = op.numeric or range(len(values))
    first = values[numeric[0]]
    if len(numeric) == 1 and isinstance(first, ndarray):
        dtype = first.dtype
    else:
        dtype = dtypes.result_type([values[i] for i in numeric])
    if dtype.kind != "f" and not op.integers:
        dtype = dtypes.get_default_dtype()
    ready, changed, has_array = list(operands), False, False
    for i in numeric:
        if isinstance(values[i], ndarray):
            has_array = True
            if values[i].dtype != dtype:
                ready[i], changed = ready[i]._cast(dtype), True
    if not has_array:
        ready[numeric[0]], changed = wrap(to_array(first, dtype)), True
    return ready if changed else None


def _widened(op: Op, operands: Sequence[Any], values: list[Value]) -> list[Any] | None:
    """float16 operands as float32: sums and counts soon outgrow their range."""
    halves = [i for i in op.numeric if getattr(values[i], "dtype", None) is dtypes.float16]
    return [x.float() if i in halves else x for i, x in enumerate(operands)] if halves else None


def _as_operand(data: Any) -> Any:
    if isinstance(data, (np.number, np.bool_)):
        data = data.item()
    return data if isinstance(data, (int, float)) else as_input(data)


def as_input(data: Any) -> Tensor:
    """A tensor as it is. Other data is copied if a graph might keep it until `backward()`."""
    if isinstance(data, Tensor):
        return data
    tensor = wrap(to_array(data, copy=mode.enabled))
    if isinstance(data, ndarray):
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
    if not (output._requires_grad or output.requires_grad):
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
        seed = fresh(constant(1, array.dtype, array.shape)[()])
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
    seeds: Gradients,
    retain_graph: bool | None,
    create_graph: bool,
    trail: Trail,
    targets: Collection[Node] = (),
) -> Gradients:
    if not create_graph:
        return walk(seeds, bool(retain_graph), trail, targets)
    with enable_grad():
        return walk(seeds, retain_graph is not False, trail, targets, _as_tensors)


def _as_tensors(node: Node, grad: Value, saved: list[Value]) -> tuple[Tensor, list[Value]]:
    """On tensors, the same rules build a graph of the gradient: that is all `create_graph` is."""
    tracked = [-1, *node.tracked]
    values = [
        wrap(value, source, position in tracked) if isinstance(value, ndarray) else value
        for position, (source, value) in enumerate(zip((node, *node.inputs), saved), -1)
    ]
    # Spare arrays have no history, so the rule must compute them again.
    return as_input(grad), values + [x for x in saved[len(values) :] if callable(x)]


def owned(grad: Value) -> Tensor:
    """A gradient as a tensor with memory of its own."""
    if isinstance(grad, Tensor):
        with enable_grad():
            return apply(clone, grad)
    return wrap(fresh(grad.copy() if isinstance(grad, ndarray) else np.array(grad)))


def _backward(loss: Tensor, seed: Value, retain_graph: bool | None, create_graph: bool) -> None:
    root = loss._current_node()
    trail = mistakes.before_backward(root, loss._array)
    grads = run_walk({root: seed}, retain_graph, create_graph, trail)
    mistakes.after_backward(root, grads, trail, create_graph)
    # Only now, when nothing can go wrong any more, does any `.grad` change.
    with _DEPOSITING:
        _deposit(grads, seed, create_graph)


_DEPOSITING = threading.RLock()


def _deposit(grads: Gradients, seed: Value, create_graph: bool) -> None:
    # A rule's result needs no copy, unless it is a view or was handed to several inputs.
    shared = len({id(seed), *map(id, grads.values())}) <= len(grads)
    for node, grad in grads.items():
        tensor = node.holder and node.holder()
        if tensor is None or not tensor._requires_grad:
            continue
        if tensor._grad is None:
            is_own = grad.__class__ is ndarray and grad.base is None and not shared
            tensor._grad = wrap(grad) if is_own and grad.flags.c_contiguous else owned(grad)
        elif create_graph:
            with enable_grad():
                tensor._grad = tensor._grad + grad
        else:
            mistakes.check_accumulation(tensor._grad)
            total = tensor._grad._array
            total += grad
            note_write(total)
