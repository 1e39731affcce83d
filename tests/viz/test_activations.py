"""`viz.activations` counts the right neurons, however the layers are written."""

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn, viz

from .helpers import mlp

X = tg.tensor(np.linspace(0.1, 1, 12).reshape(6, 2), dtype=tg.float32)


def notes(loss):
    (margin,) = viz.activations(loss).axes[1].child_axes
    return [label.get_text() for label in margin.get_yticklabels()]


def weights():
    """For positive inputs, five of the eight hidden neurons never fire."""
    W1 = tg.tensor([[1.0, -1, 2, -1, -2, 3, -3, -4]] * 2, requires_grad=True)
    return W1, tg.ones(8, 3, requires_grad=True)


@pytest.mark.parametrize(
    "forward",
    [
        lambda A, B: (X @ A).relu() @ B,
        lambda A, B: nn.functional.linear((X @ A).relu(), B.T, tg.zeros(3)),
        lambda A, B: B.T @ (A.T @ X.T).relu(),
        lambda A, B: (A.T @ X.T).relu().T @ B,
        lambda A, B: (A.T @ X.T).relu(),
        lambda A, B: (X @ A).clamp(min=0) @ B,
        lambda A, B: tg.maximum(X @ A, tg.tensor(0.0)) @ B,
        lambda A, B: (X.reshape(2, 3, 2) @ A).relu() @ B,
        lambda A, B: (X @ A).relu() @ B + A.square().sum(),
        lambda A, B: (X.clone().requires_grad_() @ A).relu() @ B,
    ],
    ids=[
        "rows",
        "linear",
        "columns",
        "turned",
        "last",
        "clamp",
        "maximum",
        "batched",
        "l2",
        "tracked",
    ],
)
def test_dead_neurons(forward):
    assert notes(forward(*weights()).sum()) == ["62% zero, 5 of 8 dead"]


def test_it_calls_nothing_dead_that_it_cannot_tell_is():
    W1, W2 = weights()
    assert notes(((X[:1] @ W1).relu() @ W2).sum()) == ["62% zero"]
    assert notes((X @ W1[:, 1]).relu().sum()) == ["100% zero"]
    assert notes(((X @ W1.abs()).relu() @ (0 * W2)).sum()) == ["0% zero\ngradient zero for 100%"]
    assert notes(nn.functional.leaky_relu(X @ W1).sum()) == ["62% negative"]


@pytest.mark.parametrize(
    "activation, expected",
    [
        (tg.tanh, "75% saturated, 3 of 4 always saturated"),
        (tg.sigmoid, "50% saturated, 2 of 4 always saturated"),
        (lambda z: 1 / (1 + (-z).exp()), "50% saturated, 2 of 4 always saturated"),
        (nn.functional.elu, "25% saturated, 1 of 4 always saturated"),
    ],
)
def test_saturation(activation, expected):
    W = tg.tensor([[-9.0, 0, 3, 9]], requires_grad=True)
    assert notes(activation(tg.ones(5, 1) @ W).sum()) == [expected]


def test_the_histograms_stand_where_the_values_and_gradients_are():
    z = tg.tensor([[0.5, 0.5, 0.5, -9.0]], requires_grad=True)
    left, right = viz.activations((1e-3 * z.tanh()).sum()).axes

    def bars(patch):
        tops, edges, floor = patch.get_data()
        return [(edges[i], edges[i + 1], (floor - tops)[i]) for i in np.flatnonzero(floor - tops)]

    ((low, high, blue),), ((first, _, red),) = map(bars, left.patches)
    assert low <= np.tanh(0.5) < high and first == -1 and blue == pytest.approx(3 * red)
    ((low, high, _),) = bars(right.patches[0])
    assert low <= 1e-3 < high


@pytest.mark.parametrize("inputs", [X, X.numpy().astype(float)], ids=["tensor", "array"])
def test_it_works_until_the_weights_change_and_changes_nothing(inputs):
    model = nn.Sequential(*mlp(2, 8, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 1))
    loss = model(inputs).square().mean()
    before = notes(loss)
    assert model[0].weight.grad is None
    loss.backward()
    grad, mean = model[0].weight.grad.clone(), model[3].running_mean.clone()
    assert notes(loss) == before
    assert tg.equal(model[0].weight.grad, grad) and tg.equal(model[3].running_mean, mean)
    tg.SGD(model.parameters(), lr=0.1).step()
    with pytest.raises(ValueError, match="before backward"):
        viz.activations(loss)


@pytest.mark.parametrize("scale", [1, 300], ids=["ordinary", "saturated"])
def test_slices_and_bce_are_computed_again_after_backward(scale):
    model, y = nn.Sequential(*mlp(2, 4, 1), nn.Sigmoid()), tg.arange(6) % 2
    loss = nn.functional.binary_cross_entropy(model(scale * X[:4]).squeeze(), 1 - y[:4].float())
    before = notes(loss), len(viz.graph(loss).axes[0].texts)
    loss.backward()
    assert (notes(loss), len(viz.graph(loss).axes[0].texts)) == before


def test_a_dropped_input_is_not_guessed():
    loss = (tg.randn(6, 2) @ weights()[0]).relu().sum()
    loss.backward()
    with pytest.raises(ValueError, match="before backward"):
        viz.activations(loss)


def test_values_that_have_blown_up():
    z = tg.tensor([[np.nan, np.inf, 3e38, 1.0]] * 2, requires_grad=True)
    assert "NaN or infinite" in notes(z.relu().square().sum())[0]


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: mlp(2, 2, 1), "one tensor"),
        (lambda: mlp(2, 2, 1)(X), "Reduce it"),
        (lambda: mlp(2, 1)(X).sum(), "without an activation"),
        (lambda: (1 - mlp(2, 1)(X)).clamp(min=0).sum(), "without an activation"),
        (lambda: mlp(*[2] * 103)(X).sum(), "up to 100"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        viz.activations(make())
