"""`Tensor`: an array that remembers how it was computed.

`apply` is the forward pass of one op, and `Tensor.backward` starts the backward pass. The operators
and the other methods, which all come down to `apply`, are in `methods/`.
"""

from __future__ import annotations

import weakref
from typing import Any, Self

import numpy as np
from numpy import ndarray

from ..arrays.dtypes import float16, float32, float64
from ..arrays.intake import floats_from, to_array
from ..compat.unsupported import check_device, pytorch_keywords
from ..methods import TensorMethods
from ..methods.operands import promoted, unshared, widened
from ..tracing import as_array
from .backward import backpropagate, seed_for
from .grad_mode import mode
from .graph import Node
from .op import Op, Value, quietly


def apply(op: Op, *operands: Any, **options: Any) -> Tensor:
    """Run an op on tensors and numbers, and add it to the graph if one of them is tracked.

    This runs for every op of every step, so the usual case calls no helper.
    """
    # 1. Take the operands apart: their arrays, their nodes, and which of them are tracked.
    inputs: list[Any] = []
    values, tracked_bits, dtype, dtypes_met = [], 1, None, 0
    for operand in operands:
        if isinstance(operand, Tensor):
            if operand.view_of:
                operand._catch_up()
            tracked_bits = 2 * tracked_bits + operand.is_tracked
            inputs.append(operand.node)
            operand = operand.array
            if operand.dtype is not dtype:
                dtype = operand.dtype
                dtypes_met += 1
        elif isinstance(operand, (float, int)) and not isinstance(operand, np.generic):
            tracked_bits *= 2
            inputs.append(operand)
        else:
            return apply(op, *map(_as_operand, operands), **options)
        values.append(operand)
    tracked, reads_out, unread = op.plans.get(tracked_bits) or op.plan(tracked_bits)

    # 2. Unless they are all float32 or all float64, they may need a cast and a fresh start.
    if op.has_masks:  # A mask keeps its own dtype.
        dtype = getattr(values[op.numeric[0]], "dtype", None) if len(op.numeric) == 1 else None
        dtypes_met = 1
    if dtypes_met != 1 or (dtype is not float32 and dtype is not float64):
        if cast := promoted(op, operands, values, wrap):
            return apply(op, *cast, **options)
        if op.widens and (cast := widened(op, operands, values)):
            return apply(op, *cast, **options).cast(float16)

    # 3. Compute.
    try:
        out = quietly().run(op.forward, *values, **options)
    except ValueError as error:
        shapes = " and ".join(str(np.shape(value)) for value in values)
        raise ValueError(f"{op.name} got shape {shapes}: {error}. {op.hint}") from None
    if type(out) is tuple:
        out, *spare = out
        values += spare
    result = object.__new__(Tensor)
    result.stored_grad = result.view_of = result.node = result.used_by = None
    if type(out) is not ndarray:
        out = as_array(out)  # A NumPy scalar could not be written in place.
    if out.base is not None or out is values[0] or out is operand:
        out, result.view_of = unshared(op, out, operands)
    result.array = out

    # 4. Record it, with the values that the rules will read (and the leaves', for `explain`).
    if tracked and mode.enabled and out.dtype.kind == "f":
        if None in inputs:  # A leaf gets its node on first use.
            inputs = [x.graph_node() if isinstance(x, Tensor) else x for x in operands]
        for position in unread:
            if type(source := inputs[position]) is Node and source.op:
                values[position] = source
        saved = [out if reads_out else None, *values]
        result.node = Node(out, op, inputs, tracked, saved, options)
    result.is_tracked = result.node is not None
    return result


def wrap(array: Value, node: Node | None = None, requires_grad: bool = False) -> Tensor:
    """A tensor on this very array."""
    tensor = object.__new__(Tensor)
    tensor.array = array
    tensor.node = node
    tensor.is_tracked = requires_grad
    tensor.stored_grad = tensor.view_of = tensor.used_by = None
    return tensor


def as_input(data: Any) -> Tensor:
    """A tensor as it is; other data as a copy, which no later change to the data can reach."""
    if isinstance(data, Tensor):
        return data
    tensor = wrap(to_array(data))
    if hasattr(data, "__array_ufunc__"):  # An array or a frame.
        tensor.copied_from = (weakref.ref(data),)
    return tensor


def _as_operand(data: Any) -> Any:
    if isinstance(data, (np.number, np.bool_)):
        data = data.item()
    return data if isinstance(data, (int, float)) else as_input(data)


class Tensor(TensorMethods):
    """A floating-point copy of `data`, or zeros if given a shape, as in `Tensor(2, 3)`."""

    __slots__ = ()

    apply_op = staticmethod(apply)
    holding = staticmethod(wrap)
    of = staticmethod(as_input)

    @pytorch_keywords
    def __init__(self, *data: Any, requires_grad: bool = False, device: Any = None) -> None:
        check_device(device)
        source = data[0] if len(data) == 1 else None
        self.array = floats_from([source.array] if isinstance(source, Tensor) else list(data))
        self.node = self.stored_grad = self.view_of = self.used_by = None
        self.is_tracked = bool(requires_grad)
        if isinstance(source, ndarray):
            self.copied_from = (weakref.ref(source),)
        elif isinstance(source, Tensor) and source.requires_grad and not requires_grad:
            self._adopt(source.clone())

    @pytorch_keywords
    def backward(
        self, gradient: Any = None, retain_graph: bool | None = None, create_graph: bool = False
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it was computed from."""
        seed = seed_for(self, gradient, create_graph)
        quietly().run(backpropagate, self, seed, retain_graph, create_graph, wrap)

    def retain_grad(self) -> None:
        """Have `backward()` fill `.grad` although this is not a leaf."""
        if not self.requires_grad:
            raise RuntimeError("An untracked tensor has no gradient. Set requires_grad=True.")
        self.graph_node().tensor_ref = weakref.ref(self)

    def named(self, name: str) -> Self:
        """Set the name that `explain`, pictures and warnings use, and return this tensor."""
        if not isinstance(name, str) or not name:
            raise TypeError(f"A name is a non-empty string such as 'z', not {name!r}.")
        self.graph_node().name = name
        return self
