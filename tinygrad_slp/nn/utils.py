"""Gradient clipping."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..checks.overwrites import IN_PLACE, note_writes
from ..compat.unsupported import pytorch_keywords, unknown_names_of
from ..engine.op import Value
from ..engine.tensor import Tensor
from ..functions.creation import zeros
from ..functions.joining import stack
from ..quiet import quietly
from ..tracing import all_true, as_array, as_float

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
    return [p.stored_grad for p in dict.fromkeys(listed) if p.stored_grad is not None]


def _joint_length(arrays: list[Value]) -> Value:
    first, *rest = [vector.dot(vector) for vector in (array.ravel() for array in arrays)]
    return np.sqrt(sum(rest, first))


def _shrink(arrays: list[Value], norm: Value, limit: float) -> None:
    scale = as_float(np.minimum(limit / (norm + 1e-6), 1))
    for array in arrays:
        array *= scale


@pytorch_keywords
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
    arrays = [grad.array for grad in grads]
    if p == 2 and all(array.dtype.itemsize > 2 for array in arrays):
        norm = Tensor.holding(as_array(quietly().run(_joint_length, arrays)))
    else:
        norm = stack([grad.detach().norm(p) for grad in grads]).norm(p)
    if error_if_nonfinite and not all_true(norm.isfinite().array):
        raise RuntimeError("The gradients' norm is NaN or infinite. Lower the learning rate.")
    quietly().run(_shrink, arrays, norm.array, max_norm)
    note_writes(arrays, IN_PLACE)
    return norm


@pytorch_keywords
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    for grad in _gradients(parameters, clip_value):
        grad.detach().clamp_(-clip_value, clip_value)
