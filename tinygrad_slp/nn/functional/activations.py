"""Activations as functions."""

from collections.abc import Callable
from typing import Any

from ...engine.tensor import Tensor, apply
from ...ops import activations


def maybe_in_place(function: Callable[[Tensor], Tensor], input: Any, inplace: bool) -> Tensor:
    """`inplace` saves nothing here, but a script may drop the result and rely on the write."""
    if inplace and isinstance(input, Tensor):
        return input.overwrite_with(function(input.before_write()))
    return function(Tensor.of(input))


def relu(input: Any, inplace: bool = False) -> Tensor:
    return maybe_in_place(Tensor.relu, input, inplace)


def leaky_relu(input: Any, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    slope = float(negative_slope)
    return maybe_in_place(lambda x: apply(activations.leaky_relu, x, slope=slope), input, inplace)


def elu(input: Any, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return maybe_in_place(lambda x: apply(activations.elu, x, alpha=float(alpha)), input, inplace)


def silu(input: Any, inplace: bool = False) -> Tensor:
    return maybe_in_place(activations.silu, input, inplace)


def softplus(input: Any, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    x = Tensor.of(input)
    scaled = x if beta == 1 else x * beta
    smooth = apply(activations.softplus, scaled)
    return (smooth if beta == 1 else smooth / beta).where(scaled <= threshold, x)


def logsigmoid(input: Any) -> Tensor:
    return -apply(activations.softplus, -Tensor.of(input))


def _class_dim(x: Tensor, dim: int | None) -> int:
    """With no dim given, PyTorch's old guess."""
    return dim if dim is not None else 0 if x.ndim in (0, 1, 3) else 1


def softmax(input: Any, dim: int | None = None) -> Tensor:
    x = Tensor.of(input)
    return x.softmax(_class_dim(x, dim))


def log_softmax(input: Any, dim: int | None = None) -> Tensor:
    x = Tensor.of(input)
    return x.log_softmax(_class_dim(x, dim))
