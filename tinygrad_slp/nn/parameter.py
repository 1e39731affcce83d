"""The tensors that a module trains."""

from typing import Any

from ..core.creation import tensor
from ..core.tensor import Tensor
from ..core.unsupported import checked


class Parameter(Tensor):
    """A tracked leaf that `Module.parameters()` finds. It shares a given tensor's memory."""

    __slots__ = ()

    @checked
    def __init__(self, data: Any = (), requires_grad: bool = True) -> None:
        self._array = (data if isinstance(data, Tensor) else tensor(data))._array
        self._node = self._grad = self._view = self._stepped = None
        self._requires_grad = False
        self.requires_grad = requires_grad

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
