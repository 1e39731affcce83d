"""There is no Apple GPU here."""

from ..compat.left_out import unknown_names_of
from ..cuda import is_available

__all__ = ["is_available", "is_built"]

is_built = is_available

__getattr__ = unknown_names_of(__name__)
