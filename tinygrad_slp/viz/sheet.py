"""A matplotlib figure that can show itself, though pyplot does not hold it."""

import io

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


class Sheet(Figure):
    def __init__(self, figsize: tuple[float, float]) -> None:
        super().__init__(figsize=figsize, layout="constrained")
        FigureCanvasAgg(self)  # So that text can be measured before anything is saved.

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
