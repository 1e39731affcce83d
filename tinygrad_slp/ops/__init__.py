"""The mathematics: each op with its derivative, one file a family. The tricks are in `fast`."""

from . import (
    activations,
    elementwise,
    indexing,
    likelihood,
    losses,
    normalization,
    products,
    reductions,
    selection,
    shapes,
    special,
)

__all__ = [
    "activations",
    "elementwise",
    "indexing",
    "likelihood",
    "losses",
    "normalization",
    "products",
    "reductions",
    "selection",
    "shapes",
    "special",
]
