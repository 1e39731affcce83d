"""What scripts ask about a GPU, which is never there. It serves as `accelerator` too."""

from .compat.left_out import unknown_names_of

__all__ = ["device_count", "empty_cache", "is_available", "manual_seed", "manual_seed_all"]

__getattr__ = unknown_names_of(__name__)


def is_available() -> bool:
    """False: there is no GPU."""
    return False


def device_count() -> int:
    """0: there is no GPU."""
    return 0


def manual_seed(seed: int) -> None:
    """Do nothing, as PyTorch does without a GPU. `tg.manual_seed` seeds the CPU."""


manual_seed_all = manual_seed


def empty_cache() -> None:
    """Do nothing, as PyTorch does without a GPU."""
