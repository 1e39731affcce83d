"""Clipping gradients, and parameters as one vector."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn.utils import clip_grad_norm_, parameters_to_vector, vector_to_parameters

each = pytest.mark.parametrize
SCALES = {
    "float16": [2**-20, 1, 2**12],
    "float32": [1e-38, 1e-30, 1e-22, 1e-7, 1, 1e20, 1e37],
    "float64": [1e-300, 1e-160, 1e-7, 1, 1e160, 1e307],
}


def with_gradients(values, dtype="float32"):
    params = [tg.tensor(np.zeros(np.shape(x), dtype), requires_grad=True) for x in values]
    for param, value in zip(params, values):
        param.grad = np.array(value, dtype)
    return params


def gradients(params):
    return np.concatenate([param.grad.double().numpy() for param in params], None)


@each(("dtype", "scale"), [(dtype, scale) for dtype in SCALES for scale in SCALES[dtype]])
@each(("p", "norm"), [(2, 5), (1, 7), ("inf", 4), (3, 91 ** (1 / 3)), (0.5, (3**0.5 + 2) ** 2)])
def test_gradients_of_any_size_are_clipped_to_the_limit_and_no_further(dtype, scale, p, norm):
    rounding = 2e-2 if dtype == "float16" else 1e-5
    for limit in (min(1, scale * 2), scale * 15, math.inf):
        params = with_gradients([[3 * scale], -4 * scale, []], dtype)
        found = clip_grad_norm_(params, limit, p, error_if_nonfinite=True)
        assert (found.dtype, found.shape) == (dtype, ())
        assert_allclose(found.item(), norm * scale, rounding)
        expected = np.array([3, -4]) * min(limit / norm, scale)
        assert_allclose(gradients(params), expected, rounding, atol=6e-8 * (dtype == "float16"))


@each("dtype", SCALES)
def test_a_norm_beyond_the_dtype_still_clips(dtype):
    params = with_gradients([[np.finfo(dtype).max] * 4], dtype)
    assert clip_grad_norm_(params, 1, error_if_nonfinite=True) == math.inf
    assert_allclose(gradients(params), 0.5, 1e-6)


@each("p", [2, 1, "inf"])
@each("limit", [0, 1])
def test_zero_gradients_stay_zero(p, limit):
    params = with_gradients([[0, 0]])
    assert clip_grad_norm_(params, limit, p) == 0 and gradients(params).tolist() == [0, 0]


@each("p", [2, 1, "inf"])
@each("flaw", [math.nan, math.inf])
def test_a_gradient_that_is_not_finite_shows_in_the_norm(p, flaw):
    params = with_gradients([[1], [flaw]])
    with pytest.raises(RuntimeError, match="NaN or infinite"):
        clip_grad_norm_(params, 1, p, error_if_nonfinite=True)
    assert gradients(params)[0] == 1
    assert_allclose(clip_grad_norm_(params, 1, p).item(), flaw)


def test_a_vector_is_copied_into_the_parameters():
    layer, vector = nn.Linear(2, 2), tg.arange(6.0).double()
    vector_to_parameters(vector, layer.parameters())
    vector += 1
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[0, 1], [2, 3]], [4, 5])
    assert layer.weight.is_leaf and layer.weight.dtype == tg.float32
    assert parameters_to_vector(layer.parameters()).tolist() == list(range(6))


def test_a_vector_may_share_the_parameters_memory():
    memory = tg.arange(4.0)
    vector_to_parameters(memory, [memory[2:], memory[:2]])
    assert memory.tolist() == [2, 3, 0, 1]


def test_the_vector_has_the_right_gradient():
    inputs = tuple(tg.randn(shape).double().requires_grad_() for shape in [(2, 3), ()])
    assert tg.autograd.gradcheck(lambda a, b: parameters_to_vector([a.T, b]).sin(), inputs)


@each("shape", [(5,), (7,), (6, 1)])
def test_a_vector_that_does_not_fit_changes_nothing(shape):
    layer = nn.Linear(2, 2)
    before = layer.weight.tolist()
    with pytest.raises(ValueError, match=r"6 elements.*\(6,\)"):
        vector_to_parameters(tg.ones(shape), layer.parameters())
    assert layer.weight.tolist() == before


def test_a_model_or_nothing_in_place_of_parameters_is_named():
    with pytest.raises(TypeError, match=r"model.parameters\(\).*Linear"):
        parameters_to_vector(nn.Linear(1, 1))
    with pytest.raises(ValueError, match="no parameters"):
        parameters_to_vector([])
