"""The passes over a program."""

import numpy as np
import pytest

from tinygrad_slp.compiler.capture.recorder import Recorder
from tinygrad_slp.compiler.program import passes
from tinygrad_slp.compiler.program.fusion import fuse


@pytest.fixture
def backend():
    """Nothing is run here."""


def test_constants_are_folded_and_unused_results_dropped():
    recorder = Recorder(False)
    x = recorder.on_input(np.ones(3))
    np.exp(x)
    result = x * np.sqrt(recorder.new_array(np.full(3, 4.0)))
    kept = {result.buffer}
    (step,) = passes.drop_unused(passes.fold_constants(recorder.program, kept), kept)
    assert step.name == "multiply" and step.inputs[1].array().tolist() == [2, 2, 2]


@pytest.mark.parametrize(("size", "blocks"), [(100, 3), (100_000, 2)])
def test_memory_is_reused_once_a_value_is_dead(size, blocks):
    recorder = Recorder(False)
    x = recorder.on_input(np.ones(size))
    for _ in range(10):
        x = np.sin(x)
    passes.allocate(recorder.program, {x.buffer})
    assert len({id(step.out.buffer.memory) for step in recorder.program}) == blocks


def test_a_run_of_maps_is_one_loop_unless_it_reads_across_elements():
    recorder = Recorder(True)
    h = np.tanh(recorder.on_input(np.ones((8, 8))) + np.ones(8)) * 2
    result = h + h.T
    first, second = fuse(recorder.program, {result.buffer}, lambda step: True)
    assert [step.name for step in first.steps] == ["add", "tanh", "multiply"]
    assert len(first.in_registers) == 2 and len(second.steps) == 1


def test_a_costly_function_gets_a_flat_loop_where_rows_are_short():
    recorder = Recorder(True)
    result = np.exp(recorder.on_input(np.ones((8, 5))) - np.ones((8, 1)))
    loops = fuse(recorder.program, {result.buffer}, lambda step: True)
    assert [str(loop) for loop in loops] == ["(8, 5): subtract", "(8, 5): exp"]
