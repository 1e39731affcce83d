"""Activations as modules."""

from ..arrays.intake import Data
from ..engine.tensor import Tensor, apply
from ..ops import activations
from .functional import activations as F
from .module import Module


class Sigmoid(Module):
    """Squashes each element to between 0 and 1: σ(x) = 1 / (1 + exp(−x))."""

    def forward(self, input: Data) -> Tensor:
        """Apply the function to each element."""
        return input.sigmoid() if isinstance(input, Tensor) else F.sigmoid(input)


class Tanh(Module):
    """Squashes each element to between −1 and 1: tanh(x)."""

    def forward(self, input: Data) -> Tensor:
        """Apply the function to each element."""
        return apply(activations.tanh, input)


class LogSigmoid(Module):
    """The logarithm of the sigmoid, log σ(x), finite for any x."""

    def forward(self, input: Data) -> Tensor:
        """Apply the function to each element."""
        return F.logsigmoid(input)


class ReLU(Module):
    """Zeroes the negative elements: max(x, 0)."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: Data) -> Tensor:
        """Apply the function to each element."""
        return F.relu(input, True) if self.inplace else apply(activations.relu, input)


class SiLU(Module):
    """A smooth ReLU: x · σ(x)."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: Data) -> Tensor:
        """Apply the function to each element."""
        return F.silu(input, self.inplace)


class LeakyReLU(Module):
    """A ReLU that keeps a small slope: x if x > 0, else negative_slope · x."""

    _shown = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = negative_slope, inplace

    def forward(self, input: Data) -> Tensor:
        """Apply the function to each element."""
        return F.leaky_relu(input, self.negative_slope, self.inplace)


class ELU(Module):
    """A ReLU that levels off at −alpha: x if x > 0, else alpha · (exp(x) − 1)."""

    _shown = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: Data) -> Tensor:
        """Apply the function to each element."""
        return F.elu(input, self.alpha, self.inplace)


class Softplus(Module):
    """A smooth, positive ReLU: log(1 + exp(beta · x)) / beta."""

    _shown = ("beta", "threshold")

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Data) -> Tensor:
        """Apply the function to each element."""
        return F.softplus(input, self.beta, self.threshold)


class GELU(Module):
    """A smooth ReLU: x · Φ(x), where Φ is the standard normal distribution function."""

    def __init__(self, approximate: str = "none") -> None:
        F.check_approximation(approximate)
        self.approximate = approximate

    def forward(self, input: Data) -> Tensor:
        """Apply the function to each element."""
        return F.gelu(input, self.approximate)

    def extra_repr(self) -> str:
        """The setting, as `print(model)` shows it."""
        return f"approximate={self.approximate!r}"


class _AlongDim(Module):
    _shown = ("dim",)

    def __init__(self, dim: int | None = None, *, axis: int | None = None) -> None:
        self.dim = dim if axis is None else axis


class Softmax(_AlongDim):
    """Turns scores into probabilities along a dim: exp(xᵢ) / Σⱼ exp(xⱼ)."""

    def forward(self, input: Data) -> Tensor:
        """Apply the function along the dim."""
        return F.softmax(input, self.dim)


class LogSoftmax(_AlongDim):
    """The logarithm of the softmax: xᵢ − log Σⱼ exp(xⱼ)."""

    def forward(self, input: Data) -> Tensor:
        """Apply the function along the dim."""
        return F.log_softmax(input, self.dim)
