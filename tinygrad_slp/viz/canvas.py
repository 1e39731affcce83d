"""Where every picture starts: a figure to draw on, and text that stays text."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LARGEST = 1e200  # matplotlib cannot place ticks on a range that nearly overflows.
_LONGEST_NAME = 40


def blank(size: tuple[float, float]) -> "Figure":
    """A figure of `size` inches that pyplot does not hold: it needs no display and no closing."""
    from .sheet import Sheet  # Imports matplotlib.

    return Sheet(size)


def panel(ax: "Axes | None", size: tuple[float, float]) -> tuple["Figure", "Axes"]:
    """The caller's `ax` and its figure, or else a new figure with one panel."""
    if ax is None:
        figure = blank(size)
        return figure, figure.add_subplot()
    if not hasattr(ax, "plot"):
        raise TypeError(
            f"ax is one matplotlib Axes, not a {type(ax).__name__}. "
            "Use `figure, ax = plt.subplots()`, or pick one panel, as in ax=axes[0]."
        )
    return ax.figure.figure, ax


def panel_pair(ax: "Axes | None", size: tuple[float, float]) -> tuple["Figure", "Axes", "Axes"]:
    """Two panels side by side that share their rows, in the caller's `ax` or a new figure."""
    if ax is None:
        figure = blank(size)
        left, right = figure.subplots(1, 2, sharey=True)
        return figure, left, right
    figure, ax = panel(ax, size)
    ax.set_axis_off()
    left = ax.inset_axes((0, 0, 0.48, 1))
    return figure, left, ax.inset_axes((0.52, 0, 0.48, 1), sharey=left)


def clipped(text: str) -> str:
    """Short enough for a label: the middle of a long name is left out."""
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def literal(text: object) -> str:
    """Text that matplotlib draws as it is: `$` starts no formula, and `_` hides no legend entry."""
    escaped = str(text).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def label_rows(left: "Axes", names: Sequence[str], right: "Axes", notes: Mapping[int, str]) -> None:
    """Run rows 0, 1, … from the top down, with their names on one side and notes on the other."""
    left.set_yticks(range(len(names)), [literal(name) for name in names])
    left.set_ylim(len(names) - 0.5, -0.5)
    margin = right.secondary_yaxis("right")
    margin.set_yticks(list(notes), list(notes.values()))
    for label in margin.get_yticklabels():
        is_a_share = re.fullmatch(r"\S+% \w+", label.get_text())  # As every layer has: no alarm.
        label.set_color("0.25" if is_a_share else "C3")


def log_limits(sizes: Collection[float]) -> tuple[float, float]:
    """The ends of a log axis: at least three decades, so that a healthy network looks level."""
    low, high = np.clip([min(sizes, default=1), max(sizes, default=1)], 1 / LARGEST, LARGEST)
    return min(low / 3, high / 300), high * 3.5
