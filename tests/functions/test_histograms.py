"""Counting into bins: the edges, replays and refusals."""

import math

import pytest

import tinygrad_slp as tg

from ..formulas import BACKENDS, check_replay, lines

X = tg.tensor([0.0, 1, 1, 2, 3, -1, 4, math.nan, math.inf])


def test_a_bin_holds_its_left_edge_and_the_last_holds_both():
    assert tg.histc(X, 3, 0, 3).tolist() == [1, 2, 2]
    counts, edges = tg.histogram(X, 3, range=(0, 3), weight=tg.full((9,), 0.5))
    assert (counts.tolist(), edges.tolist()) == ([0.5, 1, 1], [0, 1, 2, 3])


def test_equal_values_lie_in_the_middle():
    for value in tg.randn(20, 1, dtype=tg.float64):
        assert tg.histc(value, 4).tolist() == tg.histogram(value, 4).hist.tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("scale", [1e-30, 0.1, 3e38])
def test_without_a_range_every_element_is_counted(scale):
    x = (tg.rand(1000) * 2 - 1) * scale
    assert tg.histc(x, 7).sum() == tg.histogram(x, 13).hist.sum() == 1000


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "source",
    lines("""
    tg.histc(x, 3) ¦ tg.histogram(x, 4, range=(-1, 1), density=True).hist
    tg.histogram(x, v.detach().abs().cumsum(0), weight=p).hist
    """),
)
def test_compiled_equals_plain(source, backend):
    check_replay(source, backend)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tg.histc(X), ValueError, "NaN or infinite.*range"),
        (lambda: tg.histc(X, 0, 0, 1), ValueError, "at least one bin"),
        (lambda: tg.histc(X, 2, 1, 0), ValueError, "from low to high"),
        (lambda: tg.histc(tg.arange(3)), TypeError, r"\.float\(\)"),
        (lambda: tg.histogram(X, [1.0, 0.0]), ValueError, "rising"),
        (lambda: tg.histogram(X, [0.0, 1.0], range=(0, 1)), TypeError, "not both"),
        (lambda: tg.histogram(X, [0.0, 1.0], weight=X[1:]), ValueError, r"\(9,\), not \(8,\)"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
