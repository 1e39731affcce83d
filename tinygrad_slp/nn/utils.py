"""Gradient clipping."""

from collections.abc import Iterable, Iterator

from ..core.creation import zeros
from ..core.functions import stack
from ..core.tensor import Tensor
from ..core.unsupported import checked, unknown_names_of
from ..ops.recordable import holds

__getattr__ = unknown_names_of(__name__)


def _gradients(parameters: Tensor | Iterable[Tensor], limit: float) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    if not listed and isinstance(parameters, Iterator):
        raise ValueError(
            "There are no parameters to clip: a parameters() iterator can be used only once. "
            "Call model.parameters() again."
        )
    if not limit >= 0:
        raise ValueError(f"The limit for clipping must be 0 or more, not {limit}.")
    return [p._grad.detach() for p in dict.fromkeys(listed) if p._grad is not None]


@checked
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients to a joint norm of at most `max_norm`, and return the norm before."""
    grads, p = _gradients(parameters, max_norm), float(norm_type)
    if not grads:
        return zeros(())
    norm = stack([grad.norm(p) for grad in grads]).norm(p)
    if error_if_nonfinite and not holds(norm.isfinite()._array):
        raise RuntimeError("The gradients' norm is NaN or infinite. Lower the learning rate.")
    scale = (max_norm / (norm + 1e-6)).clamp(max=1.0)
    for grad in grads:
        grad.mul_(scale)
    return norm


@checked
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    for grad in _gradients(parameters, clip_value):
        grad.clamp_(-clip_value, clip_value)
