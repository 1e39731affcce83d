"""Helpers around training."""

from ..core.unsupported import unknown_names_of as _unknown_names_of
from . import data

__getattr__ = _unknown_names_of(__name__)
