"""The functions beyond a plain MLP each have a true formula, and the common ones a familiar one."""

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp.distributions import Bernoulli, Categorical, Normal, kl_divergence
from tinygrad_slp.nn import functional as F

from .reader import assert_true_as_written, formulas
from .test_explain import leaf

LABELS, BITS = tg.tensor([2, 0]), tg.tensor(np.array([[1.0, 0, 1], [0, 0, 1]]))
# Each takes two positive (2, 3) tensors, of which the first is below 1.
FUNCTIONS = {
    "gelu": (lambda x, u: F.gelu(x), "∂L/∂h ⊙ (Φ(x) + x ⊙ φ(x))"),
    "gelu by tanh": (lambda x, u: F.gelu(x, approximate="tanh"), ""),
    "erf": (lambda x, u: tg.erf(x), "1.12838 · ∂L/∂h ⊙ exp(−x²)"),
    "tan": (lambda x, u: tg.tan(x), "∂L/∂h ⊙ (1 + h²)"),
    "atan": (lambda x, u: tg.atan(x), "/ (1 + x²)"),
    "atan2": (tg.atan2, "∂L/∂h ⊙ u / (u² + x²"),
    "sinh": (lambda x, u: tg.sinh(x), "∂L/∂h ⊙ cosh(x)"),
    "cosh": (lambda x, u: tg.cosh(x), "∂L/∂h ⊙ sinh(x)"),
    "reciprocal": (lambda x, u: tg.reciprocal(x), "/ x²"),
    "logaddexp": (tg.logaddexp, "∂L/∂h ⊙ σ(x − u)"),
    "lerp": (lambda x, u: tg.lerp(x, u, 0.25), "0.25"),
    "cumprod": (lambda x, u: x.cumprod(1), "h = cumprod(x, axis=1)"),
    "cumprod with a zero": (lambda x, u: (x * BITS).cumprod(1), ""),
    "diag": (lambda x, u: x[0].diag(), ""),
    "flip": (lambda x, u: x.flip(1), "h = x[:, ::−1]"),
    "median": (lambda x, u: x.median(), ""),
    "median by rows": (lambda x, u: x.median(1).values, ""),
    "nan_to_num": (lambda x, u: tg.nan_to_num(x), "[not isnan(x)]"),
    "repeat_interleave": (lambda x, u: x.repeat_interleave(2, 0), ""),
    "einsum": (lambda x, u: tg.einsum("ij,kj->ik", x, u), "h = x · uᵀ"),
    "einsum by rows": (lambda x, u: tg.einsum("ij,ij->i", x, u), ""),
    "std": (lambda x, u: x.std(0), "h = √"),
    "pad": (lambda x, u: F.pad(x, (1, 1)), "∂L/∂x = ∂L/∂h[:, 1:4]"),
    "cosine_similarity": (F.cosine_similarity, ""),
    "kl_div": (lambda x, u: F.kl_div(x, u, reduction="batchmean"), ""),
    "Normal": (lambda x, u: Normal(x, u).log_prob(BITS) + Normal(x, u).entropy(), "log(u)"),
    "rsample": (lambda x, u: Normal(x, u).rsample(), "∂L/∂x = ∂L/∂h"),
    "kl_divergence": (lambda x, u: kl_divergence(Normal(x, u), Normal(u, x)), ""),
    "Categorical": (lambda x, u: Categorical(logits=x).log_prob(LABELS), "log_softmax(x)"),
    "its entropy": (lambda x, u: Categorical(probs=x).entropy(), ""),
    "Bernoulli": (lambda x, u: Bernoulli(probs=x).log_prob(BITS), ""),
    "by logits": (lambda x, u: Bernoulli(logits=x).entropy(), "σ(x)"),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_reads_sensibly(name):
    function, expected = FUNCTIONS[name]
    x, u = leaf([[0.3, 0.5, 0.7], [0.2, 0.9, 0.4]]), leaf([[1, 2, 3], [4, 5, 6]])
    h = function(x, u)
    L = h.square().sum()
    variables = {"x": x, "u": u, "h": h, "L": L, "BITS": BITS, "LABELS": LABELS}
    lines = formulas(assert_true_as_written(L, None, variables))
    assert any(expected in line for line in lines) and ".backward" not in "".join(lines)
    assert max(map(len, lines)) < 220 and len(lines) < 30
