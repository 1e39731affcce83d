"""The mathematics, one file a family. Knows NumPy and nothing else."""

from . import activations, elementwise, indexing, losses, products, reductions, selection, shapes
from .op import Op

__all__ = [
    "Op",
    "activations",
    "elementwise",
    "indexing",
    "losses",
    "products",
    "reductions",
    "selection",
    "shapes",
]
