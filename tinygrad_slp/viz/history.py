"""`History`: the loss and the parameters over a training run."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.op import Value
from ..engine.tensor import Tensor
from .canvas import blank, literal, panel
from .parameters import evenly, named_tensors

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_ROWS = 2048
_MOST_ELEMENTS = 8
_MOST_PANELS = 24
_STEP, _LOSS, _LOW, _HIGH = range(4)  # The first columns of the table; the parameters' follow.


class History:
    """Call `record(loss)` once a step and `plot()` at the end.

    It follows 8 elements of each parameter. Past 2,048 steps it keeps every second step, then every
    fourth and so on, with the lowest and highest loss in between, so its memory never grows.
    `labels` names the elements of a parameter, and `unit` the horizontal axis.
    """

    def __init__(
        self, model: Any = (), labels: Mapping[str, Sequence[str]] | None = None, unit: str = "step"
    ) -> None:
        self._followed: dict[str, tuple[Tensor, Value, slice]] = {}
        width = _HIGH + 1
        for name, tensor in named_tensors(model).items():
            elements = evenly(tensor.numel(), _MOST_ELEMENTS)
            self._followed[name] = tensor, elements, slice(width, width + len(elements))
            width += len(elements)
        if "loss" in self._followed:
            raise ValueError("A parameter is named 'loss'. Rename it; the loss goes to record().")
        self._labels, self._unit = {k: list(v) for k, v in (labels or {}).items()}, unit
        for name, given in self._labels.items():
            if name not in self._followed or len(given) != self._followed[name][0].numel():
                sizes = {name: followed[0].numel() for name, followed in self._followed.items()}
                raise ValueError(f"labels for {name!r} do not fit. Give one an element: {sizes}.")
        self._table = np.zeros((_MOST_ROWS + 1, width))
        self._count, self._rows, self._stride = 0, 0, 1

    def record(self, loss: Any) -> None:
        """Note this step's loss, and the parameters as they are now."""
        try:
            loss = float(loss.item() if isinstance(loss, Tensor) else loss)
        except (TypeError, ValueError, RuntimeError):
            raise ValueError(f"record takes one number, not {loss!r:.60}. Use .mean().") from None
        if self._count > _MOST_ROWS * self._stride:
            self._halve()
        # A row is written over until its step is reached, so the latest step is always there.
        position = -(-self._count // self._stride)
        row = self._table[position]
        is_new = position == self._rows
        low, high = (loss, loss) if is_new else (min(loss, row[_LOW]), max(loss, row[_HIGH]))
        row[_STEP], row[_LOSS], row[_LOW], row[_HIGH] = self._count, loss, low, high
        for tensor, elements, columns in self._followed.values():
            row[columns] = tensor.array.flat[elements]
        self._count, self._rows = self._count + 1, position + 1

    def _halve(self) -> None:
        dropped, kept = self._table[1::2], self._table[2::2].copy()
        kept[:, _LOW] = np.minimum(kept[:, _LOW], dropped[:, _LOW])
        kept[:, _HIGH] = np.maximum(kept[:, _HIGH], dropped[:, _HIGH])
        self._table[1 : len(kept) + 1] = kept
        self._rows, self._stride = len(kept) + 1, 2 * self._stride

    @property
    def steps(self) -> Value:
        """The steps that are kept, counted from 0."""
        return self._table[: self._rows, _STEP].astype(int)

    def __getitem__(self, name: str) -> Value:
        """The values of "loss" at `steps`, or a parameter's, with a column for each element."""
        if name != "loss" and name not in self._followed:
            raise KeyError(f"Nothing is named {name!r}. Choose from {['loss', *self._followed]}.")
        columns = _LOSS if name == "loss" else self._followed[name][2]
        return self._table[: self._rows, columns].copy()

    def plot(self, *names: str, ax: "Axes | None" = None) -> "Figure":
        """A panel for each of `names`: by default the loss and the parameters, at most 24."""
        if not self._count:
            raise ValueError("Nothing was recorded. Call history.record(loss) in the loop.")
        every = ["loss", *self._followed] if ax is None else ["loss"]
        names = names or tuple(every[i] for i in evenly(len(every), _MOST_PANELS))
        if len(names) == 1:
            figure, ax = panel(ax, (5.6, 3.6))
            self._draw(names[0], ax, True)
            return figure
        if ax is not None:
            raise ValueError("ax holds one panel. Pass one name with it, as plot('loss', ax=ax).")
        columns = min(len(names), 3 if len(names) <= 9 else 4)
        rows = math.ceil(len(names) / columns)
        figure = blank((3.7 * columns, 0.9 + 2.1 * rows))
        for number, name in enumerate(names):
            is_lowest = number + columns >= len(names)
            self._draw(name, figure.add_subplot(rows, columns, number + 1), is_lowest)
        return figure

    def _draw(self, name: str, ax: "Axes", with_unit: bool) -> None:
        values, title = self[name], name
        # matplotlib cannot place ticks on a range that nearly overflows.
        values[~(abs(values) < 1e200)] = np.nan
        lines = ax.plot(self.steps, values, linewidth=1.3, marker="." if self._count < 30 else "")
        if name == "loss":
            low, high = self._table[: self._rows, _LOW : _HIGH + 1].clip(-1e200, 1e200).T
            ax.fill_between(self.steps, low, high, color=lines[0].get_color(), alpha=0.3, lw=0)
            drawn = values[~np.isnan(values)]
            if len(drawn) and 0 < 30 * drawn.min() < drawn.max():
                ax.set_yscale("log")
            if len(broken := self.steps[~np.isfinite(self[name])]):
                title += f" (not finite at {self._unit} {broken[0]})"
        elif (tensor := self._followed[name][0]).numel() > len(lines):
            title += f" ({len(lines)} of {tensor.numel():,})"
        if name in self._followed and (name in self._labels or 1 < tensor.numel() <= 4):
            labels = self._labels.get(name) or [str(list(at)) for at in np.ndindex(tensor.shape)]
            ax.legend(lines, [literal(labels[i]) for i in self._followed[name][1]], fontsize=8)
        ax.set_title(literal(title), fontsize=11)
        ax.set_xlabel(literal(self._unit) if with_unit else "")
        ax.locator_params(axis="x", nbins=4, integer=True)
        ax.grid(alpha=0.25)
