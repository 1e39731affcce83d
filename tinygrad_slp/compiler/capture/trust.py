"""Which functions and classes a recording may call without looking inside."""

import builtins
import math
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from ...checks.warning import in_library
from .guards import is_bare
from .traced_array import OTHER_FUNCTIONS, PURE_FUNCTIONS

# These declare their own effects, through `tracing`.
_TRUSTED_FLOORS = (
    "tracing",
    "ops",
    "engine",
    "checks",
    "walks",
    "arrays",
    "methods",
    "functions",
    "compat",
    "autograd",
    "nn",
    "optim",
)

_BUILTINS = """
    abs all any bool dict divmod enumerate float getattr hasattr int iter len list map
    max min next pow range reversed round slice sorted str sum tuple zip
    AssertionError NotImplementedError RuntimeError TypeError ValueError
""".split()  # noqa: SIM905

_PURE = {
    id(function)
    for function in (
        *(getattr(builtins, name) for name in _BUILTINS),
        *(value for value in vars(math).values() if isinstance(value, BuiltinFunctionType)),
        *PURE_FUNCTIONS,
        *OTHER_FUNCTIONS,
        *np.sctypeDict.values(),
        np.ndarray,
    )
}
# Pure too, but what they make may be written to later.
ARRAY_MAKERS = {
    id(f) for f in (np.zeros, np.ones, np.full, np.eye, np.arange, np.linspace, np.array)
}


def is_library(value: Any) -> bool:
    """Whether a function or class is this library's own, and from a trusted floor."""
    package, _, rest = str(getattr(value, "__module__", "")).partition(".")
    if isinstance(value, FunctionType) and not in_library(value.__code__.co_filename):
        return False
    return package == __name__.partition(".")[0] and rest.partition(".")[0] in _TRUSTED_FLOORS


def is_trusted(value: Any) -> bool:
    if isinstance(value, (FunctionType, type)) and is_library(value):
        return True
    if isinstance(value, type) and is_bare(value):
        return True
    is_numpys = isinstance(value, np.ufunc) and getattr(np, value.__name__, None) is value
    return is_numpys or id(value) in _PURE
