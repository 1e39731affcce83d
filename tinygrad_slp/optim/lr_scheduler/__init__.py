"""Schedules that change an optimizer's learning rate with each call of `step()`."""

from ...compat.left_out import unknown_names_of as _unknown_names_of
from .composed import LambdaLR, SequentialLR
from .one_cycle import OneCycleLR
from .plateau import ReduceLROnPlateau
from .scheduler import LRScheduler
from .stepwise import CosineAnnealingLR, ExponentialLR, LinearLR, MultiStepLR, StepLR

__all__ = [
    "CosineAnnealingLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "OneCycleLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

__getattr__ = _unknown_names_of(__name__)
