"""Where every picture starts: a figure to draw on, and text that stays text."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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


def literal(text: object) -> str:
    """Text that matplotlib draws as it is: `$` starts no formula, and `_` hides no legend entry."""
    escaped = str(text).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped
