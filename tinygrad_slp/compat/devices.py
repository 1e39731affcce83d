"""Devices, of which there is one, and the switches that scripts set for theirs."""

from typing import Any


class device:
    """The CPU: the only device that there is."""

    type = "cpu"
    index = None

    def __init__(self, type: Any = "cpu", index: int | None = None) -> None:
        check_device(type)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device)

    def __hash__(self) -> int:
        return hash(self.type)

    def __str__(self) -> str:
        return self.type

    def __repr__(self) -> str:
        return "device(type='cpu')"


def check_device(name: Any) -> None:
    """Refuse any device but the CPU."""
    if name is not None and str(name) not in ("cpu", "cpu:0"):
        raise RuntimeError(f"There is no device {name!r}: use 'cpu'. GPUs are left out.")


def set_default_device(device: Any) -> None:
    """Accept the CPU, and refuse any other device."""
    check_device(device)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """A hint that changes nothing: a seeded run always repeats."""
