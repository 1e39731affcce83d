"""An optimizer's bookkeeping: its groups and its state, and saving and copying them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

from ..checks.overwrites import BY_OPTIMIZER, note_writes, tick
from ..engine.op import Array
from ..engine.tensor import Tensor
from ..tracing import as_operand
from . import mistakes
from .bundle import Bundle, Entry, State, widened
from .bundling import Bundling, bundled_copy, check_writable
from .groups import Group, Params, checked_group, listed_groups, read_settings
from .state_dicts import check_loaded_shapes, packed_state, unpacked_state

# With a smaller `eps` than this, even a tiny average shapes the step, so none is flushed to zero.
_SMALLEST_FLUSHING_EPS = 1e-11

Update = tuple[Array, Array, Entry, Group]  # The weights, their gradient, state and settings.


def _without_state(params: list[Any], settings: Group, maximize: Any) -> list[Update]:
    """One update for each parameter. NumPy takes `lr` faster as an array of the right dtype."""
    updates: list[Update] = []
    lr, dtype = settings.get("lr", 0), None
    for param in params:
        weights, grad = param.array, param.stored_grad.array
        if not weights.flags.writeable:
            check_writable(param)
        if grad.dtype is not dtype:
            grad = widened(grad)
            dtype = grad.dtype
            settings = {**settings, "lr": as_operand(lr, dtype)}
        updates.append((weights, -grad if maximize else grad, {}, settings))
    return updates


class Bookkeeping:
    """All of `Optimizer` that is not about gradient descent."""

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.state: State = defaultdict(dict)
        self._setting_names = tuple(name for name in defaults if name != "maximize")
        self._start()
        for group in listed_groups(params):
            self.add_param_group(group)
        if not any(group["params"] for group in self.param_groups):
            raise ValueError(
                "The optimizer got no parameters. Pass a fresh model.parameters(), and keep "
                "layers as attributes or in an nn.ModuleList, not in a plain list."
            )

    def _start(self) -> None:
        self._bundling = Bundling({})
        self._made_at, self._has_stepped, self.used_by = tick(), False, (object(), False)
        mistakes.note_optimizer(self)

    def add_param_group(self, param_group: Group) -> None:
        """Train more parameters, given as {"params": [...]} with any settings of their own."""
        self.param_groups.append(checked_group(param_group, self.defaults, self.param_groups))

    def _state_names(self, group: Group) -> tuple[str, ...]:
        """The arrays that `update` finds in its `state`, beside "step" and "scratch"."""
        return ()

    def _start_value(self, group: Group) -> float:
        """What those arrays are filled with at first."""
        return 0

    def _begin_step(self) -> list[Update]:
        """The arguments of each `update`. Every check comes first, so an error changes nothing.

        Small parameters that have state come several at a time, joined into one vector.
        """
        updates: list[Update] = []
        grads, written, bundled = [], [], []
        for group in self.param_groups:
            settings, names = read_settings(group, self._setting_names), self._state_names(group)
            params = []
            for param in group["params"]:
                if param.stored_grad is not None:
                    params.append(param)
                    grads.append(param.stored_grad)
                    written.append(param.array)
            if names:
                bundled.append((group, settings, self._bundles(group, names, params)))
            else:
                updates += _without_state(params, settings, group.get("maximize"))
        mistakes.check_step(self, grads)
        for group, settings, bundles in bundled:
            flushes = settings.get("eps", 1) >= _SMALLEST_FLUSHING_EPS
            for bundle in bundles:
                weights, grad, state = bundle.begin_step(flushes)
                updates.append((weights, -grad if group.get("maximize") else grad, state, settings))
                written += bundle.memory
        note_writes(written, BY_OPTIMIZER)  # A graph that has saved the old values must notice.
        return updates

    def _bundles(self, group: Group, names: tuple[str, ...], params: list[Tensor]) -> list[Bundle]:
        """These parameters of a group, in bundles that have the named state."""
        bundles = self._bundling.find(params, names, self.state)
        if bundles is None:
            start = self._start_value(group)
            self._bundling = self._bundling.renewed(params, names, start, self.state)
            bundles = self._bundling.bundles(params)
        return bundles

    def state_dict(self) -> dict[str, Any]:
        """A copy of the settings and the state, in PyTorch's layout."""
        return packed_state(self.param_groups, self.state)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over a copy of saved settings and state. If they do not fit, nothing changes."""
        settings, state = unpacked_state(state_dict, self.param_groups, self.defaults)
        for saved, group in zip(settings, self.param_groups):
            check_loaded_shapes(group["params"], self._state_names(saved), state)
        for saved, group in zip(settings, self.param_groups):
            group.update(saved)
        self.state.clear()
        self.state.update(state)
        self._resume()

    def _resume(self) -> None:
        """Set up now what the first step would, so that a compiled step replays from its first
        call and rounds as the unbroken run does."""
        self._has_stepped |= bool(self.state) or not self._state_names(self.param_groups[0])
        bundle_of: dict[Tensor, Bundle] = {}
        for group in self.param_groups:
            if names := self._state_names(group):
                bundle_of |= bundled_copy(group["params"], names, self.state)
        self._bundling = Bundling(bundle_of)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_bundling": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._start()
        # A parameter that refers to its optimizer is still being rebuilt, and has no array yet.
        if all(hasattr(param, "array") for group in self.param_groups for param in group["params"]):
            self._resume()

    def __copy__(self) -> Self:
        """A shallow copy shares the state, so unlike `__setstate__` it must not move it."""
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def __repr__(self) -> str:
        groups = [{k: v for k, v in group.items() if k != "params"} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"
