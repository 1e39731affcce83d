"""Updating several small parameters as one vector, since each NumPy call has a fixed cost."""

import operator
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from ..core.tensor import Tensor, wrap
from ..ops.op import Value
from ..ops.recordable import flush, number

State = dict[Tensor, Mapping[str, Any]]

# A larger parameter gets a bundle to itself, which saves copying its gradient.
_SMALL = 8192
_FLUSH_PERIOD = 128

_gradient_of = operator.attrgetter("_grad._array")


class Bundle:
    """Parameters with one dtype and one step count, and their optimizer state as flat arrays."""

    _fixed = (
        True  # Only the arrays' values ever change, so a compiled step need not guard the rest.
    )

    def __init__(self, params: list[Tensor], names: tuple[str, ...], state: State) -> None:
        self.params = params
        self.dtype = params[0].dtype
        stops = np.cumsum([param.numel() for param in params]).tolist()
        spans = [slice(start, stop) for start, stop in zip([0, *stops], stops)]
        self.arrays = {name: np.zeros(stops[-1], self.dtype) for name in names}
        self.steps = np.array(_steps_taken(params[0], state))
        # Averages decay into subnormal numbers, which are slow on many CPUs. Above this floor
        # they stay normal for a whole period. float16 has too little range to give any away.
        self.floor = float(np.finfo(self.dtype).tiny) * (1e8 if self.dtype.itemsize > 2 else 0)
        # Several parameters share two vectors, so that each one's part is cut out only once.
        self.grad: Value = None
        self.scratch: Value = None
        if len(params) > 1:
            self.grad, self.scratch = (np.zeros(stops[-1], self.dtype) for _ in range(2))
            self.grad_parts, self.scratch_parts = (
                [vector[span].reshape(param.shape) for param, span in zip(params, spans)]
                for vector in (self.grad, self.scratch)
            )
        for param, span in zip(params, spans):
            entry = {name: wrap(x[span].reshape(param.shape)) for name, x in self.arrays.items()}
            earlier = state.get(param, {})
            for name in entry.keys() & earlier.keys():
                entry[name].copy_(earlier[name])
            # Read-only, as a replaced value would come loose from the flat array.
            if names:
                state[param] = MappingProxyType({"step": wrap(self.steps), **entry})

    def begin_step(self) -> Value:
        """Count the step, and return the gradients as one vector."""
        if self.grad is not None:
            for part, grad in zip(self.grad_parts, map(_gradient_of, self.params)):
                part[...] = grad
        if self.arrays:
            self.steps[()] = steps = number(self.steps) + 1
            flush(self.arrays.values(), self.floor, steps % _FLUSH_PERIOD == 0)
        return self.params[0]._grad._array.ravel() if self.grad is None else self.grad

    def subtract(self, change: Value, weights: list[Value]) -> None:
        parts = [change.reshape(weights[0].shape)] if self.scratch is None else self.scratch_parts
        for values, part in zip(weights, parts):
            values -= part


class Plan:
    """A group's bundles, and the objects that must stay the same for them to be right."""

    _fixed = True

    def __init__(self, facts: list[Any], bundles: list[Bundle]) -> None:
        self.facts, self.bundles = facts, bundles


def joined(arrays: list[Value]) -> Value:
    return arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, None)


def _steps_taken(param: Tensor, state: State) -> float:
    entry = state.get(param)
    # PyTorch's SGD keeps a momentum buffer but no count.
    return float(entry.get("step", 1)) if entry else 0.0


def bundled(params: list[Tensor], names: tuple[str, ...], state: State) -> list[Bundle]:
    alike: dict[Any, list[Tensor]] = {}
    for param in params:
        if not param._array.flags.writeable:
            raise RuntimeError("A parameter's memory is read-only. Make it from a clone().")
        key = (param.dtype, _steps_taken(param, state)) if param.numel() <= _SMALL else id(param)
        alike.setdefault(key, []).append(param)
    return [Bundle(members, names, state) for members in alike.values()]
