"""Updating several small parameters as one vector, since each NumPy call has a fixed cost."""

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.op import Value
from ..engine.tensor import Tensor
from ..tracing import as_float, flush_tiny, plain_only

State = dict[Tensor, Any]

# A larger parameter gets a bundle to itself, which saves copying its gradient.
_SMALL = 8192
_FLUSH_PERIOD = 128

array_of, _gradient_of = map(operator.attrgetter, ("array", "stored_grad.array"))


class Bundle:
    """Parameters with one dtype and one step count, and their optimizer state as flat arrays."""

    # Only the arrays' values ever change, so a compiled step need not guard the rest.
    _fixed = True

    def __init__(self, params: list[Tensor], names: tuple[str, ...], state: State) -> None:
        self.params = params
        self.shapes, dtype = [param.shape for param in params], params[0].dtype
        size = sum(param.numel() for param in params)
        self.arrays = {name: np.zeros(size, dtype) for name in names}
        self.steps = np.array(_steps_taken(params[0], state))
        # Averages decay into subnormal numbers, which are slow on many CPUs. Above this floor
        # they stay normal for a whole period. float16 has too little range to give any away.
        self.floor = float(np.finfo(dtype).tiny) * (1e8 if dtype.itemsize > 2 else 0)
        # Several parameters share two vectors, so that each one's part is cut out only once.
        self.grad: Value = None
        self.scratch: Value = None
        if len(params) > 1:
            self.grad, self.scratch = np.zeros(size, dtype), np.zeros(size, dtype)
            self.grad_parts, self.scratch_parts = self.parts(self.grad), self.parts(self.scratch)

    def parts(self, vector: Value) -> list[Value]:
        pieces = np.split(
            vector, np.cumsum([shape.numel() for shape in self.shapes[:-1]], dtype=int)
        )
        return [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes)]

    def begin_step(self) -> Value:
        """Count the step, and return the gradients as one vector."""
        if self.grad is not None:
            for part, grad in zip(self.grad_parts, map(_gradient_of, self.params)):
                part[...] = grad
        if self.arrays:
            self.steps[()] = steps = as_float(self.steps) + 1
            if (due := steps % _FLUSH_PERIOD == 0) is not False:
                flush_tiny(self.arrays.values(), self.floor, due)
        return self.params[0].stored_grad.array.ravel() if self.grad is None else self.grad

    def subtract(self, change: Value, weights: list[Value]) -> None:
        parts = [change.reshape(weights[0].shape)] if self.scratch is None else self.scratch_parts
        for values, part in zip(weights, parts):
            values -= part


def joined(arrays: list[Value]) -> Value:
    return arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, None)


def _steps_taken(param: Tensor, state: State) -> float:
    entry = state.get(param)
    # PyTorch's SGD keeps a momentum buffer but no count.
    return float(entry.get("step", 1)) if entry else 0.0


def _noticed(method: Any) -> Callable[..., Any]:
    @functools.wraps(method)
    def change(self: "Entry", *args: Any, **kwargs: Any) -> Any:
        self.on_change()
        return method(self, *args, **kwargs)

    return change


class Entry(dict[str, Any]):
    """A parameter's state, as views of its bundle's arrays. Replacing one means new bundles."""

    on_change: Callable[[], None]
    __setitem__, __delitem__, update, pop, clear = map(
        _noticed, (dict.__setitem__, dict.__delitem__, dict.update, dict.pop, dict.clear)
    )

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


class _Plan:
    """A group's bundles, and the objects that must stay the same for them to be right."""

    _fixed = True

    def __init__(self, facts: list[Any], bundles: list[Bundle]) -> None:
        self.facts, self.bundles = facts, bundles


def _facts(params: list[Tensor], names: tuple[str, ...], state: State) -> list[Any]:
    return [*params, *names, *map(state.get, params if names else ()), *map(array_of, params)]


class Plans:
    """Remembers how each group was bundled."""

    def __init__(self) -> None:
        self._by_group: dict[int, _Plan] = {}

    def bundles(
        self, position: int, params: list[Tensor], names: tuple[str, ...], state: State
    ) -> list[Bundle]:
        """These parameters of one group, bundled anew only if something has changed."""
        facts, plan = _facts(params, names, state), self._by_group.get(position)
        if plan and len(facts) == len(plan.facts) and all(map(operator.is_, facts, plan.facts)):
            return plan.bundles
        plain_only("the optimizer's state is not set up yet", True)
        alike: dict[Any, list[Tensor]] = {}
        for param in params:
            _check(param, names, state)
            key = (
                (param.dtype, _steps_taken(param, state)) if param.numel() <= _SMALL else id(param)
            )
            alike.setdefault(key, []).append(param)
        bundles = [Bundle(members, names, state) for members in alike.values()]
        for bundle in bundles if names else ():
            self._move_state(bundle, state)
        self._by_group[position] = _Plan(_facts(params, names, state), bundles)
        return bundles

    def _move_state(self, bundle: Bundle, state: State) -> None:
        steps = Tensor.holding(
            np.broadcast_to(bundle.steps, ())
        )  # Read-only, as the bundle shares it.
        parts = {name: bundle.parts(array) for name, array in bundle.arrays.items()}
        for position, param in enumerate(bundle.params):
            views = {name: Tensor.holding(arrays[position]) for name, arrays in parts.items()}
            earlier = state.get(param, {})
            for name in views.keys() & earlier.keys():
                views[name].copy_(earlier[name])
            state[param] = entry = Entry(step=steps, **views)
            entry.on_change = functools.partial(_forget, weakref.ref(self))


def _forget(plans: "weakref.ref[Plans]") -> None:
    if alive := plans():
        alive._by_group.clear()


def _check(param: Tensor, names: tuple[str, ...], state: State) -> None:
    if not param.array.flags.writeable:
        raise RuntimeError("A parameter's memory is read-only. Make it from a clone().")
    earlier = state.get(param, {})
    if any(earlier[name].shape != param.shape for name in names if name in earlier):
        raise RuntimeError(
            f"A parameter's shape has changed to {param.shape}. Make a new optimizer."
        )
