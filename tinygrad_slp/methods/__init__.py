"""The methods of `Tensor`, one file a family. Each class builds on the one before:

state -> arithmetic -> shapes -> reductions -> in_place -> conversions
"""

from .conversions import Conversions as TensorMethods

__all__ = ["TensorMethods"]
