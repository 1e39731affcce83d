"""The functions behind the layers: accuracy, gradients, replays and refusals."""

import copy
import math
import pickle

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn import functional as F

from ..formulas import checks_for, lines

FORMULAS = lines("""
    F.gelu(x * 2) ¦ F.gelu(x * 2, "tanh")
    F.cosine_similarity(x, y) ¦ F.cosine_similarity(x, v, -1)
    F.pad(x, (1, 2, 0, -1), value=2.0) ¦ F.pad(x, (2, 1), "reflect") ¦ F.pad(x, (1, 4), "circular")
    F.kl_div(x, p, reduction="batchmean") ¦ F.kl_div(x, y, reduction="none", log_target=True)
    F.layer_norm(x, 4) ¦ F.batch_norm(x, None, None, v, v * 2, True) ¦ F.linear(v, x, y[:, 0])
    F.nll_loss(x, labels) ¦ F.cross_entropy(x, labels, tg.arange(1.0, 5))
""")


TestFormulas = checks_for(FORMULAS)


@pytest.mark.parametrize("name", F.__all__)
def test_a_model_that_holds_a_function_pickles(name):
    model = nn.Linear(1, 1)
    model.function = getattr(F, name)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin.function is model.function


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_is_relu_far_from_zero(approximate):
    x = tg.tensor([-3e38, -1e20, -30, 30, 1e20], requires_grad=True)
    y = F.gelu(x, approximate)
    (slope,) = tg.autograd.grad(y, x, tg.ones(5))
    assert y.equal(x.relu()) and slope.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("value", [2020.1, -0.3, 1.7e9, 1e30, 3e38])
@pytest.mark.parametrize("shape", [(7, 3), (1024, 3), (5000, 2), (3, 777), (3, 3000), (40, 3, 50)])
def test_constant_values_standardize_to_zero(shape, value):
    x = tg.full(shape, value)
    assert not nn.BatchNorm1d(shape[1])(x).any() and not nn.LayerNorm(shape[-1])(x).any()


@pytest.mark.parametrize("rows", [50, 1024, 4000])
@pytest.mark.parametrize("outlier", [0, 1e4])
def test_a_large_mean_costs_no_accuracy(rows, outlier):
    data = (1e5 + np.random.normal(size=(rows, 2)) / 10).astype("float32")
    data[0] += outlier
    upstream, results = np.random.normal(size=(rows, 2)), []
    for dtype in (tg.float32, tg.float64):
        layer = nn.BatchNorm1d(2, momentum=1.0, dtype=dtype)
        x = tg.tensor(data, dtype=dtype, requires_grad=True)
        out = layer(x)
        out.backward(tg.tensor(upstream, dtype=dtype))
        results.append([out, F.layer_norm(x.T, rows), x.grad, layer.running_var])
    for single, double in zip(*results):
        assert (single - double).abs().max() < 1e-5 * double.abs().max()


@pytest.mark.parametrize("tracked", [False, True])
def test_running_statistics_reach_a_constant_feature(tracked):
    layer, x = nn.BatchNorm1d(2), tg.full((64, 2), 2020.1, requires_grad=tracked)
    for _ in range(200):
        layer(x)
    assert layer.running_mean.equal(x[0]) and not layer.eval()(x).any()


def test_a_spread_too_wide_to_square_is_standardized():
    x = tg.tensor([[1e25, 1.0], [-1e25, 3.0]])
    assert F.batch_norm(x, None, None, training=True, eps=0).tolist() == [[1, -1], [-1, 1]]


def test_half_precision_statistics_do_not_overflow():
    layer, x = nn.BatchNorm1d(1, momentum=1.0).half(), tg.zeros(100, 1).half()
    x[0] = 1000
    layer(x)
    assert (layer.running_mean.item(), layer.running_var.item()) == (10, 10_000)


def test_a_standardized_tensor_can_be_changed_in_place():
    x = tg.randn(3, 4, requires_grad=True)
    (expected,) = tg.autograd.grad(F.layer_norm(x, 4).relu().sum(), x)
    F.relu(F.layer_norm(x, 4), inplace=True).sum().backward()
    assert x.grad.equal(expected)


def test_a_class_that_both_rule_out_adds_no_divergence():
    log_q = tg.tensor([[math.log(0.5), math.log(0.5), -math.inf]], requires_grad=True)
    loss = F.kl_div(log_q, [[1.0, 0, 0]], reduction="batchmean")
    loss.backward()
    assert loss.item() == pytest.approx(math.log(2)) and log_q.grad.tolist() == [[-1, 0, 0]]


@pytest.mark.parametrize("dtype", [tg.float16, tg.float32])
def test_a_zero_vector_is_like_no_other(dtype):
    x = tg.tensor([[0.0, 0], [300, 400]], dtype=dtype)
    assert F.cosine_similarity(x, x).tolist() == [0, 1]


@pytest.mark.parametrize("width", [6, 3000])
@pytest.mark.parametrize(
    ("mode", "numpys"), [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")]
)
def test_padding_copies_what_numpy_does(width, mode, numpys):
    x = np.random.normal(size=(3, width))
    assert F.pad(x, (4, 5, 0, 2), mode).tolist() == np.pad(x, [(0, 2), (4, 5)], numpys).tolist()


def test_axis_stands_for_dim():
    x = tg.randn(2, 3)
    for function in (F.softmax, F.log_softmax, F.normalize):
        assert function(x, axis=0).equal(function(x, dim=0))
    assert nn.Softmax(axis=0)(x).equal(x.softmax(0))
    assert F.cosine_similarity(x, x, axis=0).shape == (3,)


@pytest.mark.parametrize("shape", [(3, 7), (7, 3), (4, 4), (3, 2, 2)])
def test_orthogonal_weights_are_orthogonal(shape):
    weight = nn.init.orthogonal_(nn.Parameter(tg.zeros(shape)), gain=-2).flatten(1)
    products = weight @ weight.T if shape[0] < weight.shape[1] else weight.T @ weight
    assert products.allclose(4 * tg.eye(len(products)), atol=1e-5)


X = tg.ones(2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.GELU("fast"), "'none' or 'tanh', not 'fast'"),
        (lambda: F.pad(X, (1,)), "two amounts"),
        (lambda: F.pad(X, (1, 1) * 3), r"two amounts.*\(2, 3\)"),
        (lambda: F.pad(X, (1, 1), "mirror"), "reflect.*not 'mirror'"),
        (lambda: F.pad(X, (3, 0), "reflect"), "at most 2"),
        (lambda: F.pad(X, (-2, -2)), "more than a dim's 3"),
        (lambda: F.pad(X, (1, 1), "circular", 1.0), "only with mode='constant'"),
        (lambda: F.cosine_similarity(X, X.T), r"\(2, 3\) and \(3, 2\)"),
        (lambda: nn.KLDivLoss(reduction="batch"), "'batchmean'.*not 'batch'"),
        (lambda: F.kl_div(X, X.T), r"kl_div.*\(2, 3\).*\(3, 2\)"),
        (lambda: nn.init.orthogonal_(X[0]), r"matrix.*\(3,\)"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
