"""`decision_boundary`: the class that a model gives each point of a plane."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays.intake import floats_from
from ..arrays.sampling import default_generator
from ..engine.grad_mode import enable_grad, no_grad
from ..engine.op import Value
from ..engine.tensor import Tensor
from ..nn import Module
from .canvas import literal, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_RESOLUTION = 200
_MOST_CLASSES = 20


def decision_boundary(
    model: Callable[..., Any],
    X: Any,
    y: Any,
    *,
    features: tuple[int, int] | None = None,
    threshold: float | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw the points of `X` over the regions where `model` predicts each class of `y`.

    Of several outputs the largest wins. A single one is cut at `threshold`: by default 0.5 for a
    probability and 0 for a logit. If `X` has more than two columns, `features` picks two, and the
    others are held at their means.
    """
    with no_grad():
        points, labels = floats_from([X]), np.asarray(y)
    across, up = _checked_features(points, features)
    if labels.ndim == 2 and labels.shape[1] > 1:  # One-hot rows.
        labels = labels.argmax(axis=1)
    if labels.size != len(points):
        raise ValueError(f"X has {len(points)} rows and y {labels.size} labels. Give one a row.")
    xs, ys = _span(points[:, across]), _span(points[:, up])
    scores, is_linear = _scores(model, points, {across: xs, up: ys})
    classes, members = _classes(labels.reshape(-1), scores.shape[-1])

    from matplotlib import colormaps

    figure, ax = panel(ax, (6, 4.4))
    palette = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    if scores.shape[-1] == 1:
        if threshold is None:
            threshold = 0.5 if not is_linear and 0 <= scores.min() <= scores.max() <= 1 else 0
        scores = np.dstack([np.full_like(scores, threshold), scores])
    for k in range(scores.shape[-1]):
        # A class's lead over the best other one changes sign exactly on its border.
        lead = scores[..., k] - np.delete(scores, k, axis=-1).max(axis=-1)
        if lead.max() > 0:
            ax.contourf(xs, ys, lead, [0, lead.max()], colors=[palette(k)], alpha=0.22)
        if lead.min() < 0 < lead.max():
            ax.contour(xs, ys, lead, [0], colors="0.25", linewidths=0.8)
    size = np.clip(6000 / len(points), 4, 90)
    for k, name in enumerate(classes):
        own = points[members == k]
        style: dict[str, Any] = {"color": palette(k), "edgecolors": "white", "linewidths": 0.4}
        ax.scatter(own[:, across], own[:, up], size, label=literal(name), zorder=3, **style)
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    ax.legend(title="class", markerscale=7 / size**0.5, ncols=1 + len(classes) // 13, **beside)
    names = list(getattr(X, "columns", [f"feature {i}" for i in range(points.shape[1])]))
    ax.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]])
    ax.set(xlabel=literal(names[across]), ylabel=literal(names[up]))
    if points.shape[1] > 2:
        ax.set_title("other features at their means", fontsize=10)
    return figure


def _checked_features(points: Value, features: tuple[int, int] | None) -> tuple[int, int]:
    if points.ndim != 2 or not len(points) or points.shape[1] < 2:
        raise ValueError(f"X has shape {points.shape}. Give it rows of at least two features.")
    if not np.isfinite(points).all():
        raise ValueError("X holds NaN or infinity. Fill or drop those rows.")
    width = points.shape[1]
    chosen = (0, 1) if features is None and width == 2 else tuple(features or ())
    if len(chosen) != 2 or chosen[0] == chosen[1] or any(i not in range(width) for i in chosen):
        raise ValueError(f"A plane shows two of X's {width} columns. Pick them: features=(0, 1).")
    return chosen[0], chosen[1]


def _span(values: Value) -> Value:
    low, high = float(values.min()), float(values.max())
    margin = 0.15 * ((high - low) or abs(high) or 1)
    return np.linspace(low - margin, high + margin, _RESOLUTION)


def _scores(model: Any, points: Value, spans: dict[int, Value]) -> tuple[Value, bool]:
    """The outputs over the plane, and whether they come straight from a linear layer."""
    if isinstance(model, Module):
        model = copy.deepcopy(model).eval()
    (across, xs), (up, ys) = spans.items()
    line = np.tile(points.mean(axis=0), (len(xs), 1))
    line[:, across] = xs
    state, rows = default_generator().get_state(), []
    try:
        with enable_grad():
            node = Tensor.of(model(Tensor.holding(line.copy()))).node
        with no_grad():
            for height in ys:  # A line at a time, so that a wide model needs little memory.
                line[:, up] = height
                rows.append(Tensor.of(model(Tensor.holding(line.copy()))).array)
    finally:
        default_generator().set_state(state)
    scores = np.array(rows, float)
    if scores.shape[:2] != (len(ys), len(xs)) or scores.ndim > 3:
        raise ValueError(
            f"The model gave shape {rows[0].shape} for {len(xs)} rows. Return a row of scores each."
        )
    if not np.isfinite(scores).all():
        raise ValueError("The model gives NaN or infinity. Train it with a lower learning rate.")
    while node and node.op and node.op.view:
        node = node.inputs[0]
    return np.atleast_3d(scores), bool(node and node.op and node.op.name == "linear")


def _classes(labels: Value, outputs: int) -> tuple[list[Any], Value]:
    """The name of each class that the model can predict, and each row's class."""
    count = max(outputs, 2)
    if count > _MOST_CLASSES:
        raise ValueError(f"Up to {_MOST_CLASSES} classes can be drawn, not {count}. Merge some.")
    if labels.dtype.kind in "biuf" and np.isin(labels, range(count)).all():
        return list(range(count)), labels
    names, members = np.unique(labels, return_inverse=True)
    if len(names) != count:
        raise ValueError(
            f"The model tells {count} classes apart, but y has {len(names)} different labels. "
            f"Pass class numbers from 0 to {count - 1}."
        )
    return list(names), members
