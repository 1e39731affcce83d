"""Running a user's model for a picture, so that their training goes on as if it had not run."""

import contextlib
import copy
import functools
import inspect
import random
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from ..arrays.sampling import default_generator
from ..nn import Module

Model = Callable[..., Any]  # A module, or any function from rows of inputs to rows of outputs.
M = TypeVar("M", bound=Model)

_SEARCH_DEPTH = 4
_LARGEST_CONTAINER = 1000


@contextlib.contextmanager
def borrowed(model: M) -> Iterator[M]:
    """The model in eval mode. Afterwards its modes and the random generators are as they were.

    A module is copied, since its `forward` may keep anything. A function cannot be, so the modules
    that it refers to are switched and switched back.
    """
    if not callable(model):
        raise TypeError(f"The model is a {type(model).__name__}. Pass a Module or a function.")
    if isinstance(model, Module):
        model = copy.deepcopy(model)
        model.eval()
    training = [module for module in _modules_used_by(model) if module.training]
    ours, numpys, pythons = (
        default_generator().get_state(),
        np.random.get_state(),
        random.getstate(),
    )
    try:
        for module in training:
            module.training = False
        yield model
    finally:
        for module in training:
            module.training = True
        default_generator().set_state(ours)
        np.random.set_state(numpys)
        random.setstate(pythons)


def _modules_used_by(model: Model) -> set[Module]:
    found: set[Module] = set()
    level: dict[int, object] = {id(model): model}
    for _ in range(_SEARCH_DEPTH + 1):
        found.update(*[item.modules() for item in level.values() if isinstance(item, Module)])
        level = {id(part): part for item in level.values() for part in _parts(item)}
    return found


def _parts(item: object) -> list[object]:
    """What a function, container or object refers to."""
    if isinstance(item, (Module, type)) or inspect.ismodule(item):
        return []
    if inspect.isfunction(item):
        variables = inspect.getclosurevars(item)
        return [*variables.nonlocals.values(), *variables.globals.values(), item.__defaults__]
    if inspect.ismethod(item):
        return [item.__self__, item.__func__]
    if isinstance(item, functools.partial):
        return [item.func, *item.args, *item.keywords.values()]
    if isinstance(item, (list, tuple, dict)):
        members = item.values() if isinstance(item, dict) else item
        return list(members) if len(item) <= _LARGEST_CONTAINER else []
    return list(getattr(item, "__dict__", {}).values())
