"""BCE of a sigmoid's output is true however saturated that is."""

import weakref

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn import functional as F

each = pytest.mark.parametrize
LOGITS = [-1e4, -200, -40, -20, -9, 0, 0.5, 9, 15, 20, 40, 200, 1e4]

BETWEEN = {
    "nothing": lambda p: p,
    "squeeze": lambda p: p.unsqueeze(1).squeeze(),
    "view": lambda p: p.view(-1, 1).T.reshape(-1),
    "index": lambda p: p.view(-1, 1)[:, 0][np.arange(len(p))][tg.ones(len(p)) > 0],
    "cat": lambda p: tg.cat([p[:3], p[3:].clone()]),
    "stack": lambda p: tg.stack(list(p)),
    "double": tg.Tensor.double,
    "float": tg.Tensor.float,
}


@each("between", BETWEEN.values(), ids=BETWEEN)
@each("dtype", [tg.float16, tg.float32, tg.float64])
@each("label", [0, 1, 0.3])
def test_the_loss_and_its_gradient_are_those_of_the_logits(between, dtype, label):
    z = tg.tensor(LOGITS, dtype=dtype, requires_grad=True)
    exact, tolerance = np.array(LOGITS), 5e-3 if dtype == tg.float16 else 1e-6
    target = tg.full((len(z),), label, dtype=tg.float64)
    losses = F.binary_cross_entropy(between(nn.Sigmoid()(z)), target, reduction="none")
    losses.backward(tg.ones_like(losses))
    expected = np.logaddexp(0, exact) - label * exact
    np.testing.assert_allclose(losses.detach(), expected, tolerance, tolerance)
    np.testing.assert_allclose(z.grad, np.exp(-np.logaddexp(0, -exact)) - label, 0, tolerance)


def test_an_evaluation_gives_the_true_loss_too():
    z = tg.tensor([[20.0]], requires_grad=True)
    with tg.no_grad():
        assert nn.BCELoss()(tg.sigmoid(z).squeeze(1), tg.zeros(1)).item() == 20
    assert nn.BCELoss()(z.sigmoid().detach(), tg.zeros(1, 1)).item() == 20
    assert nn.BCELoss()((z * tg.inf).detach().sigmoid(), tg.ones(1, 1)).item() == 0


def test_the_probability_keeps_a_gradient_of_its_own():
    z = tg.tensor([0.0, 20.0], requires_grad=True)
    p = z.sigmoid()
    p.retain_grad()
    loss = F.binary_cross_entropy(p, tg.zeros(2), reduction="sum") + p[0]
    (asked,) = tg.autograd.grad(loss, p, retain_graph=True)
    loss.backward()
    assert p.grad.tolist() == asked.tolist() == pytest.approx([3, 1e12])
    assert z.grad.tolist() == [0.75, 1]


def test_second_derivatives_and_a_tracked_target():
    z, y = (tg.tensor(x, dtype=tg.float64, requires_grad=True) for x in ([1.0, 50.0], [0.3, 0.2]))
    loss = F.binary_cross_entropy(z.sigmoid(), y, reduction="sum")
    by_z, by_y = tg.autograd.grad(loss, (z, y), create_graph=True)
    assert by_y.tolist() == [-1, -50]
    bend, mixed = tg.autograd.grad(by_z.sum(), (z, y))
    assert bend.tolist() == pytest.approx([0.19661193, 0]) and mixed.tolist() == [-1, -1]


def rebind(p):
    p.data = tg.tensor([0.5])


@each(
    "change",
    [lambda p: p.fill_(0.5), lambda p: p[:].mul_(0.5), lambda p: p.numpy().fill(0.5), rebind],
)
def test_a_probability_that_was_changed_is_taken_as_it_is(change):
    p = tg.tensor([20.0]).sigmoid()
    change(p)
    for given in (p, p.view(1), p.clone()):
        assert F.binary_cross_entropy(given, tg.zeros(1)).item() == pytest.approx(np.log(2))


def test_a_later_change_to_the_logits_does_not_matter():
    z = tg.tensor([20.0])
    p = z.sigmoid()
    z.zero_()
    assert F.binary_cross_entropy(p, tg.zeros(1)).item() == 20


@each("detach", [tg.detach, lambda p: p.data, tg.Tensor.detach_, lambda p: p.detach()[:1]])
def test_a_detached_probability_does_not_keep_the_graph(detach):
    z = tg.tensor([20.0], requires_grad=True) * 1
    p, graph = detach(z.sigmoid()), weakref.ref(z.grad_fn)
    del z
    assert graph() is None and F.binary_cross_entropy(p, tg.zeros(1)).item() == 20
