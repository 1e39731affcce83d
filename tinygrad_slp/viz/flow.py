"""`gradient_flow`: how much gradient reaches each layer, and each neuron in it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.op import Value
from .canvas import literal, panel
from .parameters import evenly, named_tensors

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LAYERS = 200
_MOST_DOTS = 256


def gradient_flow(model: Any, *, ax: "Axes | None" = None) -> "Figure":
    """Draw the gradients that `backward()` left: a row for each layer, a dot for each neuron."""
    tensors = named_tensors(model)
    matrices = {name: tensor for name, tensor in tensors.items() if tensor.ndim > 1}
    tensors = matrices if len(matrices) > 1 else tensors  # Biases would only repeat the story.
    if len(tensors) > _MOST_LAYERS:
        raise ValueError(
            f"gradient_flow draws up to {_MOST_LAYERS} layers, not {len(tensors)}. "
            "Pass a part of the model, such as model[:100]."
        )
    if all(tensor.stored_grad is None for tensor in tensors.values()):
        raise ValueError("There are no gradients. Draw after backward() and before zero_grad().")

    figure, ax = panel(ax, (7.5, 1.7 + 0.3 * len(tensors)))
    layers, notes = np.full(len(tensors), np.nan), {}
    for row, tensor in enumerate(tensors.values()):
        if tensor.stored_grad is None or not tensor.numel():
            notes[row] = "no gradient" if tensor.requires_grad else "frozen"
            continue
        neurons = _mean_sizes(tensor.stored_grad.array)
        alive = np.sort(neurons[np.isfinite(neurons) & (neurons > 0)])
        if len(alive):
            # A stray, nearly dead neuron must not squeeze all the others into a corner.
            dots = alive[evenly(len(alive), _MOST_DOTS)].clip(min=alive.mean() / 1000)
            ax.plot(dots, np.full(len(dots), row), "o", color="C0", alpha=0.35, ms=5, mew=0)
            layers[row] = alive.mean()
        if not np.isfinite(neurons).all():
            notes[row] = "NaN or infinite"
        elif dead := len(neurons) - len(alive):
            notes[row] = f"{dead} of {len(neurons)} dead"
    ax.plot(layers, range(len(layers)), "k|-", markersize=12, linewidth=1)

    # At least three decades, so that a healthy network looks level.
    low, high = ax.dataLim.intervalx if np.isfinite(layers).any() else (1, 1)
    ax.set_xlim(min(low / 3, high / 300), high * 3.5)
    ax.set_xscale("log")
    ax.set_xlabel("mean |gradient| of each live neuron (dots) and their layer (line)")
    ax.set_yticks(range(len(tensors)), [literal(name) for name in tensors])
    ax.set_ylim(len(tensors) - 0.5, -0.5)
    ax.grid(alpha=0.25)
    margin = ax.secondary_yaxis("right")
    margin.set_yticks(list(notes), list(notes.values()), color="C3")
    return figure


@np.errstate(all="ignore")
def _mean_sizes(gradient: Value) -> Value:
    """One number for each row, which in a `Linear` weight belongs to one neuron."""
    rows = np.atleast_1d(gradient)
    return np.abs(rows.reshape(len(rows), -1)).mean(axis=1, dtype=float)
