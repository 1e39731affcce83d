"""What scripts ask before they choose a device. The answer is always the CPU."""

from ..compat.left_out import unknown_names_of as _unknown_names_of
from . import cudnn, mps

__all__ = ["cudnn", "mps"]

__getattr__ = _unknown_names_of(__name__)
