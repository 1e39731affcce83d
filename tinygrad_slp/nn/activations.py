"""Activations as modules."""

from typing import Any

from ..compat.unsupported import pytorch_methods
from ..engine.tensor import Tensor, apply
from ..ops import activations
from .functional import activations as F
from .module import Module


class Sigmoid(Module):
    def forward(self, input: Any) -> Tensor:
        return apply(activations.sigmoid, input)


class Tanh(Module):
    def forward(self, input: Any) -> Tensor:
        return apply(activations.tanh, input)


class LogSigmoid(Module):
    def forward(self, input: Any) -> Tensor:
        return F.logsigmoid(input)


@pytorch_methods
class ReLU(Module):
    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: Any) -> Tensor:
        return F.relu(input, True) if self.inplace else apply(activations.relu, input)


@pytorch_methods
class SiLU(Module):
    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: Any) -> Tensor:
        return F.silu(input, self.inplace)


@pytorch_methods
class LeakyReLU(Module):
    _shown = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = negative_slope, inplace

    def forward(self, input: Any) -> Tensor:
        return F.leaky_relu(input, self.negative_slope, self.inplace)


@pytorch_methods
class ELU(Module):
    _shown = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: Any) -> Tensor:
        return F.elu(input, self.alpha, self.inplace)


@pytorch_methods
class Softplus(Module):
    _shown = ("beta", "threshold")

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Any) -> Tensor:
        return F.softplus(input, self.beta, self.threshold)


@pytorch_methods
class _AlongDim(Module):
    _shown = ("dim",)

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim


class Softmax(_AlongDim):
    def forward(self, input: Any) -> Tensor:
        return F.softmax(input, self.dim)


class LogSoftmax(_AlongDim):
    def forward(self, input: Any) -> Tensor:
        return F.log_softmax(input, self.dim)
