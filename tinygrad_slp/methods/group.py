"""What the families of methods have in common."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, TypeGuard

from ..engine.graph import Node
from ..engine.op import Array

if TYPE_CHECKING:
    from ..engine.tensor import Tensor


class MethodGroup:
    """The base of each family. `Tensor` inherits from them all, and nothing else does."""

    __slots__ = ()

    # `Tensor`'s fields, for the type checker.
    array: Array
    node: Node | None
    is_tracked: bool
    stored_grad: Tensor | None
    view_of: tuple[Tensor, Node | None] | None
    copied_from: tuple[weakref.ref[Any], ...]


def is_tensor(obj: object) -> TypeGuard[Tensor]:
    """Whether this is a tensor."""
    return isinstance(obj, MethodGroup)
