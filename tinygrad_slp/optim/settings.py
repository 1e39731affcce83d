"""Checking an optimizer's parameter groups, and packing them with its state for a checkpoint."""

import copy
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..engine.tensor import Tensor
from ..functions.creation import tensor
from ..tracing import plain_only

Group = dict[str, Any]

_UPPER_LIMITS = {"betas": 1.0} | dict.fromkeys(
    ("lr", "momentum", "weight_decay", "eps", "alpha"), math.inf
)


def _checked_settings(group: Group) -> Group:
    """NumPy scalars become Python's, which never widen float32."""
    settings = {
        name: value.item() if isinstance(value, (np.generic, Tensor)) else value
        for name, value in group.items()
        if name != "params"
    }
    if "betas" in settings and len(settings["betas"]) != 2:
        raise ValueError(f"betas is a pair such as (0.9, 0.999), not {settings['betas']}.")
    for name in settings.keys() & _UPPER_LIMITS.keys():
        for value in settings[name] if name == "betas" else [settings[name]]:
            if not isinstance(value, numbers.Real) or not 0 <= float(value) < _UPPER_LIMITS[name]:
                what = "The learning rate lr" if name == "lr" else name
                limit = "and below 1" if name == "betas" else "and finite, such as 0.01"
                raise ValueError(f"{what} must be a number of 0 or more {limit}, not {value!r}.")
    return settings


def checked_group(group: Group, defaults: Group, others: list[Group]) -> Group:
    plain_only("it sets up an optimizer")
    if not isinstance(group, dict) or "params" not in group:
        raise TypeError('A parameter group is a dict such as {"params": [w], "lr": 0.1}.')
    params = group["params"]
    if callable(params) or isinstance(params, set):
        raise TypeError(
            f"The optimizer got a {type(params).__name__}. Pass model.parameters() or a list."
        )
    listed = [params] if isinstance(params, Tensor) else list(params)
    listed = [x[1] if isinstance(x, tuple) and len(x) == 2 else x for x in listed]  # Named ones.
    for param in listed:
        if not isinstance(param, Tensor):
            raise TypeError(
                f"The optimizer got a {type(param).__name__}, but can only train tensors. "
                "Use Tensor(data, requires_grad=True), or model.parameters()."
            )
        if not param.is_leaf:
            raise ValueError(
                "The optimizer got the result of an op, which never receives a gradient. Make it "
                "a leaf: (tg.randn(3) * 0.1).requires_grad_(), or nn.Parameter(...)."
            )
    if {param for other in others for param in other["params"]}.intersection(listed):
        raise ValueError("A parameter is in two groups, whose settings may differ. Keep it in one.")
    return {"params": list(dict.fromkeys(listed)), **_checked_settings(defaults | group)}


def packed_state(groups: list[Group], state: Mapping[Tensor, Any]) -> dict[str, Any]:
    plain_only("it reads an optimizer's state")
    number = {p: i for i, p in enumerate(p for group in groups for p in group["params"])}
    return {
        "state": {i: copy.deepcopy(dict(state[p])) for p, i in number.items() if state.get(p)},
        "param_groups": [
            {**group, "params": [number[p] for p in group["params"]]} for group in groups
        ],
    }


def unpacked_state(
    packed: Any, groups: list[Group], defaults: Group
) -> tuple[list[Group], dict[Tensor, Any]]:
    plain_only("it loads an optimizer's state")

    def misfit(problem: str) -> ValueError:
        return ValueError(
            f"The state dict does not fit this optimizer: {problem}. Pass the state_dict() of an "
            "optimizer of the same kind, over the same model."
        )

    if not isinstance(packed, Mapping) or not {"state", "param_groups"} <= packed.keys():
        raise misfit('it needs the keys "state" and "param_groups"')
    saved_groups = packed["param_groups"]
    counts = [[len(group["params"]) for group in side] for side in (saved_groups, groups)]
    if counts[0] != counts[1]:
        raise misfit(f"its groups have {counts[0]} parameters, not {counts[1]}")
    state = {}
    for saved, group in zip(saved_groups, groups):
        if missing := sorted(defaults.keys() - saved.keys()):
            raise misfit(f"it lacks the settings {missing}")
        for key, param in zip(saved["params"], group["params"]):
            entry = {
                name: tensor(value) if hasattr(value, "shape") else copy.deepcopy(value)
                for name, value in packed["state"].get(key, {}).items()
                if value is not None
            }
            for name, value in entry.items():
                if isinstance(value, Tensor) and name != "step" and value.shape != param.shape:
                    raise misfit(f"{name} of parameter {key} is {value.shape}, not {param.shape}")
            if entry:
                state[param] = entry
    return [_checked_settings(saved) for saved in saved_groups], state
