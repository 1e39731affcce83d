"""The strategies draw what they promise, reach the awkward cases, and shrink."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.testing import gradcheck, strategies


def smallest(strategy, condition):
    return find(
        strategy,
        condition,
        settings=settings(max_examples=500, phases=[Phase.generate, Phase.shrink]),
    )


@given(strategies.tensors())
def test_tensors_are_small_tracked_float64_leaves(x):
    assert x.is_leaf and x.requires_grad and x.dtype == tg.float64
    assert x.ndim <= 3 and 1 <= x.numel() <= 64 and x.abs().max() <= 10


@pytest.mark.parametrize("dtype", [tg.float16, tg.float32, tg.float64, tg.int64, tg.uint8])
@given(data=st.data())
def test_shape_dtype_and_bounds_are_kept(dtype, data):
    x = data.draw(strategies.tensors((2, 3), min_value=0.1, max_value=3.3, dtype=dtype))
    assert (x.shape, x.dtype, x.requires_grad) == ((2, 3), dtype, x.is_floating_point())
    assert all(0.1 <= value <= 3.3 for value in x.flatten().tolist())


@given(strategies.tensors(st.just((2,)), elements=st.just(50.0), requires_grad=False))
def test_shapes_and_elements_can_be_strategies(x):
    assert x.tolist() == [50, 50] and not x.requires_grad


@pytest.mark.parametrize("bound", [11, np.nan, -np.inf])
def test_impossible_bounds_are_refused(bound):
    with pytest.raises(ValueError, match="min_value"):
        strategies.tensors(min_value=bound)


@given(strategies.broadcastable(3, min_value=1))
def test_broadcastable_tensors_broadcast(tensors):
    a, b, c = tensors
    assert (a + b + c).min() >= 3


@given(strategies.matmul_compatible(max_side=2))
def test_matmul_compatible_tensors_multiply(pair):
    assert gradcheck(tg.matmul, pair)


def test_awkward_shapes_are_reached():
    def drawn(strategy, condition):
        search = settings(max_examples=500, phases=[Phase.generate])
        return find(strategy, condition, settings=search)

    a, b = drawn(strategies.broadcastable(), lambda x: sum(x).numel() > max(map(tg.numel, x)))
    assert (a + b).shape not in (a.shape, b.shape)
    for dims in [1, 1], [1, 2], [2, 1], [3, 2]:
        a, b = drawn(strategies.matmul_compatible(), lambda x, d=dims: [y.ndim for y in x] == d)
        assert (a @ b).ndim == sum(dims) - 2


@given(st.data())
def test_mlps_fit_their_sizes_and_leave_the_generator_alone(data):
    state = tg.get_rng_state()
    model = data.draw(strategies.mlps(3, 2, activations=[nn.ELU], dtype=tg.float32))
    assert np.array_equal(tg.get_rng_state(), state)
    assert [type(x) for x in model] == ([nn.Linear, nn.ELU] * 3)[: len(model)]
    output = model(tg.ones(5, 3))
    assert (output.shape, output.dtype) == ((5, 2), tg.float32)
    gradients = tg.autograd.grad(output.sum(), list(model.parameters()))
    assert [g.shape for g in gradients] == [p.shape for p in model.parameters()]


def test_an_mlp_shrinks_to_single_neurons_with_zero_weights():
    model = smallest(strategies.mlps(max_width=2), lambda model: len(model) > 1)
    assert [p.flatten().tolist() for p in model.parameters()] == [[0]] * 4


def failing(fn):
    return lambda inputs: not gradcheck(fn, inputs, raise_exception=False)


def test_a_wrong_rule_shrinks_to_one_number():
    square = tg.Op("square", np.square, lambda g, out, x: g * x)
    assert smallest(strategies.tensors(), failing(square)).tolist() == 1


def test_a_missing_broadcast_sum_shrinks_to_two_elements():
    def first(g, out, a, b):
        return g[..., :1] if a.shape[-1:] == (1,) else g

    add = tg.Op("add", np.add, first, lambda g, out, a, b: g)
    a, b = smallest(strategies.broadcastable(max_dims=1), failing(add))
    assert (a.tolist(), b.tolist()) == ([0], [0, 0])


def test_only_the_strategies_need_hypothesis():
    script = """
import sys
sys.modules["hypothesis"] = None
import tinygrad_slp as tg
from tinygrad_slp.testing import *
print(gradcheck(tg.tanh, tg.ones(2)))
tg.testing.strategies
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "True\n"
    assert "pip install hypothesis" in result.stderr.splitlines()[-1]
