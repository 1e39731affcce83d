"""What a tensor carries besides its values, inside a step and across its boundary."""

from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp.nn import functional as F

from ..pair import LLVM_IS_LONG, Pair, batch, was_replayed

pytestmark = LLVM_IS_LONG


def buffered():
    buffer = np.arange(3.0)
    w = tg.ones(3, dtype=tg.float64, requires_grad=True)
    return SimpleNamespace(w=w, buffer=buffer, tensor=tg.from_numpy(buffer))


REFILLS = {
    "wrapped in the step": lambda s, given: (tg.from_numpy(s.buffer), lambda: s.buffer),
    "an argument": lambda s, given: (tg.from_numpy(given), lambda: given),
    "wrapped before": lambda s, given: (s.tensor, lambda: s.buffer),
    "taken out afterwards": lambda s, given: (s.tensor, s.tensor.numpy),
    "a result": lambda s, given: ((x := (s.tensor * 2)[None].T.flatten()), x.numpy),
}


@pytest.mark.parametrize("refill", REFILLS)
def test_a_buffer_refilled_between_forward_and_backward(refill):
    def make_step(s, reach=REFILLS[refill]):
        def step(given):
            s.w.grad = None
            x, array = reach(s, given)
            loss = (s.w * x).sum()
            before = x.clone()
            array()[:] += 9
            loss.backward()
            return before

        return step

    pair = Pair(buffered, make_step)
    for seed in range(3):
        pair.both(lambda s, step, seed=seed: step(np.full(3, 1.0 + seed)).equal(s.w.grad) or 1 / 0)
    assert pair.replayed


def test_a_probability_leaves_the_step_with_its_logit():
    predict = tg.compile(lambda z: (z * 2).sigmoid().squeeze(1))
    kept = [was_replayed(predict, tg.full((1, 1), z)) for z in (10.0, 15.0, 20.0)]
    assert [F.binary_cross_entropy(p, tg.zeros(1)).item() for p, _ in kept] == [20, 30, 40]
    assert kept[-1][1]


@pytest.mark.parametrize("is_argument", [False, True])
def test_a_probability_enters_the_step_with_its_logit(is_argument):
    w = SimpleNamespace()
    loss = tg.compile(lambda p: F.binary_cross_entropy((p if is_argument else w.p)[:], tg.zeros(1)))
    for _ in range(2):
        for z in (20.0, 30.0):
            w.p = tg.tensor([z]).sigmoid()
            assert loss(w.p).item() == z
        w.p.fill_(1)
        assert loss(w.p).item() == 100
        w.p = tg.ones(1)
        assert loss(w.p).item() == 100
    assert "runs plainly" not in loss.report()


def test_a_saturated_sigmoid_in_the_step():
    w = tg.zeros(1, requires_grad=True)

    @tg.compile
    def step(z):
        w.grad = None
        loss = F.binary_cross_entropy((w + z).sigmoid(), tg.zeros(1))
        loss.backward()
        return loss.item()

    step(tg.zeros(1))
    assert was_replayed(step, tg.tensor([20.0])) == (20, True) and w.grad.item() == 1


def test_a_mask_leaves_the_step_as_a_mask():
    positive = tg.compile(lambda x: (x > 0).float())
    for _ in range(2):
        x = tg.tensor([0.0, 4], requires_grad=True)
        loss = (x.sqrt() * positive(x.detach())).sum()
        assert str(tg.explain(loss, x))
        loss.backward()
        assert x.grad.tolist() == [0, 0.25]


def test_a_hook_on_a_parameter_is_never_skipped():
    pair = Pair()
    pair.steps()
    pair.change(lambda w: setattr(w, "hook", w.model[0].bias.register_hook(lambda g: g * 0)))
    pair.steps(compiles=False)
    assert "has a hook" in str(pair.warnings[0].message)
    pair.change(lambda w: w.hook.remove())
    pair.both(lambda w, step: step(*batch(0)))
    assert pair.replayed


MASKED_LOSSES = {
    "where": lambda p, y: tg.where(y.isnan(), 0, (p - y) ** 2).mean(),
    "masked_fill": lambda p, y: (p - y).abs().masked_fill(y.isnan(), 0).sum(1).mean(),
    "slice": lambda p, y: ((p - y) ** 2)[3:].mean(),
    "root": lambda p, y: tg.where(p > 0, p.sqrt(), 0).mean(),
}


@pytest.mark.parametrize("loss", MASKED_LOSSES)
def test_targets_that_are_nan_and_masked_out_on_every_call(loss):
    def make_step(w, loss_of=MASKED_LOSSES[loss]):
        def step(x, y):
            w.opt.zero_grad()
            loss_of(w.model(x), y).backward()
            w.opt.step()

        return step

    def arguments(seed):
        x = batch(seed)[0]
        y = x[:, :3].clone()
        y[seed % 3, seed % 2] = np.nan if seed != 4 else 0
        return x, y

    pair = Pair(make_step=make_step)
    for seed in range(7):
        _, warnings = pair.both(lambda w, step, seed=seed: step(*arguments(seed)))
        assert not warnings
    assert all(p.isfinite().all() for p in pair.worlds[1].model.parameters())
    assert pair.replayed
