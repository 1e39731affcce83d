"""Optimizers, and schedules for their learning rate."""

from ..compat.unsupported import unknown_names_of as _unknown_names_of
from . import lr_scheduler
from .adaptive import Adam, AdamW, RMSprop
from .optimizer import Optimizer
from .sgd import SGD

__getattr__ = _unknown_names_of(__name__)
