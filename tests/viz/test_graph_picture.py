"""`viz.graph` shows the right things, and nothing in it overlaps."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.viz.canvas import blank

from .helpers import mlp, two_two_two

FEATURES = [[0.0, 1, 0], [0, 0, 1], [1, 0, 0], [1, 1, 0], [1, 1, 1]]
OUTCOMES = [[1.0], [0], [0], [1], [1]]


def leaf(values):
    return tg.tensor(values, dtype=tg.float64, requires_grad=True)


def first_weights():
    generator = np.random.RandomState(42)
    return leaf(generator.rand(3, 1)), leaf(generator.rand(1))


def perceptron():
    X, y = tg.tensor(np.array(FEATURES)).named("X"), tg.tensor(np.array(OUTCOMES)).named("y")
    w, b = first_weights()
    a = (X @ w.named("w") + b.named("b")).named("z").sigmoid().named("a")
    return (a - y).square().mean().named("J"), w


def labels(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def patches(figure, kind):
    return [patch for patch in figure.axes[0].patches if isinstance(patch, kind)]


def assert_tidy(figure, footnote_lines=0):
    figure.canvas.draw()
    ax = figure.axes[0]
    texts = [text.get_window_extent() for text in ax.texts]
    boxes = [box.get_window_extent() for box in patches(figure, FancyBboxPatch)]

    def inside(inner, outer):
        return outer.contains(*inner.min) and outer.contains(*inner.max)

    assert all(inside(extent, ax.bbox) for extent in texts + boxes)
    for extents in (texts, boxes):
        assert not any(a.overlaps(b) for a, b in itertools.combinations(extents, 2))
    assert sum(not any(inside(text, box) for box in boxes) for text in texts) == footnote_lines
    for arrow in patches(figure, FancyArrowPatch):
        route = ax.transData.transform_path(arrow.get_path())
        points = np.concatenate([curve(np.linspace(0, 1, 20)) for curve, _ in route.iter_bezier()])
        points = points[:-20]  # The last piece closes the arrowhead.
        assert not any(box.padded(-2).count_contains(points) for box in boxes)


def test_perceptron():
    J, w = perceptron()
    figure = tg.viz.graph(J)
    assert isinstance(figure, Figure)
    assert {
        "X   (5, 3)",
        "w   (3, 1)",
        "[0.375, 0.951, 0.732]",
        "grad [0.0505, −0.0174, 0.0507]",
        "matmul   (5, 1)",
        "a = sigmoid   (5, 1)",
        "J = mean",
        "0.241",
    } <= set(labels(figure))
    assert len(patches(figure, FancyBboxPatch)) == 10
    assert len(patches(figure, FancyArrowPatch)) == 9
    assert_tidy(figure)
    assert w.grad is None
    J.backward()
    assert w.grad[0].item() == pytest.approx(0.050503118852074994)


@pytest.mark.long
def test_ten_layers_are_readable():
    model = nn.Sequential(*[layer for _ in range(10) for layer in (nn.Linear(9, 9), nn.Tanh())])
    loss = model(tg.randn(5, 9)).sum()
    figure = tg.viz.graph(loss)
    loss.backward()
    assert {"0.weight   (9, 9)", "18.bias   (9,)", "loss = sum"} <= set(labels(figure))
    assert f"grad norm {model[0].weight.grad.norm().item():.3g}" in labels(figure)
    assert min(text.get_fontsize() for text in figure.axes[0].texts) > 8
    assert figure.get_figwidth() < 8
    assert_tidy(figure)


@pytest.mark.long
@pytest.mark.parametrize("direction", ["down", "right"])
@settings(max_examples=settings().max_examples // 2)
@given(st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=7), min_size=1, max_size=8))
def test_nothing_overlaps_in_random_graphs(direction, steps):
    values = [leaf([1, 2]) for _ in range(6)]
    for picks in steps:
        values.append(tg.cat([values[-1], *[values[i % len(values)] for i in picks]])[:2])
    assert_tidy(tg.viz.graph(values[-1].sum(), direction=direction))


def test_plain_numbers_are_part_of_the_op():
    assert {"mul(·, 2)", "power(·, 3)"} <= set(labels(tg.viz.graph((leaf(1) * 2) ** 3)))


def test_from_left_to_right_the_exercise_fits_a_slide_before_and_after_backward():
    model, x, target, loss = two_two_two()
    figure = tg.viz.graph(loss, direction="right")
    assert {"0.593", "0.000439  0.000877", "0.298"} <= set(labels(figure))
    assert figure.get_figwidth() < 13.3 and figure.get_figheight() < 7.5
    assert_tidy(figure)
    for arrow in patches(figure, FancyArrowPatch):
        route = arrow.get_path().vertices
        assert route[-2, 0] > route[0, 0]
    loss.backward()
    assert labels(tg.viz.graph(loss, direction="right")) == labels(figure)
    assert x.grad is None and target.grad is None and model[0].weight.grad is not None


@pytest.mark.long
def test_a_long_graph_goes_on_in_the_next_line():
    h = skip = leaf([[1, 2, 3]] * 3)
    for layer in mlp(3, *[3] * 10).double():
        h = layer(h)
    figure = tg.viz.graph((h + skip).sum(), direction="right")
    assert 1.2 < figure.get_figwidth() / figure.get_figheight() < 2.6
    assert_tidy(figure)


def test_when_the_inputs_are_gone_leaves_show_their_stored_gradient():
    J, w = perceptron()
    J.backward()
    w.grad *= 2
    figure = tg.viz.graph(J)
    assert {"grad [0.101, −0.0348, 0.101]", "a = sigmoid   (5, 1)", "0.241"} <= set(labels(figure))
    assert "retain_graph=True" in labels(figure)[-1]
    assert_tidy(figure, footnote_lines=3)


def test_a_result_that_is_no_scalar_has_values_only():
    texts = labels(tg.viz.graph(leaf([1, 2]) * 3))
    assert "[3, 6]" in texts and "not a scalar" in " ".join(texts)
    assert not any(text.startswith("grad ") for text in texts)


@pytest.mark.parametrize("name", [r"$\notacommand$", "_a_b", "cost in $", "a\nb", "long" * 500])
def test_names_stay_text(name):
    figure = tg.viz.graph(leaf([1, 2]).named(name).sum())
    assert_tidy(figure)
    assert figure.get_figwidth() < 6
    drawn = " ".join(labels(figure)).replace(r"\$", "$")
    assert name[:16].replace("\n", r"\n") in drawn


def test_it_fits_the_callers_panel():
    figure = blank((8, 5))
    left, right = figure.subplots(1, 2)
    assert tg.viz.graph(perceptron()[0], ax=left) is figure
    assert not right.texts
    assert_tidy(figure)


@pytest.mark.long
def test_a_huge_graph_is_abridged():
    h = leaf(0.5)
    for _ in range(99_999):
        h = h.sin()
    figure = tg.viz.graph(h)
    assert "… 99,940 more, not shown" in labels(figure)
    assert len(patches(figure, FancyBboxPatch)) == 61
    assert_tidy(figure)


def test_bad_input():
    with pytest.raises(ValueError, match="'down' or 'right'"):
        tg.viz.graph(leaf(1), direction="up")
    with pytest.raises(ValueError, match="not tracked"):
        tg.viz.graph(tg.ones(2).sum())
    with pytest.raises(TypeError, match="one tensor, not a Linear"):
        tg.viz.graph(nn.Linear(1, 1))
