"""Explanations and pictures. matplotlib is imported only when something is drawn."""

from .boundary import decision_boundary
from .explanation import explain
from .flow import gradient_flow
from .graph import graph
from .history import History
from .neurons import network

__all__ = ["History", "decision_boundary", "explain", "gradient_flow", "graph", "network"]
