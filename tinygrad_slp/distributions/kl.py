"""The Kullback–Leibler divergence between two distributions of one kind."""

import math

from ..engine.tensor import Tensor
from .bernoulli import Bernoulli
from .categorical import Categorical
from .distribution import Distribution, joint_shape
from .normal import Normal

__all__ = ["kl_divergence"]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p ‖ q) = E[log p(x) − log q(x)] for x drawn from p, exactly, for each of the batch."""
    if isinstance(p, Distribution) and isinstance(q, Distribution):
        joint_shape("kl_divergence's batches", p.batch_shape, q.batch_shape)
    if isinstance(p, Normal) and isinstance(q, Normal):
        ratio, distance = p.scale / q.scale, (p.loc - q.loc) / q.scale
        return (ratio.square() + distance.square() - 1) * 0.5 - ratio.log()
    if isinstance(p, Categorical) and isinstance(q, Categorical):
        if p.param_shape[-1] != q.param_shape[-1]:
            raise ValueError(
                f"kl_divergence got {p.param_shape[-1]} and {q.param_shape[-1]} classes. Give both "
                "distributions the same classes."
            )
        return _terms(p.probs, p.logits, q.logits, q.probs == 0 if q.has_probs else None).sum(-1)
    if isinstance(p, Bernoulli) and isinstance(q, Bernoulli):
        (p_yes, p_no), (q_yes, q_no) = p.log_probs(), q.log_probs()
        never, always = (q.probs == 0, q.probs == 1) if q.has_probs else (None, None)
        return _terms(p.probs, p_yes, q_yes, never) + _terms(1 - p.probs, p_no, q_no, always)
    raise NotImplementedError(
        f"kl_divergence needs two Normal, Categorical or Bernoulli distributions of one kind, not "
        f"{type(p).__name__} and {type(q).__name__}. Estimate it as the mean of "
        "p.log_prob(x) - q.log_prob(x) over samples x of p."
    )


def _terms(chance: Tensor, log_p: Tensor, log_q: Tensor, ruled_out: Tensor | None) -> Tensor:
    """chance · (log_p − log_q): 0 for an outcome that p rules out, and ∞ if only q does."""
    if ruled_out is not None:  # Logarithms of given probs are held finite.
        log_q = log_q.masked_fill(ruled_out, -math.inf)
    return chance * (log_p - log_q).masked_fill(chance == 0, 0)
