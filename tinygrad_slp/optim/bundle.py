"""Updating several small parameters as one vector, since each NumPy call has a fixed cost.

The state stays the user's. Each entry is an ordinary tensor that begins as a view of a bundle's
vector and is never moved afterwards. A parameter whose entries are replaced leaves its bundle.
"""

import itertools
import math
import operator
from typing import Any, Self

import numpy as np

from ..engine.op import Array
from ..engine.tensor import Tensor
from ..tracing import active, all_true, as_float, flush_tiny

Arrays = dict[str, Array]
# A parameter's state. An update gets it as arrays, with "step" as a number, and with "scratch": an
# array that it may overwrite, or None.
Entry = dict[str, Any]
State = dict[Tensor, Entry]

_FLUSH_PERIOD = 128
# Averages decay into subnormal numbers, which are slow on many CPUs. From this many times the
# smallest normal number, they take longer than a period to get there.
_FLUSH_MARGIN = 1e8

_form_of = operator.attrgetter("array.shape", "array.dtype", "array.flags.writeable")


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float16 is too narrow for an update: it rounds `eps` and most squared gradients to 0."""
    return np.promote_types(dtype, np.float32)


def widened(array: Array) -> Array:
    """The array in its working dtype."""
    return array if array.itemsize > 2 else array.astype(np.float32)


def cut(vector: Array, shapes: list[Any]) -> list[Array]:
    """Views of a vector's consecutive parts, in these shapes."""
    parts, start = [], 0
    for shape in shapes:
        stop = start + math.prod(shape)
        parts.append(vector[start:stop].reshape(shape))
        start = stop
    return parts


class Member:
    """A parameter and the arrays of its state, as they were when it was bundled."""

    _fixed = True

    def __init__(self, param: Tensor, names: tuple[str, ...], state: State) -> None:
        self.param, self.weights = param, param.array
        self.views = [(key, state[param][key].array) for key in ("step", *names)]
        self.form = _form_of(param)


def are_unchanged(members: list[Member], state: State) -> bool:
    """Whether each parameter has kept its shape and dtype, and each entry its memory."""
    try:
        for member in members:
            param = member.param
            if param.array is not member.weights and _form_of(param) != member.form:
                return False
            entry: Any = state.get(param)
            for key, view in member.views:
                if entry[key].array is not view:
                    return False
    except (AttributeError, KeyError, TypeError):  # An entry is gone, or is no tensor.
        return False
    return True


class Bundle:
    """Parameters that have taken equally many steps, and the memory that their state is in.

    `counts` has each one's "step". `arrays` has the other entries: joined into vectors, or for a
    lone parameter in its own shape.
    """

    # Only the arrays' values ever change, so a compiled step need not guard the rest.
    _fixed = True

    def __init__(self, params: list[Tensor], counts: Array, arrays: Arrays, state: State) -> None:
        self.params, self.counts, self.arrays = params, counts, arrays
        self.names, self.count = tuple(arrays), counts[0, ...]
        self.memory = [counts, *arrays.values()]
        self.members = [Member(param, self.names, state) for param in params]
        first = arrays[self.names[0]]
        self.floor = float(np.finfo(first.dtype).tiny) * _FLUSH_MARGIN
        self.is_joined = len(params) > 1
        self.operands: Entry = {**arrays, "scratch": None}
        if self.is_joined:
            shapes = [param.shape for param in params]
            self.offsets = [0, *itertools.accumulate(map(math.prod, shapes))]
            self.grad, self.change = np.zeros_like(first), np.zeros_like(first)
            self.operands["scratch"] = self.change
            self.grad_parts = list(zip(params, cut(self.grad, shapes)))
            self.change_parts = list(zip(params, cut(self.change, shapes)))

    def is_current(self, names: tuple[str, ...], state: State) -> bool:
        """Whether the members are as they were bundled, and their counts still agree."""
        if names != self.names or not are_unchanged(self.members, state):
            return False
        if not self.is_joined:
            return True
        if active.recorder:
            return all_true(self.counts == self.count)
        return len(set(self.counts.tolist())) == 1  # The same, in a quarter of the time.

    def part(self, start: int, stop: int, state: State) -> "Bundle":
        """A bundle of two or more neighbouring parameters, on the same memory."""
        first, last = self.offsets[start], self.offsets[stop]
        arrays = {name: vector[first:last] for name, vector in self.arrays.items()}
        return Bundle(self.params[start:stop], self.counts[start:stop], arrays, state)

    def begin_step(self, flushes: bool) -> tuple[Any, Array, Entry]:
        """Count the step, and return the weights, the gradient and the state to update."""
        self.counts[...] = step = as_float(self.count) + 1
        param: Any  # It is known to have a gradient.
        weights: Array | JoinedWeights
        if self.is_joined:
            weights, grad = JoinedWeights(self), self.grad
            for param, part in self.grad_parts:
                part[...] = param.stored_grad.array
        else:
            param = self.params[0]
            weights, grad = param.array, widened(param.stored_grad.array)
        if flushes and (is_due := step % _FLUSH_PERIOD == 0) is not False:
            flush_tiny(self.arrays.values(), self.floor, is_due)
        return weights, grad, {**self.operands, "step": step}


class JoinedWeights:
    """A bundle's weights, which act as one vector `w` in `number * w` and `w -= change`."""

    __array_ufunc__ = None

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def __rmul__(self, factor: float) -> Array:
        return factor * widened(np.concatenate([p.array for p in self.bundle.params], None))

    def __isub__(self, change: Array) -> Self:
        if change is not self.bundle.change:
            self.bundle.change[...] = change  # Already cut into parts, which pays for this copy.
        for param, part in self.bundle.change_parts:
            weights = param.array
            weights -= part
        return self
