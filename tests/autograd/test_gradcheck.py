"""gradcheck blames every wrong rule, and no right one."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.autograd.checking import gradgradcheck
from tinygrad_slp.nn import functional as F
from tinygrad_slp.testing import gradcheck, strategies

POINT = np.array([0.7, 1.3, 0.4])


def off_by(factor):
    """The identity, with a gradient that is `factor` times too large."""
    return tg.Op("off", lambda x: x + 0, lambda g, out, x: g * factor)


def blames(fn, inputs, match="Wrong gradient", **options):
    with pytest.raises(AssertionError, match=match) as caught:
        gradcheck(fn, inputs, **options)
    return str(caught.value)


def test_it_is_autograds_and_returns_true():
    assert gradcheck is tg.autograd.gradcheck
    assert gradcheck(tg.tanh, POINT) is True


KINKED = {
    "relu": tg.relu,
    "abs": tg.abs,
    "clamp": lambda x: x.clamp(-1, 1),
    "max": lambda x: x.max(),
    "norm": lambda x: x.norm(),
    "round": tg.round,
    "sign": tg.sign,
    "sqrt": lambda x: x.abs().sqrt(),
    "two relus": lambda x: x.relu() - (-x).relu(),
}


@pytest.mark.parametrize("name", KINKED)
@pytest.mark.parametrize("offset", [0, 1e-300, -1e-12, 1e-9, -1e-6, 1e-5])
def test_a_kink_is_not_blamed(name, offset):
    for values in [0.0, 0.0], [1.0, 1.0], [0.5, -1.0]:
        assert gradcheck(KINKED[name], np.array(values) + offset)


SMOOTH = {
    "square": tg.square,
    "cube": lambda x: x**3,
    "log": tg.log,
    "sqrt": tg.sqrt,
    "reciprocal": lambda x: 1 / x,
    "norm": lambda x: x.norm(),
    "product": lambda x: x.prod(),
}
AWKWARD = {
    "tanh": tg.tanh,
    "sin": tg.sin,
    "fast sin": lambda x: (1000 * x).sin(),
    "1 - cos": lambda x: 1 - x.cos(),
    "constant": lambda x: x.sin() ** 2 + x.cos() ** 2,
    "cancellation": lambda x: (x.tanh() + 1e4 - 1e4) * x,
    "softmax": lambda x: x.softmax(0),
    "float32 inside": lambda x: x.float().tanh(),
}
SCALES = [1e-30, 1e-12, 1e-6, 1e-3, 1, 1e3, 1e6, 1e12, 1e30]


@pytest.mark.parametrize("name", SMOOTH | AWKWARD)
def test_no_scale_is_blamed(name):
    for scale in SCALES:
        assert gradcheck((SMOOTH | AWKWARD)[name], POINT * scale)


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("factor", [1.001, pytest.param(0.999, marks=pytest.mark.long)])
def test_a_tenth_of_a_percent_is_caught_at_every_scale(name, factor):
    for scale in SCALES:
        blames(lambda x: SMOOTH[name](off_by(factor)(x)), POINT * scale)
        blames(lambda x, scale=scale: scale * SMOOTH[name](off_by(factor)(x)), POINT)


@given(
    strategies.tensors(min_value=-4, max_value=4), st.sampled_from([tg.tanh, tg.exp, tg.sigmoid])
)
def test_a_tenth_of_a_percent_is_caught_on_drawn_inputs(x, fn):
    blames(lambda x: fn(off_by(1.001)(x)), x)


def test_an_error_is_caught_near_a_flat_spot_beside_a_kink_and_beside_a_huge_gradient():
    blames(lambda x: off_by(1.001)(x).cos(), POINT * 1e-4)
    blames(lambda x: off_by(1.001)(x).relu(), np.array([0.0, 1e-7, -1.0]))
    blames(lambda a, b: off_by(1.001)(a) * b, [POINT * 1e12, POINT * 1e-12], r"input 0 \(a\)")


@pytest.mark.parametrize("factor", [0.0, -1.0, 1e20, np.nan, np.inf])
def test_a_gross_error_is_caught(factor):
    blames(lambda x: off_by(factor)(x).tanh(), POINT)


def test_a_cut_graph_and_a_rule_that_ignores_g_are_caught():
    blames(lambda x: x.detach() * 2, POINT)
    blames(tg.Op("sin", np.sin, lambda g, out, x: np.cos(x)), np.array(0.3))


def test_a_nan_gradient_is_caught():
    blames(lambda x: x.square().sqrt().square(), np.array([0.0, 4.0]), "autograd gives nan")


@pytest.mark.parametrize("columns", [3, 4])
def test_a_missing_transpose_is_caught(columns):
    product = tg.Op("product", np.matmul, lambda g, out, a, b: g @ b, lambda g, out, a, b: a.T @ g)
    blames(product, [np.random.randn(2, 3), np.random.randn(3, columns)], "input 0")


def test_a_missing_broadcast_sum_is_caught():
    class AddRow(tg.autograd.Function):
        @staticmethod
        def forward(ctx, matrix, row):
            return matrix + row

        @staticmethod
        def backward(ctx, g):
            return g, g[0]

    blames(AddRow.apply, [np.random.randn(2, 3), POINT], "Wrong gradient for input 1, element")


def test_order_two_catches_what_order_one_cannot():
    double = tg.Op("double", lambda x: 2 * x, lambda g, out, x: 2.002 * g)
    square = tg.Op("square", np.square, lambda g, out, x: g * double(x))
    assert gradcheck(square, POINT)
    blames(square, POINT, "Wrong derivative of order 2", order=2)
    assert gradgradcheck(square, POINT, raise_exception=False) is False
    assert gradcheck(lambda x: x.sin() * x.sum(), POINT, order=3)


def test_rounding_inside_a_saturated_rule_is_not_blamed():
    a, b = np.array([-4.274146903140132]), np.array([-3.3986528983245536, 4.393113923989251])
    assert gradcheck(lambda a, b: (a * b).tanh().sum(), [a, b], order=2)


@pytest.mark.long
@given(strategies.mlps(2, max_width=2), strategies.tensors((2, 2)))
def test_drawn_networks_pass_at_second_order(model, x):
    assert gradcheck(model, x, order=2)


@pytest.mark.long
def test_a_module_with_dropout_and_batch_norm_passes_and_is_left_alone():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5), nn.Linear(4, 2))
    x = tg.randn(5, 3)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    generator = tg.get_rng_state()
    assert gradcheck(model, x, order=2)
    for name, value in model.state_dict().items():
        assert tg.equal(value, before[name]) and value.dtype == before[name].dtype
    assert model.training and all(p.grad is None for p in model.parameters())
    assert np.array_equal(tg.get_rng_state(), generator)


def test_a_modules_wrong_parameter_is_named():
    class Careless(nn.Linear):
        def forward(self, x):
            return F.dropout(F.linear(x, self.weight, off_by(1.001)(self.bias)), 0.2)

    blames(nn.Sequential(Careless(3, 2)), tg.randn(4, 3), r"parameter 0\.bias, element \(0,\)")


@pytest.mark.parametrize("dtype", [tg.float16, tg.float32])
def test_it_works_in_float64_whatever_it_is_given(dtype):
    def fn(x):
        made_inside = tg.zeros(3)
        made_inside[:] = off_by(1.001)(x)
        assert x.dtype == tg.float64
        return made_inside.tanh()

    blames(fn, tg.tensor(POINT, dtype=dtype))
    assert tg.get_default_dtype() == tg.float32


@pytest.mark.parametrize("factor", [1.0, 2.0])
def test_inputs_stay_as_they_were_even_if_the_function_writes_to_them(factor):
    x, array = tg.tensor([1.0, 2.0, 3.0], requires_grad=True), POINT.copy()
    x.grad = tg.ones(3)
    passed = gradcheck(
        lambda x, y: off_by(factor)(x.mul_(y.add_(1))), [x, array], raise_exception=False
    )
    assert passed is (factor == 1)
    assert (x.tolist(), x.grad.tolist(), x.dtype) == ([1, 2, 3], [1, 1, 1], tg.float32)
    assert np.array_equal(array, POINT)


def test_the_message_names_the_input_the_element_and_both_values():
    scale = np.array([[1.0, 1.0], [1.5, 1.0]])
    message = blames(lambda a, b: (a * off_by(scale)(b)).sum(), [np.full((2, 2), 4.0), np.eye(2)])
    pattern = (
        r"input 1 \(b\), element \(1, 0\) = 0: autograd gives 6, finite differences give (\S+)"
    )
    assert float(re.search(pattern, message)[1]) == pytest.approx(4)
    blames(off_by(2.0), tg.ones(1).named("gain"), r"input 0 \(gain\)")


def test_only_tracked_inputs_are_checked_if_there_are_any():
    x, labels = tg.randn(2, 3, requires_grad=True), tg.tensor([0, 2])
    assert gradcheck(lambda x, y, k: x * off_by(2.0)(y) * k, [x, tg.ones(3), 2])
    with tg.no_grad():
        assert gradcheck(F.cross_entropy, [x, labels])
        blames(lambda x: (x.sum(), x.argmax(), off_by(2.0)(x)), x)


def test_a_large_input_is_sampled():
    calls = []

    def fn(x):
        calls.append(None)
        return x.tanh().reshape(300, -1).mean(1)

    assert gradcheck(fn, np.random.uniform(0.5, 1, 6000))
    assert len(calls) < 6000
    blames(lambda x: fn(off_by(1.001)(x)), np.random.uniform(0.5, 1, 6000), "a mixture")


def test_pytorchs_tolerances_widen_the_check():
    blames(off_by(1.001), POINT, eps=1e-6, atol=1e-4)
    assert gradcheck(off_by(1.001), POINT, atol=1e-2)
    assert gradcheck(off_by(1.001), POINT, rtol=1e-2)


def test_what_cannot_be_checked_is_refused():
    w = tg.ones(2, requires_grad=True)
    for fn, inputs, options, message in [
        (tg.log, -POINT, {}, "NaN or infinity"),
        (tg.tanh, tg.tensor([1]), {}, "nothing to check"),
        (tg.argmax, POINT, {}, "returns a float tensor"),
        (lambda x: x * np.random.rand(), POINT, {}, "two results for one input"),
        (lambda _: w.square(), w, {}, "passes it copies"),
        (tg.tanh, POINT, {"order": 0}, "order is 1"),
        (tg.tanh, POINT, {"atol": np.nan}, "at least 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            gradcheck(fn, inputs, **options)
    with pytest.raises(TypeError, match="not its result"):
        gradcheck(w.sum(), w)
    with pytest.raises(TypeError, match="unexpected keyword"):
        gradcheck(tg.tanh, POINT, fast_mode=True)


def test_the_function_is_called_func_as_in_pytorch():
    assert gradcheck(func=tg.tanh, inputs=POINT)
    assert tg.autograd.gradgradcheck(func=tg.tanh, inputs=POINT)


# ---- Which op is to blame

right_cube = tg.Op("right_cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)


def function_with(backward):
    class Cube(tg.autograd.Function):
        @staticmethod
        def forward(ctx, power, x):
            ctx.save_for_backward(x)
            return x**power

        @staticmethod
        def backward(ctx, g):
            return None, backward(g, None, *ctx.saved_tensors)

    return lambda x: Cube.apply(3, x)


def op_with(rule):
    return tg.Op("Cube", lambda x: x**3, rule)


@pytest.mark.parametrize("make", [op_with, function_with])
@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        (lambda g, out, x: 3 * x**2, "the rule does not multiply by g"),
        (lambda g, out, x: g + 3 * x**2, "the rule does not multiply by g"),
        (lambda g, out, x: g * g * 3 * x**2, "must multiply by g just once"),
        (lambda g, out, x: abs(g) * 3 * x**2, "keep its sign"),
    ],
)
def test_a_rule_that_misuses_g_is_told_so_and_gets_no_numbers(make, rule, fault):
    cube = make(rule)
    for function in (cube, lambda x: cube(x).sum(), lambda x: right_cube(cube(x.sin()))):
        message = blames(function, POINT, f"The fault is in Cube.*{fault}")
        assert "autograd gives" not in message and "right_cube" not in message


@pytest.mark.parametrize("make", [op_with, function_with])
@pytest.mark.parametrize("place", range(3))
def test_the_wrong_op_is_named_among_several(make, place):
    steps = [right_cube, tg.Op("right_sin", np.sin, lambda g, out, x: g * np.cos(x))]
    steps.insert(place, make(lambda g, out, x: g * 3.003 * x**2))
    message = blames(lambda x: steps[2](steps[1](steps[0](x.tanh()))), POINT, "autograd gives")
    assert re.findall(r"The fault is in (\w+)", message) == ["Cube"]


def test_the_wrong_rule_of_an_op_is_named():
    times = tg.Op("times", np.multiply, lambda g, out, a, b: g * b, lambda g, out, a, b: g * b)
    message = blames(lambda x: times(x.sin(), x.cos()), POINT)
    assert message.endswith("). The fault is in times, for its input 1.")


def test_a_wrong_second_derivative_is_blamed_on_its_op():
    cube = function_with(lambda g, out, x: g * 3 * x.detach() ** 2)
    blames(lambda x: right_cube(cube(x)), POINT, r"order 2.*fault is in Cube.backward.$", order=2)


def test_no_op_is_blamed_for_a_detach():
    assert "fault" not in blames(lambda x: right_cube(x) * x.detach(), POINT)
