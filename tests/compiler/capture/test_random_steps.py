"""Seeded random steps give the plain step's results, effects and errors, at every stage."""

import math
import re
import warnings

import pytest

import tinygrad_slp as tg
from tinygrad_slp.compiler import schedule
from tinygrad_slp.compiler.capture.recorder import Recorder
from tinygrad_slp.compiler.program.costs import Costs

from ..pair import Pair, long
from .random_steps import RandomStep

CALLS = 9
FIRSTS = [0, *long(*range(1, 8))]


def compare(seed, backend=None):
    """Returns the pair, and how many calls were replays."""
    case = RandomStep(seed)
    pair, replays = Pair(case.world, case.step, backend), 0
    for call in range(CALLS):

        def action(w, step, call=call):
            arguments = case.arguments(w, call)
            warnings.simplefilter("ignore", tg.TrainingWarning)  # A replay does not repeat one.
            return step(*arguments), arguments[:3]

        try:
            pair.both(action)
        except AssertionError as error:
            error.add_note(f"seed {seed}, call {call}, shape {case.shape}:\n{case.source}")
            raise
        replays += pair.replayed
    return pair, replays


@pytest.mark.parametrize("first", FIRSTS)
def test_random_steps(first, backend):
    count = 4 if (backend, first) == ("llvm", 0) else 16
    replays = [compare(seed)[1] for seed in range(first * count, (first + 1) * count)]
    assert sum(replays) > CALLS * count / 4


@pytest.mark.parametrize("first", FIRSTS)
def test_random_steps_from_stage_to_stage(first, backend, monkeypatch):
    """Each stage is earned within a few calls: up to the NumPy replay, or up to machine code."""
    calls = 2 if backend == "llvm" else math.inf
    monkeypatch.setattr(schedule, "PLAIN_CALLS", 2)
    monkeypatch.setattr(Costs, "calls_to_earn_machine_code", lambda self: calls)
    pairs = [compare(1000 + seed, "auto")[0] for seed in range(first * 3, (first + 1) * 3)]
    reports = "".join(pair.compiled.report() for pair in pairs)
    assert re.search(" [1-9].? machine-code" if backend == "llvm" else " 0 machine-code", reports)


@pytest.mark.parametrize("backend", ["numpy"], indirect=True)
def test_they_find_a_write_to_a_0d_result_that_is_lost(backend, monkeypatch):
    """The fault is planted by leaving a scalar inside a tensor, where a write replaces it."""
    as_array, write = Recorder.as_array, Recorder.map
    monkeypatch.setattr(
        Recorder, "as_array", lambda self, x: x if hasattr(x, "is_scalar") else as_array(self, x)
    )
    monkeypatch.setattr(
        Recorder,
        "map",
        lambda self, ufunc, operands, out: write(
            self, ufunc, operands, None if getattr(out, "is_scalar", False) else out
        ),
    )
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        for seed in range(24):
            compare(seed, "numpy")
