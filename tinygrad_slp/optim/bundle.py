"""Updating several small parameters as one vector, since each NumPy call has a fixed cost."""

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


class Bundle:
    """Parameters with one dtype and one step count, and their optimizer state as flat arrays."""

    def __init__(self, params: list[Tensor], names: tuple[str, ...], state: State) -> None:
        self.params = params
        self.dtype = params[0].dtype
        stops = np.cumsum([param.numel() for param in params]).tolist()
        self.spans = [slice(start, stop) for start, stop in zip([0, *stops], stops)]
        self.arrays = {name: np.zeros(stops[-1], self.dtype) for name in names}
        self.steps = np.array(_steps_taken(params[0], state))
        # Averages decay into subnormal numbers, which are slow on many CPUs. Above this floor
        # they stay normal for a whole period. float16 has too little range to give any away.
        self.floor = float(np.finfo(self.dtype).tiny) * (1e8 if self.dtype.itemsize > 2 else 0)
        self.entries = []
        for param, span in zip(params, self.spans):
            entry = {name: wrap(x[span].reshape(param.shape)) for name, x in self.arrays.items()}
            earlier = state.get(param, {})
            for name in entry.keys() & earlier.keys():
                entry[name].copy_(earlier[name])
            # Read-only, as a replaced value would come loose from the flat array.
            self.entries.append(MappingProxyType({"step": wrap(self.steps), **entry}))
        if names:
            state.update(zip(params, self.entries))

    def is_current(self, state: State) -> bool:
        for param, entry in zip(self.params, self.entries):
            if param._array.dtype != self.dtype or (self.arrays and state.get(param) is not entry):
                return False
        return True

    def begin_step(self) -> None:
        if self.arrays:
            self.steps[...] = steps = number(self.steps) + 1
            due = steps % _FLUSH_PERIOD == 0
            for array in self.arrays.values():
                flush(array, self.floor, due)

    def joined(self, arrays: list[Value]) -> Value:
        return arrays[0].reshape(-1) if len(arrays) == 1 else np.concatenate(arrays, None)

    def subtract(self, change: Value) -> None:
        for param, span in zip(self.params, self.spans):
            values = param._array
            values -= change[span].reshape(values.shape)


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
