"""What goes wrong only with many rows, many steps, many threads or few bits."""

import copy
import threading
import tracemalloc

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn import functional as F


@pytest.mark.parametrize("shape", [(300_000, 3), (100_000, 3, 2)])
def test_long_float32_sums_do_not_drift(shape):
    data = (np.random.normal(size=shape) + 2020).astype("float32")
    x, exact = tg.tensor(data), data.astype(float)
    np.testing.assert_allclose(x.mean(0), exact.mean(0), rtol=1e-6)
    np.testing.assert_allclose(x.std(0), exact.std(0, ddof=1), rtol=1e-5)
    np.testing.assert_allclose(x.cumsum(0)[-1], exact.sum(0), rtol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.mse_loss(x, 0 * x.detach()),
        lambda x: x.abs().reshape(-1, 2).sum(0)[0],
        lambda x: x.std(),
        lambda x: x.norm(),
        lambda x: x.abs().mean(),
        lambda x: F.layer_norm(x * 10, 784)[0, :5].sum(),
    ],
)
def test_float16_is_summed_in_more_bits(function):
    half = tg.randn(128, 784).half().requires_grad_()
    exact = half.detach().double().requires_grad_()
    results = [function(x) for x in (half, exact)]
    for result in results:
        result.backward()
    assert results[0].dtype == tg.float16
    assert results[0].item() == pytest.approx(results[1].item(), rel=2e-3)
    np.testing.assert_allclose(half.grad, exact.grad, atol=1e-2 * exact.grad.abs().max().item())


def test_uniform_float16_stays_below_one():
    assert tg.rand(100_000, dtype=tg.float16).max() < 1


def test_backward_keeps_no_gradient_that_it_has_used():
    layer = nn.Linear(784, 256)
    loss = sum(layer(row).sum() for row in tg.ones(100, 784))
    tracemalloc.start()
    loss.backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * layer.weight.nbytes


def test_grad_does_not_search_the_history_behind_its_input():
    class Tripwire(list):
        def __iter__(self):
            raise AssertionError("The search went on behind the input.")

        __getitem__ = __iter__

    early = tg.ones(2, requires_grad=True) * 2
    x = early * 0.99
    early.grad_fn.inputs = Tripwire()
    assert tg.autograd.grad(x.sum(), x)[0].tolist() == [1, 1]


def test_backward_on_several_threads_loses_nothing():
    w = tg.zeros(200_000, requires_grad=True)

    def work():
        for _ in range(100):
            w.sum().backward()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert w.grad.unique().tolist() == [400]


def test_a_write_through_view_lands_or_is_refused():
    picked, w = tg.ones(3, 4)[:, [0, 2]], tg.ones(2, 3, requires_grad=True)
    (tg.ones(4, 3) @ (w * 2).T).sum().backward()
    for tensor in (picked, w.grad):
        tensor.view(-1)[0] = 0
        assert tensor[0, 0] == 0
    with pytest.raises(RuntimeError, match="not contiguous"):
        tg.ones(2, 3).T.view(-1).zero_()


def stepped(opt, params):
    for param in params:
        param.grad = tg.ones_like(param)
    opt.step()


def test_optimizer_state_can_be_replaced_for_one_parameter():
    a, b, fresh = params = [tg.zeros(2, requires_grad=True) for _ in range(3)]
    opt = tg.optim.Adam([a, b], lr=1.0)
    stepped(opt, params)
    opt.state[a].update(step=tg.tensor(0.0), exp_avg=tg.full((2,), 5.0))
    opt.state[b]["exp_avg"] = opt.state[b]["exp_avg"].to("cpu")
    stepped(opt, params)
    assert [opt.state[p]["step"].item() for p in (a, b)] == [1, 2]
    assert [opt.state[p]["exp_avg"][0].item() for p in (a, b)] == pytest.approx([4.6, 0.19])
    assert fresh not in opt.state and copy.deepcopy(opt).state_dict().keys() == {
        "state",
        "param_groups",
    }


def test_a_parameter_may_change_shape_unless_it_has_state():
    a, b = params = [tg.zeros(2, requires_grad=True) for _ in range(2)]
    plain, adam = tg.SGD(params, lr=1.0), tg.optim.Adam(params, lr=0.0)
    stepped(plain, params)
    stepped(adam, params)
    b.data = tg.zeros(3)
    stepped(plain, params)
    assert (a.tolist(), b.tolist()) == ([-2, -2], [-1, -1, -1])
    with pytest.raises(RuntimeError, match="new optimizer"):
        stepped(adam, params)


def test_a_rate_set_by_hand_survives_a_resume():
    def build():
        opt = tg.SGD([tg.ones(1, requires_grad=True)], lr=1.0)
        return opt, tg.optim.lr_scheduler.StepLR(opt, 5)

    before, after = build(), build()
    before[1].step()
    before[0].param_groups[0]["lr"] = 0.5
    for old, new in zip(before, after):
        new.load_state_dict(old.state_dict())
    assert after[0].param_groups[0]["lr"] == 0.5
