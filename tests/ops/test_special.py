"""The error function against the C library's."""

import math

import numpy as np
import pytest

import tinygrad_slp as tg

from ..formulas import BACKENDS, check_explanation, check_gradients, check_replay


@pytest.mark.parametrize("backend", [None, *BACKENDS])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_erf_is_accurate_to_the_last_digits(dtype, backend):
    if backend == "llvm":
        pytest.importorskip("llvmlite")
    info = np.finfo(dtype)
    spread = np.geomspace(float(info.tiny), float(info.max) / 2, 3000)
    x = np.concatenate([np.linspace(-7, 7, 20_001), spread, [np.inf, -np.inf, np.nan]]).astype(
        dtype
    )
    erf = tg.compile(lambda x: tg.erf(x), backend=backend) if backend else tg.erf
    for _ in range(3):
        got = erf(tg.tensor(x)).numpy()
    assert got.dtype == dtype
    np.testing.assert_allclose(got, [math.erf(point) for point in x.tolist()], 4 * float(info.eps))


def test_erf_has_its_gradients_and_explanation():
    check_gradients("x.erf()")
    check_explanation("x.erf()")


@pytest.mark.parametrize("backend", BACKENDS)
def test_compiled_equals_plain(backend):
    check_replay("x.erf() + x[0, 0].erf()", backend)
