"""Helpers around training."""

from ..compat.left_out import unknown_names_of as _unknown_names_of
from . import data

__all__ = ["data"]

__getattr__ = _unknown_names_of(__name__)
