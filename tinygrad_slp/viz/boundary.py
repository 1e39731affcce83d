"""`decision_boundary`: the class that a model gives each point of a plane."""

from typing import TYPE_CHECKING

import numpy as np

from .canvas import panel
from .probing import Model
from .views import Data, Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_RESOLUTION = 200
_MOST_POINTS = 100_000


def decision_boundary(
    model: Model,
    X: Data,
    y: Data,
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
    plane = Plane(model, X, y, features, threshold, _RESOLUTION)
    scores = plane.first_scores
    if not np.isfinite(scores).all():
        raise ValueError("The model gives NaN or infinity. Train it with a lower learning rate.")
    figure, ax = panel(ax, (6, 4.4))
    plane.draw_scores(ax, scores, plane.are_probabilities(scores), shaded=False)
    plane.draw_data(ax, _MOST_POINTS)
    return figure
