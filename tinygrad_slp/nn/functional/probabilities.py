"""Binary cross-entropy of probabilities, which stays true when a sigmoid has saturated."""

from ...arrays import dtypes
from ...checks import mistakes
from ...engine.tensor import Tensor, apply
from ...methods.logits import logits_of
from ...ops import losses
from ...tracing import active, all_true


def bce_of_each(p: Tensor, target: Tensor) -> Tensor:
    """−y log p − (1 − y) log(1 − p), from the logits if a sigmoid made `p`."""
    z = logits_of(p)
    if z is None:
        each = apply(losses.bce, p, target)
        if each.is_tracked:
            mistakes.check_saturation(p, target.array)
        return each
    if p.dtype is z.dtype and p.dtype is not dtypes.float16:
        # While p carries the whole gradient, the graph stays the textbook's chain.
        is_enough = not (target.requires_grad or active.recorder) and _is_unsaturated(p)
        return apply(losses.bce_of_sigmoid, p, target, z.detach() if is_enough else z)
    # The sigmoid's own precision decides how much of the gradient it loses.
    dtype = z.dtype if z.dtype in (dtypes.float32, dtypes.float64) else dtypes.float32
    least = max(dtypes.finfo(x.dtype).eps for x in (p, z) if x.is_floating_point())
    operands = [x.cast(dtype) for x in (p, target, z)]
    return apply(losses.bce_of_sigmoid, *operands, least=least).cast(p.dtype)


def _is_unsaturated(p: Tensor) -> bool:
    return all_true(p.array * (1 - p.array) > losses.LEAST_VARIANCE)
