"""`Function`: an op of the user's own, written on tensors as in PyTorch."""

import functools
import weakref
from typing import Any

import numpy as np

from ..core.grad_mode import mode, no_grad, set_grad_enabled
from ..core.graph import Node, check_saved
from ..core.tensor import Tensor, as_input, wrap
from ..core.unsupported import unknown_name
from ..core.writes import owner, tick
from ..ops.op import Op, Value
from ..ops.recordable import plain_only


class Context:
    """What `forward` leaves for `backward`: any attributes, and `save_for_backward`."""

    def __init__(self, name: str, inputs: tuple[Any, ...]) -> None:
        self.needs_input_grad = tuple(isinstance(x, Tensor) and x.requires_grad for x in inputs)
        self._name = name
        self._saved: list[Any] = []
        self._saved_at = 0
        # Weak, or a saved output would keep its own node alive in a cycle.
        self._output_nodes: dict[int, weakref.ref[Node]] = {}

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self._saved = [x if x is None else as_input(x) for x in tensors]

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        found = list(self._saved)
        for position, saved in enumerate(found):
            if saved is not None and self._saved_at:
                check_saved(saved._array, self._saved_at, self._name)
            if link := self._output_nodes.get(position):
                found[position] = wrap(saved._array, link(), link() is not None)
        return tuple(found)

    def _seal(self, output_nodes: dict[int, Node]) -> None:
        """Keep the saved tensors as they are now, whatever their `.data` is later set to."""
        self._saved_at = tick()
        for position, saved in enumerate(self._saved):
            if saved is not None:
                if id(saved) in output_nodes and not saved.requires_grad:
                    self._output_nodes[position] = weakref.ref(output_nodes[id(saved)])
                self._saved[position] = wrap(saved._array, saved._node, saved._requires_grad)

    def __getattr__(self, name: str) -> Any:
        unknown_name("ctx", name)


class _Backward:
    """Runs the user's `backward` once for each gradient of one output, and shares the results."""

    def __init__(self, function: Any, context: Context, outputs: tuple[Any, ...], own: int) -> None:
        self.function, self.context, self.own = function, context, own
        self.outputs = [(out.shape, out.dtype) for out in outputs]
        self.latest: tuple[Value, tuple[Any, ...]] = (None, ())

    def __call__(self, g: Value) -> tuple[Any, ...]:
        if self.latest[0] is not g:
            grads = [wrap(np.zeros(shape, dtype)) for shape, dtype in self.outputs]
            grads[self.own] = g.clone() if isinstance(g, Tensor) else wrap(np.array(g))
            with set_grad_enabled(isinstance(g, Tensor)):
                results = self.function.backward(self.context, *grads)
            results = tuple(results) if isinstance(results, (tuple, list)) else (results,)
            arity = len(self.context.needs_input_grad)
            if len(results) < arity or any(x is not None for x in results[arity:]):
                raise RuntimeError(
                    f"{self.function.__name__}.backward returned {len(results)} gradients for "
                    f"{arity} inputs. Return one for each input of forward; None will do."
                )
            self.latest = (g, results)
        return self.latest[1]


def _rule(slot: int, position: int, g: Value, out: Value, *saved: Value) -> Value:
    result = saved[-1](g)[position]
    if result is None:
        return np.zeros(saved[slot].shape, saved[slot].dtype)
    return as_input(result) if isinstance(g, Tensor) else as_input(result)._array.copy()


class FunctionOp(Op):
    """The record for one call. Its rules run only on numbers, so `explain` shows just its name."""

    def __init__(self, function: Any, positions: list[int]) -> None:
        super().__init__(function.__name__, lambda *inputs: None)
        self.rules = tuple(functools.partial(_rule, *pair) for pair in enumerate(positions))
        # The first slot stands for all that was saved: it is empty once that has been let go.
        self.reads = ((0,),) * len(positions)


class Function:
    """Subclass it with static `forward(ctx, *inputs)` and `backward(ctx, *grads)`; call `apply`."""

    forward: Any
    backward: Any
    setup_context: Any = None

    def __call__(self, *inputs: Any) -> Any:
        raise TypeError(f"Call {type(self).__name__}.apply(x), not an instance of it.")

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        plain_only("an autograd.Function may run any code; write it as a tg.Op")
        context = Context(cls.__name__, inputs)
        with no_grad():
            returned = cls.forward(*inputs) if cls.setup_context else cls.forward(context, *inputs)
            if cls.setup_context:
                cls.setup_context(context, inputs, returned)
            outputs = tuple(map(as_input, returned if isinstance(returned, tuple) else [returned]))
        positions = [i for i, x in enumerate(inputs) if isinstance(x, Tensor)]
        tensors = [inputs[i] for i in positions]
        nodes = [x._current_node() for x in tensors]
        tracked = [slot for slot, x in enumerate(tensors) if x._requires_grad]
        values = [node if node.op else x._array for x, node in zip(tensors, nodes)]

        results, output_nodes = [], {}
        for own, output in enumerate(outputs):
            shares = any(owner(output._array) is owner(x._array) for x in tensors)
            result = wrap(output._array.copy() if shares else output._array)
            if tracked and mode.enabled and output.dtype.kind == "f":
                saved = [result._array.copy(), *values, _Backward(cls, context, outputs, own)]
                node = Node(output, FunctionOp(cls, positions), nodes, tracked, saved, {})
                result._node = output_nodes[id(output)] = node
                result._requires_grad = True
            results.append(result)
        context._seal(output_nodes)
        return tuple(results) if isinstance(returned, tuple) else results[0]
