"""`network`: a model's neurons and connections, coloured by weight."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..engine.op import Value
from ..nn import Linear, Module, Sequential
from .canvas import literal, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NEURONS = 10
_MOST_LAYERS = 40


class _Column(NamedTuple):
    size: int
    caption: list[str]
    layer: Linear | None = None  # What feeds it from the column before.

    @property
    def shown(self) -> Value:
        """All the neurons, or the first and last few."""
        return np.arange(self.size) if self.size <= _MOST_NEURONS else np.r_[0:4, -4:0]

    @property
    def heights(self) -> Value:
        slots = self.shown if self.size <= _MOST_NEURONS else np.r_[0:4, 6:10]
        return slots.max(initial=0) / 2 - slots


def network(
    model: Module, inputs: Sequence[str] | None = None, *, ax: "Axes | None" = None
) -> "Figure":
    """Draw the `Linear` layers in the order they were assigned. `inputs` names the features."""
    columns = _columns(model)
    names = [] if inputs is None else [literal(name) for name in inputs]
    if names and len(names) != columns[0].size:
        raise ValueError(f"The model has {columns[0].size} inputs. Give inputs as many names.")
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection
    from matplotlib.colors import Normalize

    tallest = min(max(3, *(column.size for column in columns)), _MOST_NEURONS)
    longest = max(len(line) for column in columns for line in column.caption)
    width = max(5.5, 1.5 + len(columns) * max(1.1, 0.085 * longest))
    figure, ax = panel(ax, (width, 2 + 0.3 * tallest))
    # A caller's panel may be smaller than the picture wants.
    zoom = min(1, 1.3 * ax.bbox.width / figure.dpi / width)

    wires, weights, biases = [], [], []
    for x, (before, column) in enumerate(zip([columns[0], *columns], columns)):
        layer = column.layer
        if layer is not None:
            weights += list(layer.weight.array[np.ix_(column.shown, before.shown)].flat)
            wires += [((x - 1, a), (x, b)) for b in column.heights for a in before.heights]
        has_bias = layer is not None and layer.bias is not None
        biases += [layer.bias.array[i] if layer and has_bias else 0 for i in column.shown]
        caption = literal("\n".join(column.caption))
        ax.text(x, -tallest / 2 - 0.2, caption, ha="center", va="top", size=9 * zoom)
        if column.size > _MOST_NEURONS:
            ax.plot([x] * 3, [-0.35, 0, 0.35], "k.", markersize=3 * zoom)

    sizes = np.abs(np.array(weights + biases, float))
    limit = sizes[np.isfinite(sizes)].max(initial=0) or 1
    cmap, norm = colormaps["coolwarm"].with_extremes(bad="black"), Normalize(-limit, limit)
    thickness = 0.8 + 1.8 * np.fmin(sizes[: len(weights)] / limit, 1)
    lines = LineCollection(wires, array=weights, linewidths=thickness, cmap=cmap, norm=norm)
    ax.add_collection(lines)
    xs, ys = np.array([(x, y) for x, column in enumerate(columns) for y in column.heights]).T
    ax.scatter(xs, ys, (15 * zoom) ** 2, cmap(norm(biases)), edgecolors="0.2", zorder=3)

    if len(columns) == 2 and columns[1].size == 1:  # A perceptron has room for its numbers.
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
        for ((_, y), _), weight in zip(wires, weights):
            ax.text(0.25, 0.75 * y, f"{weight:.3g}", ha="center", va="center", size=9, bbox=box)
        if has_bias:
            ax.text(1, 0.5, f"bias {biases[-1]:.3g}", ha="center", va="bottom", size=9)
    for name, y in zip([names[i] for i in columns[0].shown if names], columns[0].heights):
        ax.annotate(name, (0, y), (-12, 0), textcoords="offset points", ha="right", va="center")
    ax.set(xlim=(-0.3, len(columns) - 0.7), ylim=(-tallest / 2 - 0.3, tallest / 2))
    ax.set_axis_off()
    ax.figure.colorbar(lines, ax=ax, label="weight (line), bias (circle)", pad=0.02)
    return figure


def _columns(model: Module) -> list[_Column]:
    if not isinstance(model, Module):
        raise TypeError(f"network draws a Module, not a {type(model).__name__}. Pass the model.")
    columns: list[_Column] = []
    modules = dict(model.named_modules(remove_duplicate=False))
    chain = None  # The Sequential that the last layer is in: only there is the order certain.
    for path, module in modules.items():
        parent = modules[path.rpartition(".")[0]]
        if isinstance(module, Linear):
            outputs, inputs = module.weight.shape
            if not columns or columns[-1].size != inputs:
                columns.append(_Column(inputs, [f"{inputs:,}", "input"]))
            name = f"model[{path}]" if path.isdigit() else path or "Linear"
            columns.append(_Column(outputs, [f"{outputs:,}", name], module))
            chain = parent if isinstance(parent, Sequential) else None
        elif parent is chain and not module._modules:
            columns[-1].caption.append(type(module).__name__)
    layers = sum(column.layer is not None for column in columns)
    if not 0 < layers <= _MOST_LAYERS:
        raise ValueError(
            f"network draws 1 to {_MOST_LAYERS} Linear layers, but this model has {layers}. "
            "Pass a part of it, such as model[:10], or draw its loss with viz.graph."
        )
    return columns
