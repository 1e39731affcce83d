"""A matplotlib figure that can show itself, though pyplot does not hold it."""

import io

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


class _OffScreen(FigureCanvasAgg):
    def draw_idle(self, *args: object, **kwargs: object) -> None:
        """Do nothing, as no window is watching. An animation would draw each frame twice."""


class Sheet(Figure):
    """A figure that a notebook shows as a PNG, and `show()` in a window."""

    def __init__(self, figsize: tuple[float, float]) -> None:
        super().__init__(figsize=figsize, layout="constrained")
        _OffScreen(self)  # So that text can be measured before anything is saved.

    def _repr_png_(self) -> bytes:
        """What a notebook shows, whether or not pyplot was ever imported."""
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot, and open its window."""
        from matplotlib import pyplot

        if self.canvas.manager is None:
            pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()
