"""What the families of methods have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeGuard

from ..engine.op import Array

if TYPE_CHECKING:
    from ..engine.tensor import Tensor


class MethodGroup:
    """The base of each family. `Tensor` inherits from them all, and nothing else does."""

    __slots__ = ()

    array: Array


def is_tensor(obj: object) -> TypeGuard[Tensor]:
    """Whether this is a tensor."""
    return isinstance(obj, MethodGroup)
