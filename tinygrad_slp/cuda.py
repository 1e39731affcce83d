"""What scripts ask about a GPU, which is never there. It serves as `accelerator` too."""

from .compat.unsupported import unknown_names_of

__getattr__ = unknown_names_of(__name__)


def is_available() -> bool:
    return False


def device_count() -> int:
    return 0


def manual_seed(seed: int) -> None:
    """Does nothing, as in PyTorch without a GPU. `tg.manual_seed` seeds the CPU."""


manual_seed_all = manual_seed
