"""Pictures of a network and of its training. matplotlib is imported only to draw."""

from .boundary import decision_boundary
from .film import Film
from .flow import gradient_flow
from .graph import graph
from .histograms import activations
from .history import History
from .neurons import network

__all__ = [
    "Film",
    "History",
    "activations",
    "decision_boundary",
    "gradient_flow",
    "graph",
    "network",
]
