"""Gradients as values, ops of your own, and checking them."""

from ..core.unsupported import unknown_names_of as _unknown_names_of
from ..ops import Op
from . import functional
from .checking import gradcheck, gradgradcheck
from .function import Function
from .gradients import grad

__getattr__ = _unknown_names_of(__name__)
