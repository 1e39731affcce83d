"""Layers as functions. Each casts its input to the dtype of its weights."""

import math
from collections.abc import Sequence
from typing import Any

from ...arrays import dtypes, sampling
from ...checks.overwrites import note_write
from ...engine.op import Value, quietly
from ...engine.tensor import Tensor, apply
from ...methods.shapes import sizes_from
from ...ops import losses, normalization, products
from ...tracing import as_array, as_float, labels_in_range
from .activations import maybe_in_place


def linear(input: Any, weight: Any, bias: Any = None) -> Tensor:
    try:  # The usual case, with no time spent on the others.
        rows, matrix = input.array, weight.array
        if rows.dtype is matrix.dtype and (rows.ndim, matrix.ndim, bias.array.ndim) == (2, 2, 1):
            return apply(products.linear, input, weight, bias)
    except (AttributeError, ValueError):
        pass
    x, weight = Tensor.of(input), Tensor.of(weight)
    if not x.ndim or not weight.ndim or x.shape[-1] != weight.shape[-1]:
        raise ValueError(
            f"linear got an input of shape {x.shape} for a weight of shape {weight.shape}. The "
            "input's last size must be the layer's in_features: reshape it to (rows, features), "
            "or change the layer."
        )
    x = x.cast(weight.dtype) if weight.is_floating_point() else x
    if weight.ndim != 2 or getattr(bias, "ndim", None) != 1:
        return _affine(x @ weight.T, None, bias)
    if x.ndim == 2:
        return apply(products.linear, x, weight, bias)
    flat = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    return apply(products.linear, flat, weight, bias).reshape(*x.shape[:-1], len(weight))


def check_probability(name: str, p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {p}.")


def dropout(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    check_probability("dropout's p", p)
    if not training or p == 0:
        return Tensor.of(input)

    def drop(x: Tensor) -> Tensor:
        dtype = dtypes.result_type([x.array, 1.0])
        mask = (sampling.uniform(x.shape, dtypes.float32, None) >= p).astype(dtype)
        mask = Tensor.holding(as_array(mask * (1 / (1 - float(p)) if p < 1 else 0)))
        return x * (mask.named("dropout_mask") if x.is_tracked else mask)

    return maybe_in_place(drop, input, inplace)


def _like_first(input: Any, *weights: Any) -> Tensor:
    x = Tensor.of(input)
    return next((x.cast(Tensor.of(w).dtype) for w in weights if w is not None), x)


def _affine(x: Tensor, weight: Any, bias: Any) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _track(x: Value, axis: Any, count: int, momentum: Any, mean: Value, variance: Value) -> None:
    centre, _, spread = normalization.moments(x, axis)
    rate = as_float(momentum.array) if isinstance(momentum, Tensor) else float(momentum)
    for running, latest in ((mean, centre), (variance, spread * (count / (count - 1)))):
        running += (latest[0] - running) * rate
        note_write(running)


def batch_norm(
    input: Any,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: Any = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    x = _like_first(input, weight, running_mean)
    per_feature = [weight, bias, running_mean, running_var]
    sizes = {len(getattr(values, "array", values)) for values in per_feature if values is not None}
    if x.ndim not in (2, 3) or sizes - {x.shape[1]}:
        raise ValueError(
            f"batch_norm got shape {x.shape}, but needs (rows, {min(sizes, default='features')}) "
            "or that and a length. Reshape the input, or change num_features."
        )
    if x.ndim == 3:
        per_feature = [v if v is None else Tensor.of(v).unsqueeze(1) for v in per_feature]
    weight, bias, mean, variance = per_feature
    if not training:
        if mean is None or variance is None:
            raise ValueError("batch_norm needs running statistics, or training=True.")
        return _affine((x - mean) / (variance + eps).sqrt(), weight, bias)
    axis, count = (0, 2)[: x.ndim - 1], x.shape[0] * math.prod(x.shape[2:])
    if count == 1:
        raise ValueError(
            "batch_norm cannot train on a batch of one row. Call model.eval() to predict, or give "
            "the DataLoader drop_last=True."
        )
    out = apply(normalization.standardize, x, axis=axis, eps=float(eps))
    if mean is not None and variance is not None and count:
        quietly().run(_track, x.array, axis, count, momentum, mean.array, variance.array)
    return _affine(out, weight, bias)


def layer_norm(
    input: Any,
    normalized_shape: int | Sequence[int],
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
) -> Tensor:
    x, shape = _like_first(input, weight), sizes_from([normalized_shape])
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"layer_norm got shape {x.shape}, which must end in {shape}. Reshape it.")
    axis = tuple(range(x.ndim - len(shape), x.ndim))
    return _affine(apply(normalization.standardize, x, axis=axis, eps=float(eps)), weight, bias)


def integers(name: str, data: Any) -> Tensor:
    labels = Tensor.of(data)
    if labels.array.dtype.kind not in "iu":
        raise TypeError(f"{name} needs integer labels, not {labels.dtype}. Use .long().")
    return labels.cast(dtypes.int64)


def check_range(name: str, labels: Value, count: int) -> None:
    if not labels_in_range(labels, count):
        wrong = labels.min() if labels.min() < 0 else labels.max()
        raise IndexError(
            f"{name} got the label {wrong}, which is out of range for {count} classes. Number "
            f"the labels from 0 to {count - 1}, or make the layer larger."
        )


def embedding(input: Any, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    labels = integers("embedding", input)
    check_range("embedding", labels.array, len(weight))
    rows = weight[labels]
    if padding_idx is None:
        return rows
    return rows.where((labels != padding_idx % len(weight)).unsqueeze(-1), rows.detach())


def one_hot(tensor: Any, num_classes: int = -1) -> Tensor:
    labels = integers("one_hot", tensor)
    count = int(labels.max()) + 1 if num_classes == -1 else num_classes
    check_range("one_hot", labels.array, count)
    return apply(losses.one_hot, labels, n=count, dtype=dtypes.int64)


def normalize(input: Any, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    x = Tensor.of(input)
    return x / x.norm(p, dim, True).clamp(min=eps)
