"""What the distributions draw, their gradients and replays, and what they refuse."""

import math

import pytest

import tinygrad_slp as tg
from tinygrad_slp.distributions import Bernoulli, Categorical, Normal, kl_divergence

from ..formulas import checks_for, lines

FORMULAS = lines("""
    D.Normal(x, p).log_prob(y) ¦ D.Normal(v, p).cdf(y) + D.Normal(0, p).entropy()
    D.Categorical(logits=x).log_prob(labels) ¦ D.Categorical(p).log_prob(labels[:, None])
    D.Categorical(logits=v).log_prob(labels) ¦ D.Categorical(p[0]).log_prob(labels[0])
    D.Categorical(logits=x).entropy() + D.Categorical(p).entropy()
    D.Bernoulli(p).log_prob((x > 0).double()) + D.Bernoulli(logits=x).entropy()
    D.kl_divergence(D.Normal(x, p), D.Normal(v, 2.0))
    D.kl_divergence(D.Categorical(logits=x), D.Categorical(q))
    D.kl_divergence(D.Bernoulli(logits=x), D.Bernoulli(q))
""")
DRAWS = lines("""
    D.Normal(x, p).rsample((2,)) ¦ D.Normal(x, 1).sample() ¦ D.Bernoulli(logits=x).sample((2,))
    D.Categorical(logits=v).sample() ¦ D.Categorical(p).sample((5,))
    (d := D.Categorical(logits=x)).log_prob(d.sample())
""")
COUNT = 20_000


TestFormulas = checks_for(FORMULAS, random=DRAWS)


@pytest.mark.parametrize("given", ["probs", "logits"])
def test_classes_come_up_as_often_as_they_should(given):
    chances = tg.tensor([[0, 0.1, 0, 0.9, 0], [0.5, 0.25, 0.25, 0, 0]])
    rows = chances * 3 if given == "probs" else chances.log() + 500
    many_of_each = Categorical(**{given: rows}).sample((COUNT,))
    one_of_many = Categorical(**{given: rows.expand(COUNT, 2, 5)}).sample()
    for drawn in (many_of_each, one_of_many):
        shares = tg.nn.functional.one_hot(drawn, 5).float().mean(0)
        assert shares.allclose(chances, atol=0.012) and not shares[chances == 0].any()


def test_coins_and_bell_curves_have_their_moments():
    for distribution in (Bernoulli([0.0, 0.2, 1.0]), Bernoulli(logits=1), Normal([1.0, -2.0], 0.5)):
        drawn = distribution.sample((COUNT,))
        assert drawn.mean(0).allclose(distribution.mean, atol=0.012)
        assert drawn.std(0).allclose(distribution.stddev, atol=0.012)


def test_only_rsample_is_tracked():
    loc, scale = (tg.tensor(x, requires_grad=True) for x in (1.0, 2.0))
    drawn = Normal(loc, scale).rsample()
    drawn.backward()
    assert loc.grad == 1 and scale.grad.allclose((drawn - 1) / 2)
    assert not Normal(loc, scale).sample().requires_grad
    assert not Bernoulli(logits=loc).sample().requires_grad


def test_masked_classes_add_nothing():
    scores = tg.tensor([1.0, 0.0, 2.0], requires_grad=True)
    results = []
    for logits in (scores + tg.tensor([0, -math.inf, 0]), scores[::2]):
        policy = Categorical(logits=logits)
        loss = policy.log_prob(0) + 7 * policy.entropy()
        loss = loss + kl_divergence(policy, Categorical(logits=logits * 2))
        results.append([loss, *tg.autograd.grad(loss, scores)])
    assert all(masked.allclose(left_out) for masked, left_out in zip(*results))


def test_sure_outcomes_have_exact_results():
    sure = Bernoulli(logits=[math.inf, -math.inf, 200.0])
    assert sure.log_prob([1.0, 0.0, 0.0]).tolist() == [0, 0, -200]
    assert sure.log_prob([0.0, 1.0, 1.0]).tolist() == [-math.inf, -math.inf, 0]
    assert sure.entropy().tolist() == [0, 0, 0]
    assert kl_divergence(Categorical([1, 1]), Categorical([1, 0])) == math.inf
    assert kl_divergence(Bernoulli(0.5), Bernoulli(1.0)) == math.inf


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Normal(0, 0), ValueError, "scale above 0"),
        (lambda: Normal(math.nan, 1), ValueError, "loc without NaN"),
        (lambda: Normal(tg.ones(2), tg.ones(3)), ValueError, r"\(2,\) and \(3,\)"),
        (lambda: Normal(tg.ones(2), 1).log_prob(tg.ones(3)), ValueError, r"\(2,\) and \(3,\)"),
        (lambda: Normal(0, 1).sample(5), TypeError, r"tuple such as \(100,\)"),
        (lambda: Normal(0, 1).sample((-1,)), ValueError, "negative"),
        (lambda: Bernoulli(), ValueError, "exactly one"),
        (lambda: Bernoulli(1.5), ValueError, "0 to 1.*logits="),
        (lambda: Bernoulli(0.5).log_prob(0.5), ValueError, "0 or 1.*validate_args=False"),
        (lambda: Bernoulli(0.5).rsample(), NotImplementedError, r"Use sample\(\)"),
        (lambda: Categorical([0.5], [0.5]), ValueError, "exactly one"),
        (lambda: Categorical(0.5), ValueError, "last dim"),
        (lambda: Categorical([-1.0, -2.0]), ValueError, "none negative.*logits="),
        (lambda: Categorical([0.0, 0.0]), ValueError, "not all 0"),
        (lambda: Categorical([math.inf, 1]), ValueError, "finite"),
        (lambda: Categorical(logits=[math.nan, 0]), ValueError, "NaN"),
        (lambda: Categorical(logits=[-math.inf] * 2), ValueError, "not all -inf"),
        (lambda: Categorical([1, 1]).log_prob(-1), ValueError, "from 0 to 1"),
        (lambda: Categorical([1, 1]).log_prob(0.5), ValueError, "whole"),
        (lambda: Categorical([1, 1]).log_prob(math.nan), ValueError, "whole"),
        (lambda: kl_divergence(Normal(0, 1), Bernoulli(0.5)), NotImplementedError, "one kind"),
        (lambda: kl_divergence(Categorical([1]), Categorical([1, 1])), ValueError, "1 and 2"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
