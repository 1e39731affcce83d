"""Optimizers, and schedules for their learning rate."""

from ..compat.left_out import unknown_names_of as _unknown_names_of
from . import lr_scheduler
from .adaptive import Adagrad, Adam, AdamW, RMSprop
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .sgd import SGD

__all__ = ["LBFGS", "SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]

__getattr__ = _unknown_names_of(__name__)
