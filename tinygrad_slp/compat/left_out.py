"""Errors for the names of PyTorch that are left out. Each says what to write instead."""

import functools
import re
from collections.abc import Callable
from typing import NoReturn

# The first pattern that a name matches gives the advice.
_INSTEAD = {
    r"(?i)conv\w*\d|.*pool|.*[23]d$|unfold": (
        "Convolutions and pooling are left out: use nn.Flatten and nn.Linear."
    ),
    r"(?i)rnn|lstm|gru|transformer|.*attention": (
        "Recurrent layers and attention are left out: loop over the steps with an nn.Linear."
    ),
    r"func$|vmap|jac(rev|fwd)": (
        "Function transforms are left out: use autograd.grad or autograd.functional.jacobian, "
        "and a batch dim or a loop in place of vmap."
    ),
    r"linalg|inverse|svd|det$|qr$|cholesky|eig": (
        "linalg is left out: use x.norm(), or numpy.linalg on x.detach().numpy()."
    ),
    r"(xavier|kaiming)_(uniform|normal)$|(uniform|normal|constant|orthogonal)$": (
        "That spelling is deprecated in PyTorch: write {name}_, with the underscore."
    ),
    r"amp$|autocast|distributed|.*Parallel$|get_device|current_device|synchronize": (
        "Everything runs in one process on the CPU: leave that line out."
    ),
    r"jit$|onnx$": "Use tg.compile for speed, and tg.save(model.state_dict(), path) to export.",
}
_OTHERWISE = (
    "tinygrad_slp has the part of PyTorch that MLPs need: dir({owner}) lists it. Compose what is "
    "missing from tensor operations, or write it as a tg.Op."
)


def unknown_name(owner: str, name: str) -> NoReturn:
    """Raise the error for a name that a module lacks."""
    if name == "Variable":  # `from ... import` would swallow an AttributeError's text.
        raise ImportError("Variable is left out: write tg.tensor(data, requires_grad=True).")
    advice = next((text for found, text in _INSTEAD.items() if re.match(found, name)), _OTHERWISE)
    advice = advice.format(owner=owner, name=name)
    raise AttributeError(f"{owner} has no attribute {name!r}. {advice}")


def unknown_names_of(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""
    return functools.partial(unknown_name, module)


def out_is_left_out(function: str) -> TypeError:
    """The error for an `out=` argument."""
    return TypeError(f"The argument 'out' is left out. Write out.copy_({function}(...)).")
