"""The tensors that a module trains."""

from typing import Any

from ..compat.unsupported import pytorch_keywords
from ..engine.tensor import Tensor
from ..functions.creation import tensor


class Parameter(Tensor):
    """A tracked leaf that `Module.parameters()` finds. It shares a given tensor's memory."""

    __slots__ = ()

    @pytorch_keywords
    def __init__(self, data: Any = (), requires_grad: bool = True) -> None:
        self.array = (data if isinstance(data, Tensor) else tensor(data)).array
        self.node = self.stored_grad = self.view_of = self.used_by = None
        self.is_tracked = False
        self.requires_grad = requires_grad

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
