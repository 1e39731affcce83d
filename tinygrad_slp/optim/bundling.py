"""Deciding which parameters share a bundle, and making the state that is missing."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..engine.op import Array
from ..engine.tensor import Tensor
from ..functions.creation import tensor
from ..tracing import plain_only
from .bundle import Bundle, State, are_unchanged, cut, working_dtype
from .state_dicts import shared_entries

# A larger parameter gets a bundle to itself, which saves copying its gradient.
_SMALL = 8192


class Bundling:
    """The bundle that each parameter is in. A change makes a new `Bundling`.

    Bundles split when their members part ways, and never merge, so parameters that take turns
    soon settle into bundles of their own.
    """

    _fixed = True

    def __init__(self, bundle_of: dict[Tensor, Bundle]) -> None:
        self.bundle_of = bundle_of

    def find(
        self, params: list[Tensor], names: tuple[str, ...], state: State
    ) -> list[Bundle] | None:
        """The bundles that consist of just these parameters, if they are all current."""
        bundles: dict[Bundle, None] = {}
        members = 0
        for param in params:
            bundle = self.bundle_of.get(param)
            if bundle not in bundles:
                if bundle is None or not bundle.is_current(names, state):
                    return None
                bundles[bundle] = None
                members += len(bundle.params)
        return list(bundles) if members == len(params) else None

    def bundles(self, params: Iterable[Tensor]) -> list[Bundle]:
        """The bundles that any of these parameters are in."""
        return list(dict.fromkeys(filter(None, map(self.bundle_of.get, params))))

    def renewed(
        self, params: list[Tensor], names: tuple[str, ...], start: float, state: State
    ) -> "Bundling":
        """One in which these are whole bundles. State that is missing is filled with `start`."""
        plain_only("the optimizer's state is not set up yet", True)
        for param in params:
            _check_shapes(param, names, state.get(param) or {})
        bundle_of, wanted = dict(self.bundle_of), set(params)
        is_any_joined = any(bundle.is_joined for bundle in bundle_of.values())
        sharing = _sharing(state) if is_any_joined else set()
        for old in self.bundles([*params, *sharing]):
            is_whole = wanted.issuperset(old.params) and sharing.isdisjoint(old.params)
            if is_whole and old.is_current(names, state):
                continue
            for param in old.params:
                del bundle_of[param]
            if old.is_joined and old.names == names:
                bundle_of |= _by_member(_split(old, wanted, sharing, state))
        left = [param for param in dict.fromkeys(params) if param not in bundle_of]
        new = [param for param in left if _start_entry(param, names, start, state)]
        bundle_of |= _by_member(_joined(new, names, state))
        for param in left:
            if param not in bundle_of:
                bundle_of[param] = _alone(param, names, state)
        return Bundling(bundle_of)


def bundled_copy(params: list[Tensor], names: tuple[str, ...], state: State) -> dict[Any, Bundle]:
    """The bundle of each parameter whose state has just been copied, and is whole and unshared."""
    sharing = _sharing(state)

    def is_movable(param: Tensor) -> bool:
        values: list[Any] = [state[param].get(key) for key in ("step", *names)]
        if param in sharing or not all(isinstance(value, Tensor) for value in values):
            return False
        return values[0].numel() == 1 and all(value.shape == param.shape for value in values[1:])

    return _by_member(_joined([p for p in params if state.get(p) and is_movable(p)], names, state))


def check_writable(param: Tensor) -> None:
    """Refuse a parameter that no update could change."""
    if not param.array.flags.writeable:
        raise RuntimeError("A parameter's memory is read-only. Make it from a clone().")


def _shape_of(value: Any) -> tuple[int, ...]:
    return np.shape(value.array if isinstance(value, Tensor) else value)


def _check_shapes(param: Tensor, names: tuple[str, ...], entry: dict[str, Any]) -> None:
    check_writable(param)
    for name in names:
        if entry.get(name) is not None and _shape_of(entry[name]) != param.shape:
            raise RuntimeError(
                f"A parameter has the shape {param.shape}, but its {name} has the shape "
                f"{_shape_of(entry[name])}. Delete optimizer.state[param], or make a new optimizer."
            )
    if entry.get("step") is not None and math.prod(_shape_of(entry["step"])) != 1:
        raise RuntimeError('A parameter\'s state["step"] must be one number, such as tensor(0.).')


def _sharing(state: State) -> set[Tensor]:
    """The parameters that have an entry in common, and so must be updated one after another."""
    return {param for places in shared_entries(state) for param, _ in places}


def _by_member(bundles: list[Bundle]) -> dict[Tensor, Bundle]:
    return {param: bundle for bundle in bundles for param in bundle.params}


def _start_entry(param: Tensor, names: tuple[str, ...], start: float, state: State) -> bool:
    """If none of the arrays is there, begin afresh. The user's other entries stay."""
    if state.get(param) is None:
        state[param] = {}
    entry = state[param]
    if any(entry.get(name) is not None for name in names):
        return False
    entry["step"] = Tensor.holding(np.zeros(()))
    for name in names:
        entry[name] = Tensor.holding(np.full(param.shape, start, working_dtype(param.dtype)))
    return True


def _split(bundle: Bundle, wanted: set[Tensor], sharing: set[Tensor], state: State) -> list[Bundle]:
    """The runs of two or more neighbours that can go on stepping together."""

    def kind(position: int) -> tuple[bool, float] | None:
        member = bundle.members[position]
        if member.param in sharing or not are_unchanged([member], state):
            return None
        return member.param in wanted, float(bundle.counts[position])

    runs = [list(run) for key, run in itertools.groupby(range(len(bundle.params)), kind) if key]
    return [bundle.part(run[0], run[-1] + 1, state) for run in runs if len(run) > 1]


def _joined(params: list[Tensor], names: tuple[str, ...], state: State) -> list[Bundle]:
    """Bundles of these parameters, whose state nobody holds yet, so that it can be moved."""
    alike: dict[Any, list[Tensor]] = {}
    for param in params:
        kind = (param.dtype, float(state[param]["step"]))
        alike.setdefault(kind if param.numel() <= _SMALL else id(param), []).append(param)
    bundles = []
    for members in alike.values():
        if len(members) == 1:
            bundles.append(_alone(members[0], names, state))
            continue
        entries, dtype = [state[param] for param in members], working_dtype(members[0].dtype)
        counts = _moved([entry["step"] for entry in entries], np.dtype(float))
        arrays = {name: _moved([entry[name] for entry in entries], dtype) for name in names}
        bundles.append(Bundle(members, counts, arrays, state))
    return bundles


def _moved(tensors: list[Tensor], dtype: np.dtype[Any]) -> Array:
    """Move tensors into one vector, and return that."""
    vector = np.concatenate([x.array for x in tensors], None).astype(dtype)
    for moving, part in zip(tensors, cut(vector, [x.shape for x in tensors])):
        moving.data = Tensor.holding(part)
    return vector


def _alone(param: Tensor, names: tuple[str, ...], state: State) -> Bundle:
    """A bundle on the very memory that the user's entries have, wherever that can serve."""
    entry, dtype = state[param], working_dtype(param.dtype)
    if entry.get("step") is None:  # PyTorch's SGD keeps a momentum buffer but no count.
        entry["step"] = 1.0
    for key in ("step", *names):
        if entry.get(key) is None:
            entry[key] = np.zeros(param.shape, dtype)
        if not isinstance(entry[key], Tensor):
            entry[key] = tensor(entry[key], dtype=np.float64 if key == "step" else dtype)
        array = entry[key].array
        if not array.flags.writeable or (key != "step" and array.dtype != dtype):
            entry[key].data = Tensor.holding(array.astype(array.dtype if key == "step" else dtype))
    arrays = {name: entry[name].array for name in names}
    return Bundle([param], entry["step"].array.reshape(1), arrays, state)
