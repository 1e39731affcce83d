"""Layers. Each holds the settings and weights for a function in `functional`."""

import math
from collections.abc import Sequence
from typing import Any

from ..arrays import dtypes
from ..compat.unsupported import pytorch_methods
from ..engine.tensor import Tensor
from ..functions import creation
from ..methods.shapes import sizes_from
from . import init
from .functional import layers as F
from .module import Module
from .parameter import Parameter


def _parameter(*shape: int, device: Any, dtype: Any) -> Parameter:
    return Parameter(creation.zeros(shape, device=device, dtype=dtype))


@pytorch_methods
class Linear(Module):
    """`x @ weight.T + bias`, with a weight of shape (out_features, in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.weight = _parameter(out_features, in_features, device=device, dtype=dtype)
        self.bias: Any = _parameter(out_features, device=device, dtype=dtype) if bias else None
        Linear.reset_parameters(self)

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.in_features) if self.in_features else 0
        for parameter in self.parameters(recurse=False):
            init.uniform_(parameter, -bound, bound)

    def forward(self, input: Any) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Identity(Module):
    """Returns its input. As a placeholder for any layer, it takes any arguments."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Any) -> Any:
        return input


@pytorch_methods
class Flatten(Module):
    _shown = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Any) -> Tensor:
        return Tensor.of(input).flatten(self.start_dim, self.end_dim)


@pytorch_methods
class Dropout(Module):
    _shown = ("p", "inplace")

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        F.check_probability("Dropout's p", p)
        self.p, self.inplace = p, inplace

    def forward(self, input: Any) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


class _Normalization(Module):
    weight: Any = None
    bias: Any = None

    def reset_parameters(self) -> None:
        for parameter in self.parameters(recurse=False):
            init.constant_(parameter, 1 if parameter is self.weight else 0)


@pytorch_methods
class BatchNorm1d(_Normalization):
    """Standardizes each feature over the batch, or with its running statistics after `eval()`."""

    _shown = ("num_features", "eps", "momentum", "affine", "track_running_stats")

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        if affine:
            self.weight = _parameter(num_features, device=device, dtype=dtype)
            self.bias = _parameter(num_features, device=device, dtype=dtype)
        buffers = {
            "running_mean": creation.zeros(num_features, device=device, dtype=dtype),
            "running_var": creation.ones(num_features, dtype=dtype),
            "num_batches_tracked": creation.zeros((), dtype=dtypes.int64),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer if track_running_stats else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for buffer in self.buffers(recurse=False):
            buffer.fill_(1 if buffer is self.running_var else 0)

    def forward(self, input: Any) -> Tensor:
        tracks = self.training and self.track_running_stats
        momentum: Any = self.momentum
        if tracks and momentum is None:  # A plain average over all batches so far.
            momentum = 1 / (self.num_batches_tracked.double() + 1)
        running = (self.running_mean, self.running_var)
        if self.training and not tracks:
            running = (None, None)
        from_batch = self.training or running[0] is None
        out = F.batch_norm(input, *running, self.weight, self.bias, from_batch, momentum, self.eps)
        if tracks:
            self.num_batches_tracked.add_(1)
        return out


@pytorch_methods
class LayerNorm(_Normalization):
    """Standardizes each row over its last dims."""

    _shown = ("normalized_shape", "eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = sizes_from([normalized_shape])
        self.eps, self.elementwise_affine = eps, elementwise_affine
        if elementwise_affine:
            self.weight = _parameter(*self.normalized_shape, device=device, dtype=dtype)
        if elementwise_affine and bias:
            self.bias = _parameter(*self.normalized_shape, device=device, dtype=dtype)
        self.reset_parameters()

    def forward(self, input: Any) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


@pytorch_methods
class Embedding(Module):
    """A trainable table with one row for each integer."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        self.weight = _parameter(num_embeddings, embedding_dim, device=device, dtype=dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    def forward(self, input: Any) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"
