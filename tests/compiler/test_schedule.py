"""When "auto" moves a step from one stage to the next."""

import sys
import time
import warnings

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp.compiler import replay_cache
from tinygrad_slp.compiler.program import costs
from tinygrad_slp.compiler.schedule import PLAIN_CALLS

from .pair import assert_same, batch, classifier, observed, training_step, was_replayed


@pytest.fixture
def backend():
    """Nothing is pinned here."""


@pytest.fixture
def traces(monkeypatch):
    """The length of each program that is traced."""
    lengths, trace = [], replay_cache.trace

    def counted(*args):
        attempt = trace(*args)
        lengths.append(len(attempt.program))
        return attempt

    monkeypatch.setattr(replay_cache, "trace", counted)
    return lengths


def stage(step):
    report = step.report()
    if "compiled for" not in report:
        return "plain"
    return "numpy" if " 0 machine-code loops" in report else "llvm"


def trained(calls, decorate=tg.compile):
    tg.manual_seed(0)
    world, data = classifier(optimizer=lambda params: tg.optim.Adam(params, 1e-3)), batch(0)
    step, stages = decorate(training_step(world)), []
    for call in range(calls):
        step(*data)
        if call % 100 == 99 and hasattr(step, "report"):
            stages.append(stage(step))
    return world, stages


@pytest.mark.long
def test_a_step_earns_each_stage_in_turn_and_a_seeded_run_repeats_exactly(monkeypatch):
    pytest.importorskip("llvmlite")
    first, stages = trained(2200)
    assert list(dict.fromkeys(stages)) == ["plain", "numpy", "llvm"]
    assert stages[2] == "numpy"
    assert_same(observed(trained(2200, lambda step: step)[0]), observed(first))

    # Neither the clock nor the machine code that is now at hand changes anything.
    with monkeypatch.context() as patch:
        for clock in ("time", "perf_counter", "monotonic", "process_time"):
            patch.delattr(time, clock)
        second, same_stages = trained(2200)
    assert same_stages == stages
    assert all(map(tg.equal, first.model.parameters(), second.model.parameters()))


def test_without_llvmlite_the_numpy_replay_goes_on(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite.binding", None)
    assert trained(2200)[1][-1] == "numpy"


def test_ever_changing_shapes_are_never_recorded(traces):
    step = tg.compile(lambda x: x * 2)
    for rows in range(1, 5000):
        step(tg.zeros(rows % 4500, 1))
    assert len(traces) == 1 and "too few calls" in step.report()


def test_many_recurring_shapes_get_only_the_recordings_that_they_pay_for(traces):
    step, batches = tg.compile(lambda x: x * 2), [tg.zeros(rows) for rows in range(60)]
    for x in batches * (PLAIN_CALLS + 2):
        step(x)
    assert 3 < len(traces) < 25


def test_one_function_serves_a_long_sweep_of_models(monkeypatch):
    monkeypatch.setattr(replay_cache, "MOST_RECORDINGS", 2)
    step, x = tg.compile(tg.no_grad()(lambda model, x: model(x))), tg.ones(1)
    for _ in range(8):
        model = tg.nn.Linear(1, 1)
        for _ in range(2 * PLAIN_CALLS):
            step(model, x)
        assert step._cache.latest.calls == PLAIN_CALLS + 1


@pytest.mark.parametrize(("ops", "expected"), [(5, "plain"), (60, "numpy")])
def test_a_large_graph_is_recorded_sooner(ops, expected):
    w = tg.ones((), requires_grad=True)

    @tg.compile
    def step():
        w.grad = None
        sum([w] * ops).backward()

    for _ in range(PLAIN_CALLS // 2):
        step()
    assert stage(step) == expected


def test_a_common_shape_is_recorded_among_rare_ones():
    step = tg.compile(lambda x: x * 2)
    for rows in range(PLAIN_CALLS):
        step(tg.ones(500))
        step(tg.ones(rows))
    assert step.report().count("compiled for") == 1
    assert was_replayed(step, tg.ones(500))[1]


def test_a_changing_float_costs_one_more_recording(traces):
    step, x = tg.compile(lambda x, weight: x * weight), tg.ones(2).double()
    for call in range(PLAIN_CALLS + 20):
        assert step(x, call / 7).tolist() == [call / 7] * 2
    assert len(traces) <= 3 and was_replayed(step, x, 0.25)[1]


def test_recordings_that_are_never_used_become_rare(traces):
    step = tg.compile(lambda x, tag: x + len(tag))
    with pytest.warns(tg.CompileWarning, match="tag keeps changing"):
        for call in range(20 * PLAIN_CALLS):
            assert step(tg.zeros(()), str(call)) == len(str(call))
    assert len(traces) <= 7


def test_a_long_step_is_not_traced_to_its_end_until_it_has_paid(traces, monkeypatch):
    monkeypatch.setattr(costs, "_ALLOWANCE", 1000)

    @tg.compile
    def step(x):
        for _ in range(30):
            x = x + 1
        return x

    for _ in range(PLAIN_CALLS):
        step(tg.zeros(()))
    assert max(traces) < 30 and stage(step) == "plain"
    for _ in range(2 * PLAIN_CALLS):
        step(tg.zeros(()))
    assert stage(step) == "numpy"


def test_a_large_step_is_not_computed_twice_on_its_first_call(traces):
    w = tg.ones(1000, 1000)
    tg.compile(lambda x: x @ w @ w @ w)(w)
    assert traces == [0]


def test_a_step_that_is_cheaper_than_copying_its_argument_stays_plain():
    step, x = tg.compile(lambda x: x.sum()), tg.ones(200_000)
    assert [step(x).item() for _ in range(PLAIN_CALLS + 2)] == [200_000] * (PLAIN_CALLS + 2)
    assert stage(step) == "plain" and "copying" in step.report()


def test_each_function_under_no_grad_gets_its_own_first_look():
    tg.compile(tg.no_grad()(lambda x: x * 2))(tg.ones(1))
    with pytest.warns(tg.CompileWarning):
        tg.compile(tg.no_grad()(lambda x: x[x > 0]))(tg.ones(1))


def test_a_sweep_looks_at_its_code_once(traces):
    for _ in range(5):
        tg.compile(training_step(classifier()))(*batch(0))
    assert len(traces) <= 2


@pytest.mark.parametrize("sweep", range(2))
def test_the_first_call_warns_of_what_can_never_compile(sweep):
    world, losses = classifier(), []
    inner = training_step(world)
    step = tg.compile(lambda x, y: losses.append(inner(x, y).detach()))
    with pytest.warns(tg.CompileWarning, match="list"):
        step(*batch(0))
    with warnings.catch_warnings(action="error"):
        for _ in range(PLAIN_CALLS + 5):
            step(*batch(0))
    assert len(losses) == PLAIN_CALLS + 6


def test_repeat_compiles_at_once_as_far_as_its_length_pays():
    pytest.importorskip("llvmlite")
    results = {}
    for count in (10, 100, 20_000):
        step = tg.compile(training_step(classifier(optimizer=lambda p: tg.optim.SGD(p, 0.01))))
        assert np.all(np.diff(step.repeat(count, *batch(0)).numpy()) < 0)
        results[count] = stage(step)
    assert results == {10: "plain", 100: "numpy", 20_000: "llvm"}
