"""What all optimizers share: their parameters and settings, and the loop that updates them."""

import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ..checks.overwrites import BY_OPTIMIZER, note_writes, tick
from ..compat.unsupported import pytorch_methods
from ..engine.grad_mode import enable_grad
from ..engine.op import Value, quietly
from ..engine.tensor import Tensor
from ..tracing import learning_rate
from . import mistakes
from .bundle import Bundle, Plans, array_of, joined
from .settings import Group, checked_group, packed_state, unpacked_state

__all__ = ["Group", "Optimizer"]

_grad_of = operator.attrgetter("stored_grad")


@pytorch_methods
class Optimizer:
    """Holds `param_groups`: dicts of "params" and the settings that apply to them."""

    _decays_gradient = True

    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.state: dict[Tensor, Any] = defaultdict(dict)
        self._start()
        listed = params if isinstance(params, Tensor) or callable(params) else list(params)
        is_grouped = isinstance(listed, list) and listed and isinstance(listed[0], dict)
        for group in listed if is_grouped else [{"params": listed}]:
            self.add_param_group(group)
        if not any(group["params"] for group in self.param_groups):
            raise ValueError(
                "The optimizer got no parameters. Pass a fresh model.parameters(), and keep "
                "layers as attributes or in an nn.ModuleList, not in a plain list."
            )

    def _start(self) -> None:
        self._plans = Plans()
        self._made_at, self._has_stepped, self.used_by = tick(), False, (object(), False)
        mistakes.note_optimizer(self)

    def add_param_group(self, param_group: Group) -> None:
        self.param_groups.append(checked_group(param_group, self.defaults, self.param_groups))

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param.stored_grad = None
                else:
                    param.clear_grad()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move every parameter that has a gradient. A closure is called first, for the loss."""
        loss = None if closure is None else enable_grad()(closure)()
        work = []
        grads: list[Tensor] = []
        for position, group in enumerate(self.param_groups):
            lr = learning_rate(group)
            moving = [param for param in group["params"] if param.stored_grad is not None]
            names = self._state_names(group)
            for bundle in self._plans.bundles(position, moving, names, self.state):
                work.append((group, lr, bundle))
                grads += map(_grad_of, bundle.params)
        mistakes.check_step(self, grads)
        for group, lr, bundle in work:
            quietly().run(self._update, group, lr, bundle)
        return loss

    def _update(self, group: Group, lr: float, bundle: Bundle) -> None:
        weights = list(map(array_of, bundle.params))
        grad = bundle.begin_step()
        if group["maximize"]:
            grad = -grad
        decay = float(group["weight_decay"])
        if decay and self._decays_gradient:
            grad = grad + decay * joined(weights)
        change = self._change(group, lr, grad, bundle)
        if decay and not self._decays_gradient:
            change += lr * decay * joined(weights)
        bundle.subtract(change, weights)
        note_writes(weights, BY_OPTIMIZER)

    def _change(self, group: Group, lr: float, grad: Value, bundle: Bundle) -> Value:
        """What to subtract from the parameters, written into `bundle.scratch` unless it is None."""
        raise NotImplementedError

    def _state_names(self, group: Group) -> tuple[str, ...]:
        """The arrays that `_change` finds in `bundle.arrays`. They start at zero."""
        raise NotImplementedError(f"{type(self).__name__} has no step method. Write one.")

    def state_dict(self) -> dict[str, Any]:
        """A copy of the settings and the state, in PyTorch's layout."""
        return packed_state(self.param_groups, self.state)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over saved settings and state. If they do not fit, nothing changes."""
        settings, state = unpacked_state(state_dict, self.param_groups, self.defaults)
        for group, saved in zip(self.param_groups, settings):
            group.update(saved)
        self.state.clear()
        self.state.update(state)
        if type(self)._state_names is not Optimizer._state_names:
            self._resume()

    def _resume(self) -> None:
        """Set up now what the first step would, so that a compiled step replays from its first
        call and rounds as the unbroken run does."""
        self._has_stepped |= bool(self.state) or not self._state_names(self.param_groups[0])
        for position, group in enumerate(self.param_groups):
            names = self._state_names(group)
            moving = [p for p in group["params"] if (p in self.state if names else p.requires_grad)]
            self._plans.bundles(position, moving, names, self.state)

    def __getstate__(self) -> dict[str, Any]:
        state = defaultdict(dict, {param: dict(entry) for param, entry in self.state.items()})
        return {**vars(self), "state": state, "_plans": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._start()

    def __repr__(self) -> str:
        groups = [{k: v for k, v in group.items() if k != "params"} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"
