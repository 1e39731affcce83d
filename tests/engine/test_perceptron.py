"""Autograd against the chain rule worked out by hand."""

from itertools import pairwise

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from tinygrad_slp import SGD, Tensor, autograd, nn

# Smoking, obesity and exercise; and whether the person is diabetic.
X = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0], [1, 1, 0], [1, 1, 1]])
y = np.array([[1], [0], [0], [1], [1]])


def first_weights():
    generator = np.random.RandomState(42)
    return generator.rand(3, 1), generator.rand(1)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def assert_close(actual, expected, tolerance=1e-12):
    actual = actual.detach().numpy() if isinstance(actual, Tensor) else actual
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


@st.composite
def problems(draw, layers):
    """X, y, and then each layer's weights and bias."""

    def numbers(*shape, low=-3, high=3):
        return draw(hnp.arrays(float, shape, elements=st.floats(low, high), fill=st.nothing()))

    rows, widths = draw(st.integers(1, 12)), [draw(st.integers(1, 5)) for _ in range(layers + 1)]
    parameters = [numbers(*shape) for m, n in pairwise(widths) for shape in [(m, n), (n,)]]
    return numbers(rows, widths[0]), numbers(rows, widths[-1], low=0, high=1), *parameters


@example((X, y, *first_weights()))
@given(problems(layers=1))
def test_each_factor_of_the_chain_rule(problem):
    X, y, w0, b0 = problem
    w, b = Tensor(w0, requires_grad=True), Tensor(b0, requires_grad=True)
    z = Tensor(X).dot(w).add(b)
    a = z.sigmoid()
    J = (a - y).square().mean()

    def slope(output, upstream, wanted):
        return autograd.grad(output, wanted, upstream, retain_graph=True)[0]

    activation = sigmoid(X @ w0 + b0)
    dJ_da = 2 / y.size * (activation - y)
    da_dz = activation * (1 - activation)
    assert_close(J, np.mean((activation - y) ** 2))
    assert_close(slope(J, None, a), dJ_da)
    assert_close(slope(a, np.ones(a.shape), z), da_dz)
    for row, unit in np.ndindex(z.shape):
        is_own = np.eye(len(b0))[unit]
        assert_close(slope(z[row, unit], None, w), np.outer(X[row], is_own))
        assert_close(slope(z[row, unit], None, b), is_own)

    z.retain_grad()
    J.backward()
    delta = dJ_da * da_dz
    assert_close(z.grad, delta)
    assert_close(w.grad, X.T @ delta)
    assert_close(b.grad, delta.sum(0))


def two_layer_gradients(X, y, w1, b1, w2, b2):
    hidden = np.tanh(X @ w1 + b1)
    a = sigmoid(hidden @ w2 + b2)
    delta2 = 2 / y.size * (a - y) * a * (1 - a)
    delta1 = delta2 @ w2.T * (1 - hidden**2)
    return X.T @ delta1, delta1.sum(0), hidden.T @ delta2, delta2.sum(0)


@given(problems(layers=2))
def test_two_layers_of_tensors(problem):
    X, y, *arrays = problem
    w1, b1, w2, b2 = parameters = [Tensor(array, requires_grad=True) for array in arrays]
    (Tensor(X).dot(w1).add(b1).tanh().dot(w2).add(b2).sigmoid() - y).square().mean().backward()
    for parameter, expected in zip(parameters, two_layer_gradients(*problem), strict=True):
        assert_close(parameter.grad, expected)


@given(problems(layers=2))
def test_two_layers_of_modules(problem):
    X, y, *arrays = problem
    first, second = (nn.Linear(*w.shape, dtype=w.dtype) for w in arrays[::2])
    model = nn.Sequential(first, nn.Tanh(), second, nn.Sigmoid())
    for parameter, array in zip(model.parameters(), arrays):
        parameter.data = Tensor(array.T)
    nn.MSELoss()(model(Tensor(X)), Tensor(y)).backward()
    for parameter, expected in zip(model.parameters(), two_layer_gradients(*problem), strict=True):
        assert_close(parameter.grad, expected.T)


def by_hand(epochs):
    """For each epoch: the cost, the gradients, and the parameters after the update."""
    w, b = first_weights()
    for _ in range(epochs):
        a = sigmoid(X @ w + b)
        delta = 2 / len(X) * (a - y) * a * (1 - a)
        dw, db = X.T @ delta, delta.sum(0)
        w, b = w - 0.05 * dw, b - 0.05 * db
        yield np.concatenate([np.mean((a - y) ** 2), dw, db, w, b], None)


def test_training_follows_plain_numpy_for_every_epoch():
    np.random.seed(42)
    w = Tensor(np.random.rand(3, 1), requires_grad=True)
    b = Tensor(np.random.rand(1), requires_grad=True)
    opt = SGD([w, b], lr=0.05)
    epochs = []
    for _ in range(20_000):
        opt.zero_grad()
        loss = (Tensor(X).dot(w).add(b).sigmoid() - y).square().mean()
        loss.backward()
        opt.step()
        epochs.append(
            np.concatenate([x.detach().numpy() for x in (loss, w.grad, b.grad, w, b)], None)
        )

    assert_close(np.array(epochs), np.array(list(by_hand(20_000))), 1e-9)
    costs = np.array(epochs)[:, 0]
    assert np.all(np.diff(costs) < 0)
    assert_close(costs[[0, -1]], [0.24071065007708245, 0.0014686809405406141])
    first_dw = [0.050503118852074994, -0.01740148339808093, 0.05070335571845892]
    assert_close(epochs[0][1:5], [*first_dw, 0.09269160466168423])
    assert_close(w, [[-0.2727905332135329], [6.510187903234016], [-0.4666465426504398]], 1e-9)
    assert_close(b, [-2.6493613753223197], 1e-9)
    unseen = Tensor(np.array([[1, 0, 1], [0, 1, 1]])).dot(w).add(b).sigmoid()
    assert_close(unseen, [[0.03264738075432856], [0.9675221495312869]], 1e-9)
