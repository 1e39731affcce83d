"""Memory comes back at once, without the cycle collector."""

import gc
import itertools
import sys
import tracemalloc
import weakref

import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn import functional as F

MEGABYTE = 2**20


@pytest.fixture(autouse=True)
def _without_the_cycle_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def in_use():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


class Exp(tg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        out = x.exp()
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0]


def with_writes(out):
    out[:, 0] *= 2
    out += 1
    return out.square().mean()


def with_a_penalty_on_the_gradient(out):
    (slope,) = tg.autograd.grad(out.tanh().sum(), out, create_graph=True)
    return slope.square().mean()


def with_a_retained_gradient(out):
    out.retain_grad()
    return out.square().mean()


@pytest.mark.parametrize(
    "loss_of",
    [
        lambda out: F.cross_entropy(out, [0, 1, 1, 0]),
        lambda out: Exp.apply(out).mean(),
        with_writes,
        with_a_penalty_on_the_gradient,
        with_a_retained_gradient,
    ],
)
def test_training_leaves_nothing_behind(in_use, loss_of):
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.1), nn.Linear(4, 2))
    optimizer = tg.optim.Adam(model.parameters())

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            loss_of(model(tg.randn(4, 3))).backward()
            optimizer.step()

    def settled():
        unreachable = gc.collect()  # Also empties the interpreter's free lists.
        # The cache of attribute lookups keeps up to 4,096 of the names that NumPy makes afresh.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return in_use(), unreachable

    train(20)
    readings = [settled()]
    for _ in range(2):
        train(50)
        readings.append(settled())
    assert [unreachable for _, unreachable in readings[1:]] == [0, 0]
    # A leak grows in both stretches; one of the interpreter's own tables may double in either.
    growth = min(after - before for (before, _), (after, _) in itertools.pairwise(readings))
    assert growth < 50 * 32  # Less than one small object a step.


@pytest.mark.parametrize("activation", [tg.tanh, Exp.apply])
def test_backward_lets_go_of_saved_arrays(in_use, activation):
    w = tg.tensor(0.5, requires_grad=True)
    loss = activation(tg.ones(MEGABYTE // 4) * w).square().mean()
    loss.backward(retain_graph=True)
    assert in_use() > 2 * MEGABYTE
    loss.backward()
    assert in_use() < MEGABYTE


def test_values_that_no_rule_reads_are_not_kept(in_use):
    out = tg.ones(MEGABYTE // 4, requires_grad=True)
    for _ in range(10):
        out = -(out + 1) * 2
    assert in_use() < 3 * MEGABYTE


def test_no_grad_keeps_no_history(in_use):
    out = tg.ones(MEGABYTE // 4, requires_grad=True)
    with tg.no_grad():
        for _ in range(10):
            out = out.tanh()
    assert in_use() < 2 * MEGABYTE


@pytest.mark.parametrize(
    ("link", "length"),
    [(tg.tanh, 100_000), (lambda x: x.view(1), 20_000), (lambda x: Exp.apply(x * 0), 10_000)],
)
def test_a_long_chain_is_freed_when_dropped(link, length):
    out = tg.ones(1, requires_grad=True) * 1
    first = weakref.ref(out.grad_fn)
    for _ in range(length):
        out = link(out)
    assert first() is not None
    del out
    assert first() is None


def test_a_graph_of_gradients_is_freed_with_its_leaf():
    x = tg.ones(3, requires_grad=True)
    (x**3).sum().backward(create_graph=True)
    links = [weakref.ref(x), weakref.ref(x.grad.grad_fn)]
    del x
    assert [link() for link in links] == [None, None]


def test_a_trained_model_and_its_optimizer_are_freed_when_dropped(in_use):
    model = nn.Sequential(nn.Linear(512, 512))
    model.notes = []
    optimizer = tg.optim.Adam(model.parameters())
    scheduler = tg.optim.lr_scheduler.StepLR(optimizer, 1)
    model(tg.ones(1, 512)).sum().backward()
    optimizer.step()
    assert in_use() > 4 * MEGABYTE
    del model, optimizer, scheduler
    assert in_use() < MEGABYTE
