"""The arithmetic of each kind of loop, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_slp as tg
from tinygrad_slp.tracing import flush_tiny

from ..comparing import replayed_like_plain
from ..pair import assert_same, observed, was_replayed


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "name", ["exp", "expm1", "tanh", "sigmoid", "relu", "log", "log1p", "abs", "sqrt", "sign"]
)
def test_elementary_functions_over_their_whole_range(name, dtype):
    info = np.finfo(dtype)
    sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 120)
    edge = np.log(float(info.max)) * np.linspace(0.99, 1.1, 40)
    values = np.concatenate([sizes, edge, np.linspace(0, 25, 301), [0.999, 1.001, np.inf, np.nan]])
    function = getattr(tg, name)
    compiled, plain = replayed_like_plain(
        lambda x: function(x), np.concatenate([values, -values]).astype(dtype)
    )
    np.testing.assert_allclose(compiled, plain, rtol=4 * info.eps, atol=info.tiny)


@pytest.mark.long
@given(
    st.tuples(*[st.integers(1, 53)] * 3),
    st.tuples(st.booleans(), st.booleans()),
    st.sampled_from(["float32", "float64"]),
)
def test_products_and_reductions_of_any_shape_and_layout(sizes, flips, dtype):
    def function(a, b):
        a, b = a.T if flips[0] else a, b.T if flips[1] else b
        return a @ b, a @ b[:, 0], a[0] @ b, a.amax(0), a.amin(1), a[::2].sum(), (a > 0).sum(0)

    rng = np.random.default_rng(0)
    shapes = [shape[::-1] if flip else shape for shape, flip in zip([sizes[:2], sizes[1:]], flips)]
    # Small integers, so that every order of summation gives the very same result.
    arrays = [rng.integers(-9, 9, shape).astype(dtype) for shape in shapes]
    for compiled, plain in zip(*replayed_like_plain(function, *arrays)):
        np.testing.assert_array_equal(compiled.numpy(), plain.numpy(), strict=True)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda a, b: a @ b, [(3, 65_536), (65_536, 4)]),
        (lambda a, b: a @ b, [(2, 70_001), (70_001,)]),
        (lambda a, b: a.T @ b, [(70_001, 9), (70_001,)]),
        (lambda a, b: a.sum() * b, [(1_000_003,), (1,)]),
        (lambda a, b: a.sum(0) * b, [(70_001, 3), (1,)]),
        (lambda a, b: a[:, :3].mean() * b, [(70_001, 5), (1,)]),
    ],
)
def test_deep_products_and_long_sums_stay_accurate(function, shapes, backend):
    """Equal terms are the worst case: each addition rounds the same way."""
    arrays = [np.full(shape, 0.1, "float32") for shape in shapes]
    compiled, plain = replayed_like_plain(function, *arrays)
    exact = function(*[array.astype(float) for array in arrays])
    allowed = 5e-6 if backend == "llvm" else max(5e-6, 2 * np.abs(plain.numpy() / exact - 1).max())
    np.testing.assert_allclose(compiled, exact, rtol=allowed)


@pytest.mark.parametrize("index", [0, [0]])
def test_index_select_on_a_number(index):
    arrays = np.array(2.0), np.array(index)
    assert_same(*observed(replayed_like_plain(lambda x, i: x.index_select(0, i), *arrays)))


def test_taking_from_an_array_with_no_axes():
    compiled = tg.compile(lambda x, rows: x.take(rows, 0))
    for number in (2.0, 3.0):
        assert compiled(np.array(number), np.array([0, -1])).tolist() == [number] * 2


SPECIAL = [0, -0.0, 1, -1, 2, -3, 0.5, -2.5, 127, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize(
    "dtypes",
    [
        ("f4", "f4"),
        ("i8", "u1"),
        ("?", "?"),
        *(
            pytest.param(pair, marks=pytest.mark.long)
            for pair in [("f8", "f8"), ("f4", "f8"), ("i4", "f4"), ("i1", "i2"), ("u1", "u1")]
        ),
    ],
    ids=str,
)
def test_every_ufunc_on_special_values(dtypes, backend):
    if backend != "llvm":
        pytest.skip("NumPy would be compared with itself")
    from tinygrad_slp.compiler.llvm.ufuncs import FUNCTIONS

    def is_defined(function):
        try:
            return function(*arrays[: function.nin]).dtype != np.float16
        except (TypeError, ValueError):
            return False

    def step(a, b):
        return [f(a, b) if f.nin == 2 else f(a) for f in functions]

    with np.errstate(all="ignore"):
        grid = np.meshgrid(SPECIAL, SPECIAL)
        arrays = [values.astype(dtype) for values, dtype in zip(grid, dtypes)]
        functions = [f for f in FUNCTIONS if isinstance(f, np.ufunc) and is_defined(f)]
        for function, compiled, plain in zip(functions, tg.compile(step)(*arrays), step(*arrays)):
            assert compiled.dtype == plain.dtype
            np.testing.assert_allclose(compiled, plain, rtol=1e-6, err_msg=function.__name__)


def test_tiny_averages_are_flushed_only_when_due():
    def step(x, due):
        flush_tiny([x[:, ::2]], 0.5, due)

    compiled, x = tg.compile(step), np.tile(np.float32([0.1, 0.1, -1, 1, -0.2, 0.2]), (3, 5))
    compiled(x, np.array(False))
    assert np.count_nonzero(x) == x.size
    assert was_replayed(compiled, x, np.array(True))[1]
    assert x[2, -6:].tolist() == np.float32([0, 0.1, -1, 1, 0, 0.2]).tolist()
