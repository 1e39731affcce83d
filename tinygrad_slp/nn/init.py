"""Filling a tensor with starting values, in place and untracked."""

import math
from typing import Any

from ..compat.unsupported import pytorch_keywords, unknown_names_of
from ..engine.tensor import Tensor

__getattr__ = unknown_names_of(__name__)


@pytorch_keywords
def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Any = None) -> Tensor:
    tensor.data.uniform_(a, b, generator=generator)
    return tensor


@pytorch_keywords
def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Any = None) -> Tensor:
    tensor.data.normal_(mean, std, generator=generator)
    return tensor


@pytorch_keywords
def constant_(tensor: Tensor, val: float) -> Tensor:
    tensor.data.fill_(val)
    return tensor


@pytorch_keywords
def zeros_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 0)


@pytorch_keywords
def ones_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 1)


@pytorch_keywords
def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """How much to widen the weights so that this activation keeps the signal's size."""
    slope = 0.01 if param is None else param
    gains = {"linear": 1, "sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 0.75}
    gains["leaky_relu"] = math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in gains:
        raise ValueError(f"Unknown nonlinearity {nonlinearity!r}. Use one of {list(gains)}.")
    return gains[nonlinearity]


def _fans(tensor: Tensor) -> dict[str, int]:
    if tensor.ndim < 2:
        raise ValueError(f"Shape {tensor.shape} has no fan-in or fan-out. Use zeros_ for a bias.")
    rest = math.prod(tensor.shape[2:])
    return {"fan_in": tensor.shape[1] * rest, "fan_out": tensor.shape[0] * rest}


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_fans(tensor).values()), 1))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}.")
    return calculate_gain(nonlinearity, a) / math.sqrt(max(_fans(tensor)[mode], 1))


def _uniform_with_std(tensor: Tensor, std: float, generator: Any) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


@pytorch_keywords
def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


@pytorch_keywords
def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    return normal_(tensor, 0, _xavier_std(tensor, gain), generator)


@pytorch_keywords
def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> Tensor:
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


@pytorch_keywords
def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> Tensor:
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)
