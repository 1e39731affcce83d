"""The tensors that a module trains."""

from typing import Any, NoReturn, Self

from ..arrays.dtypes import DType
from ..arrays.intake import Data
from ..engine.op import Shape
from ..engine.tensor import Tensor
from ..functions.creation import tensor, zeros


class Parameter(Tensor):
    """A tracked leaf that `Module.parameters()` finds. It shares a given tensor's memory."""

    __slots__ = ()

    def __init__(self, data: Data = (), requires_grad: bool = True) -> None:
        self.array = (data if isinstance(data, Tensor) else tensor(data)).array
        self.node = self.stored_grad = self.view_of = self.used_by = None
        self.is_tracked = False
        self.requires_grad = requires_grad

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


# A parameter that a layer may lack, such as a bias. Unlike `Parameter | None`, this lets a type
# checker accept `layer.bias.grad` from a user who knows that it is there.
MaybeParameter = Parameter | Any


def blank_parameter(shape: Shape, device: object, dtype: DType | None) -> Parameter:
    """A parameter of zeros, for a layer to fill."""
    return Parameter(zeros(shape, device=device, dtype=dtype))


class UninitializedParameter(Parameter):
    """A parameter that has no values yet. An optimizer can already be given it."""

    __slots__ = ()

    known_sizes: tuple[int | None, ...]

    @classmethod
    def to_become(cls, known_sizes: tuple[int | None, ...], dtype: DType) -> Self:
        """One whose shape will be `known_sizes`, with any size in place of a None."""
        parameter = cls(zeros(0, dtype=dtype))
        parameter.known_sizes = known_sizes
        return parameter

    def can_become(self, shape: Shape) -> bool:
        """Whether this shape agrees with what is known."""
        known = self.known_sizes
        return len(shape) == len(known) and all(a in (None, b) for a, b in zip(known, shape))

    def materialize(self, shape: Shape) -> None:
        """Turn into an ordinary `Parameter` of zeros, in place."""
        del self.known_sizes
        self.__class__ = Parameter  # type: ignore[assignment]
        self.data = zeros(shape, dtype=self.dtype)

    def refuse(self, *args: object, **kwargs: object) -> NoReturn:
        """Raise the error for using the values too early."""
        raise ValueError(
            "A LazyLinear has no weights until it has seen an input. Call the model on one batch "
            "first, then initialize or count its parameters."
        )

    # Starting values that were written now would be lost, and a count would be wrong.
    fill_ = zero_ = copy_ = uniform_ = normal_ = numel = nelement = refuse

    def __repr__(self) -> str:
        return "<UninitializedParameter>"
