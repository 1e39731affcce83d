"""Small models, and ways to read a figure back."""

import io
import itertools

import numpy as np
from matplotlib.text import Text

import tinygrad_slp as tg
from tinygrad_slp import nn

CORNERS = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
ODD_NAME = r"_a$\frac$_b"


def mlp(*sizes, activation=nn.ReLU):
    pairs = [(nn.Linear(a, b), activation()) for a, b in itertools.pairwise(sizes)]
    return nn.Sequential(*[layer for pair in pairs for layer in pair][:-1])


def linear(weight, bias):
    layer = nn.Linear(len(weight[0]), len(weight))
    layer.load_state_dict({"weight": tg.Tensor(weight), "bias": tg.Tensor(bias)})
    return layer


def drawn(figure, monkeypatch):
    """The texts that rendering really draws, with their boxes."""
    found, draw = {}, Text.draw

    def note(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            found[text] = text.get_window_extent(renderer)

    with monkeypatch.context() as patch:
        figure.canvas.draw()
        patch.setattr(Text, "draw", note)
        figure.canvas.draw()
    return found


def texts(figure):
    figure.savefig(io.BytesIO())
    return [text.get_text() for text in figure.findobj(Text)]


def two_two_two():
    """The usual exercise by hand: the model, its input, its target and its loss."""
    hidden = linear([[0.15, 0.2], [0.25, 0.3]], [0.35, 0.35])
    output = linear([[0.4, 0.45], [0.5, 0.55]], [0.6, 0.6])
    model = nn.Sequential(hidden, nn.Sigmoid(), output, nn.Sigmoid())
    x, target = tg.tensor([[0.05, 0.1]]), tg.tensor([[0.01, 0.99]])
    return model, x, target, (model(x) - target).square().sum() / 2


def assert_readable(figure, monkeypatch):
    boxes = drawn(figure, monkeypatch)
    assert len(boxes) > 3
    for text, box in boxes.items():
        assert text.get_fontsize() >= 8
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), text
    for (a, one), (b, other) in itertools.combinations(boxes.items(), 2):
        assert not one.overlaps(other), (a, b)
