"""Checks that any line of tensor code must pass: its gradients, its explanation and its replay.

A line may name the tracked float64 tensors `x` and `y` (3, 4), `v` (4,) and `m` (4, 2), the
probabilities `p` and `q` (3, 4), and the class numbers `labels` (3,).
"""

import re

import numpy as np
import pytest

import tinygrad_slp as tg

from .compiler.pair import Pair

SHAPES = {"x": (3, 4), "y": (3, 4), "v": (4,), "m": (4, 2), "p": (3, 4), "q": (3, 4)}
BACKENDS = ["numpy", pytest.param("llvm", marks=pytest.mark.long)]


def lines(text):
    return [part.strip() for line in text.strip().splitlines() for part in line.split("¦")]


def _names_in(source):
    code = re.sub(r'".*?"', "", source)
    return [name for name in [*SHAPES, "labels"] if re.search(rf"(?<![\w.]){name}\b(?!=)", code)]


def function_of(source):
    scope = {"tg": tg, "nn": tg.nn, "F": tg.nn.functional, "D": tg.distributions}
    return eval(f"lambda {', '.join(_names_in(source))}: {source}", scope)


def inputs_of(source, seed=0):
    rng = np.random.default_rng(seed)
    arrays = {name: rng.normal(size=shape) for name, shape in SHAPES.items()}
    arrays |= {name: rng.uniform(0.1, 0.9, SHAPES[name]) for name in "pq"}
    arrays["labels"] = rng.integers(0, 4, 3)
    return [tg.tensor(arrays[name], requires_grad=name in SHAPES) for name in _names_in(source)]


def check_gradients(source):
    function, inputs = function_of(source), inputs_of(source)
    assert tg.autograd.gradcheck(function, inputs)
    assert tg.autograd.gradgradcheck(function, inputs)


def check_explanation(source):
    first, *others = inputs_of(source)
    loss = function_of(source)(first.named("u"), *others).square().sum().named("L")
    text = str(tg.explain(loss, first))
    assert "∂L/∂u" in text and "vjp" not in text and "<" not in text.replace(" < ", ""), text


def check_replay(source, backend):
    """Values, gradients and random draws are those of plain calls, on inputs that change."""
    if backend == "llvm":
        pytest.importorskip("llvmlite")
    function = function_of(source)

    def step(*inputs):
        out = function(*inputs)
        if not out.requires_grad:
            return out
        tracked = [x for x in inputs if x.requires_grad]
        return out.detach(), tg.autograd.grad(out.sin().sum(), tracked, allow_unused=True)

    pair = Pair(list, lambda world: step)
    pair.compiled = tg.compile(step, backend=backend)
    pair.steps(arguments=lambda seed: inputs_of(source, seed))


def checks_for(formulas, random=()):
    """A test class for these lines. The `random` ones have no numerical gradient to compare."""

    class Checks:
        @pytest.mark.parametrize("source", formulas)
        def test_gradients_and_explanation(self, source):
            check_gradients(source)
            check_explanation(source)

        @pytest.mark.parametrize("backend", BACKENDS)
        @pytest.mark.parametrize("source", [*formulas, *random])
        def test_compiled_equals_plain(self, source, backend):
            check_replay(source, backend)

    return Checks
