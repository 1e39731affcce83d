"""Densities, entropies, divergences and the shapes of samples."""

import pytest

from .harness import check, table
from .scenes import scenes

PROGRAMS = table("""
    d = D.Normal(x, p + 0.1); d.log_prob(z), d.log_prob(y), d.entropy(), d.cdf(z)
    d = D.Normal(y, p + 0.1); d.mean, d.mode, d.stddev, d.variance, d.loc, d.scale
    D.Normal(x, 2).log_prob(y), D.Normal(0.5, p + 1).entropy(), D.Normal(0, 1).log_prob(x)
    d = D.Normal(y, p + 1); d.sample((2, 1)) * 0, d.rsample() * 0, tuple(d.batch_shape)
    d = D.Bernoulli(p); d.log_prob(mask.to(p.dtype)), d.entropy(), d.logits, d.mean, d.variance
    d = D.Bernoulli(logits=x); d.log_prob(mask.to(x.dtype)), d.entropy(), d.probs, d.sample([2]) * 0
    D.Bernoulli(logits=y, validate_args=False).log_prob(p)
    d = D.Categorical(logits=x); d.log_prob(z.argmax(-1)), d.entropy(), d.probs, d.logits, d.mode
    d = D.Categorical(p); d.log_prob(z.argmax(-1).float()), d.entropy(), d.probs, d.logits
    D.Categorical(logits=x).log_prob(torch.arange(last).reshape([-1] + [1] * (x.ndim - 1)))
    D.Categorical(logits=x).log_prob(torch.tensor(last - 1))
    d = D.Categorical(logits=x); d.sample() * 0, d.sample((3, 2)) * 0, tuple(d.batch_shape)
    D.kl_divergence(D.Normal(x, p + 0.1), D.Normal(y, q + 0.1))
    D.kl_divergence(D.Categorical(p), D.Categorical(q))
    D.kl.kl_divergence(D.Categorical(logits=x), D.Categorical(logits=vector))
    D.kl_divergence(D.Bernoulli(p), D.Bernoulli(q))
    D.kl_divergence(D.Bernoulli(logits=x), D.Bernoulli(logits=y))
""")


@pytest.mark.parametrize("source", PROGRAMS)
def test_distribution(source):
    check(f"D = torch.distributions; {source}", scenes(sides=(2, 3, 1, 4, 5)))
