"""Losses as functions. Each casts its target to the dtype of its prediction."""

import math
from typing import Any

import numpy as np

from ...arrays import dtypes
from ...checks import mistakes
from ...engine.tensor import Tensor, apply
from ...ops import activations, losses, selection
from ...tracing import all_true, as_array, labels_in_range
from .layers import check_probability, check_range, integers


def check_reduction(reduction: str) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")


def _reduced(each: Tensor, reduction: str) -> Tensor:
    check_reduction(reduction)
    return each.mean() if reduction == "mean" else each.sum() if reduction == "sum" else each


def _floats(data: Any) -> Tensor:
    x = data if isinstance(data, Tensor) else Tensor.of(data)
    return x if x.array.dtype.kind == "f" else x.cast(dtypes.get_default_dtype())


def _pair(name: str, input: Any, target: Any, broadcasts: bool = True) -> tuple[Tensor, Tensor]:
    prediction, target = _floats(input), Tensor.of(target)
    ours, theirs = prediction.array, target.array
    if theirs.dtype is not ours.dtype:
        target = target.cast(ours.dtype)
    if ours.shape != theirs.shape:
        shapes = (ours.shape, theirs.shape)
        got = f"{name} got a prediction of shape {shapes[0]} and a target of shape {shapes[1]}"
        sizes = [math.prod(shape) for shape in shapes]
        fix = "Give the model one output for each column of the target."
        if sizes[0] == sizes[1]:
            fix = f"Use target.reshape({', '.join(map(str, (-1, *shapes[0][1:])))})."
        try:
            both = np.broadcast_shapes(*shapes)
        except ValueError:
            both = None
        if both is None or not broadcasts:
            raise ValueError(f"{got}, which must be equal. {fix}")
        if math.prod(both) > max(sizes):
            raise ValueError(f"{got}, which would broadcast to {both}. {fix}")
    return prediction, target


def mse_loss(input: Any, target: Any, *, reduction: str = "mean", weight: Any = None) -> Tensor:
    prediction, target = _pair("mse_loss", input, target)
    if weight is None and reduction == "mean" and prediction.array.shape == target.array.shape:
        return apply(losses.mse_loss, prediction, target)
    return _weighted((prediction - target).square(), weight, reduction)


def l1_loss(input: Any, target: Any, *, reduction: str = "mean", weight: Any = None) -> Tensor:
    prediction, target = _pair("l1_loss", input, target)
    return _weighted((prediction - target).abs(), weight, reduction)


def _weighted(each: Tensor, weight: Any, reduction: str) -> Tensor:
    if weight is None:
        return _reduced(each, reduction)
    each, factor = _pair("A weighted loss", each, weight, broadcasts=False)
    if reduction == "mean":
        return (each * factor).sum() / factor.sum()
    return _reduced(each * factor, reduction)


def _huber(name: str, input: Any, target: Any, width: float) -> Tensor:
    if not width >= 0:
        raise ValueError(f"{name} needs a threshold of 0 or more, not {width}.")
    error = Tensor.sub(*_pair(name, input, target))
    return apply(losses.smooth_l1, error, beta=float(width)) if width else error.abs()


def smooth_l1_loss(
    input: Any, target: Any, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    return _reduced(_huber("smooth_l1_loss", input, target, beta), reduction)


def huber_loss(input: Any, target: Any, reduction: str = "mean", delta: float = 1.0) -> Tensor:
    return _reduced(_huber("huber_loss", input, target, delta) * delta, reduction)


def _factor(weight: Any, each: Tensor) -> Tensor:
    factor = Tensor.of(weight).cast(each.dtype)
    if np.broadcast_shapes(factor.shape, each.shape) != each.shape:
        raise ValueError(
            f"A weight of shape {factor.shape} would enlarge {each.shape}. Reshape it."
        )
    return factor


def binary_cross_entropy(
    input: Any, target: Any, weight: Any = None, *, reduction: str = "mean"
) -> Tensor:
    p, target = _pair("binary_cross_entropy", input, target, broadcasts=False)
    for values, fix in (
        (p.array, "predictions. End the model with a Sigmoid, or use BCEWithLogitsLoss"),
        (target.array, "targets. Use 0 and 1 as labels"),
    ):
        # NaN passes, so that backward() can say where it came from.
        if not all_true(~((values < 0) | (values > 1))):
            raise ValueError(f"binary_cross_entropy needs values from 0 to 1 as {fix}.")
    each = apply(losses.bce, p, target)
    if each.is_tracked:
        mistakes.check_saturation(p.array, target.array)
    return _reduced(each if weight is None else each * _factor(weight, each), reduction)


def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, *, reduction: str = "mean", pos_weight: Any = None
) -> Tensor:
    z, target = _pair("binary_cross_entropy_with_logits", input, target, broadcasts=False)
    each = apply(losses.bce_with_logits, z, target)
    if pos_weight is not None:
        each = each + (_factor(pos_weight, each) - 1) * target * apply(activations.softplus, -z)
    return _reduced(each if weight is None else each * _factor(weight, each), reduction)


def _class_axis(name: str, scores: Tensor) -> int:
    if not scores.array.ndim:
        raise ValueError(f"{name} needs a score for each class, in shape (rows, classes).")
    return min(scores.array.ndim - 1, 1)


def _labels(name: str, scores: Tensor, target: Any, axis: int) -> Tensor:
    labels, shape = Tensor.of(target), scores.array.shape
    wanted = shape[:axis] + shape[axis + 1 :]
    if labels.array.shape != wanted and (wanted, labels.shape) != ((), (1,)):
        raise ValueError(
            f"{name} got scores of shape {shape}, so it needs labels of shape {wanted}, not "
            f"{labels.shape}. Use target.reshape(-1) on a column, or argmax(1) on one-hot rows."
        )
    return integers(name, labels if wanted else labels.reshape(()))


def _class_weights(weight: Any, scores: Tensor, axis: int) -> Tensor:
    """Shaped to broadcast along the class axis."""
    weights, classes = Tensor.of(weight).cast(scores.dtype), scores.shape[axis]
    if weights.shape != (classes,):
        raise ValueError(f"weight needs shape ({classes},), one a class, not {weights.shape}.")
    return weights.reshape(classes, *[1] * (scores.ndim - axis - 1))


def _negative_log_likelihood(
    name: str,
    log_p: Tensor,
    labels: Tensor,
    weight: Any,
    ignore_index: int,
    reduction: str,
    smoothing: float = 0.0,
) -> Tensor:
    axis = _class_axis(name, log_p)
    classes, shape, ids = log_p.shape[axis], labels.shape, labels.array.ravel()
    if log_p.ndim != 2:
        others = [i for i in range(log_p.ndim) if i != axis]
        log_p = log_p.permute(*others, axis).reshape(len(ids), classes)
    counted = None
    if ignore_index >= 0 or not labels_in_range(ids, classes):
        counted = ids != ignore_index
        ids = ids * counted
        check_range(name, ids, classes)
    # How much each row counts. These are no part of the graph, so they are plain arrays.
    shares = None if counted is None else counted.astype(log_p.dtype)
    each = apply(losses.pick, log_p, Tensor.holding(ids))
    if weight is not None:
        weights = _class_weights(weight, log_p, 1).detach()
        own = weights.array.take(ids)
        each, log_p = each * Tensor.holding(own), log_p * weights if smoothing else log_p
        shares = own if shares is None else own * shares
    if smoothing:
        each = each * (1 - smoothing) + log_p.mean(1) * smoothing
    if counted is not None:
        each = apply(selection.masked, each, Tensor.holding(counted))
    if reduction == "mean":
        return each.sum() / (
            -len(ids) if shares is None else Tensor.holding(as_array(-np.add.reduce(shares)))
        )
    return _reduced(-each.reshape(shape), reduction)


def nll_loss(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    log_p = _floats(input)
    labels = _labels("nll_loss", log_p, target, _class_axis("nll_loss", log_p))
    return _negative_log_likelihood("nll_loss", log_p, labels, weight, ignore_index, reduction)


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`input` holds logits; `target` holds class numbers, or probabilities in the same shape."""
    logits, target, name = _floats(input), Tensor.of(target), "cross_entropy"
    shape, labels = logits.array.shape, target.array
    axis = 1 if len(shape) > 1 else _class_axis(name, logits)
    mistakes.check_logits(logits.node, axis)
    is_plain = weight is None and reduction == "mean" and not label_smoothing and ignore_index < 0
    is_table = labels.dtype is dtypes.int64 and len(shape) == 2 and labels.shape == shape[:1]
    if is_plain and is_table and shape[1] > 1 and labels_in_range(labels, shape[1]):
        return apply(losses.cross_entropy, logits, target)
    if shape[axis] == 1 and math.prod(shape) > 1:
        raise ValueError(
            f"cross_entropy got logits of shape {shape}: with one class the loss is always 0. "
            "Use BCEWithLogitsLoss, or give the model two outputs."
        )
    check_probability("label_smoothing", label_smoothing)
    if labels.shape == shape and (labels.dtype.kind == "f" or shape != (1,)):
        shares = target.cast(logits.dtype)
        if label_smoothing:
            shares = shares * (1 - label_smoothing) + label_smoothing / shape[axis]
        if weight is not None:
            shares = shares * _class_weights(weight, logits, axis)
        return _reduced(-(logits.log_softmax(axis) * shares).sum(axis), reduction)
    labels = _labels(name, logits, target, axis)
    return _negative_log_likelihood(
        name, logits.log_softmax(axis), labels, weight, ignore_index, reduction, label_smoothing
    )
