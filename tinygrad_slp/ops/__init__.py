"""The mathematics, one file a family. Knows NumPy and nothing else."""

from . import (
    activations,
    elementwise,
    indexing,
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
    "losses",
    "normalization",
    "products",
    "reductions",
    "selection",
    "shapes",
    "special",
]
