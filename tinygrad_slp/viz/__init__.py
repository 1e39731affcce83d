"""Explanations and pictures. matplotlib is imported only when something is drawn."""

from ..explaining.explanation import explain
from .boundary import decision_boundary
from .flow import gradient_flow
from .graph import graph
from .history import History
from .neurons import network

__all__ = ["History", "decision_boundary", "explain", "gradient_flow", "graph", "network"]
