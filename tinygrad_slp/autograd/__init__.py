"""Gradients as values, ops of your own, and checking them."""

from ..compat.unsupported import unknown_names_of as _unknown_names_of
from ..engine.op import Op
from . import functional
from .checking import gradcheck, gradgradcheck
from .function import Function
from .gradients import grad

__getattr__ = _unknown_names_of(__name__)
