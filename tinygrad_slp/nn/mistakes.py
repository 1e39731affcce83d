"""The mistakes that show in a module: layers that it hides, and state that it shares."""

import weakref
from collections.abc import Iterable
from typing import Any

from ..checks.mistakes import latest
from ..checks.overwrites import BY_OPTIMIZER, owner, written_since
from ..checks.warning import warn

_with_containers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def note_container(module: Any) -> None:
    """The module holds a plain list or dict, which may come to hold layers."""
    _with_containers[id(module)] = module


def check_hidden_layers(optimized: Iterable[Any]) -> None:
    if not _with_containers:
        return
    with_gradient, optimized = set(latest.backward[1]), set(optimized)
    for module in list(_with_containers.values()):
        for name, held in list(vars(module).items()):
            if name.startswith("_") and name[1:] in ("modules", "parameters", "buffers"):
                continue
            hidden = [param for param in _held_parameters(held) if param.node in with_gradient]
            if hidden:
                known = optimized.union(module.parameters())
                if not known.issuperset(hidden):
                    warn(
                        "unregistered layer",
                        f"The layers in {type(module).__name__}.{name} get gradients but never "
                        f"train: parameters() does not look inside a plain {type(held).__name__}. "
                        "Use nn.ModuleList, or freeze them with requires_grad_(False).",
                    )


def _held_parameters(held: Any, levels: int = 3) -> list[Any]:
    if not levels or not isinstance(held, (list, tuple, dict)):
        return list(held.parameters()) if levels < 3 and hasattr(held, "_parameters") else []
    items = held.values() if isinstance(held, dict) else held
    return [param for item in items for param in _held_parameters(item, levels - 1)]


def check_loaded(value: Any, own: Any) -> None:
    """`value` is about to be copied into the model's tensor `own`."""
    taken_at = getattr(value, "taken_at", None)
    if not taken_at or owner(value.array) is not owner(own.array):
        return
    # Writing through the state dict, as weight averaging does, is no training; a manual update is.
    cause, (last_loss, reached) = written_since(own.array, taken_at), latest.backward
    if cause == BY_OPTIMIZER or (cause and last_loss > taken_at and own.node in reached):
        warn(
            "best model",
            "This state dict shares its memory with the model, which has trained on since, so "
            "loading it restores nothing. Keep copy.deepcopy(model.state_dict()) instead.",
        )
