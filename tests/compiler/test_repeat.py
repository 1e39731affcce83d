"""`step.repeat(n, *args)` equals n calls."""

import collections
import signal
import threading
import warnings
from typing import NamedTuple

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.compiler import repeat
from tinygrad_slp.compiler.runner import Runner

from .pair import assert_same, batch, classifier, observed, training_step


@pytest.fixture
def bursts(monkeypatch):
    """The length of each burst. They are made short, so that a test has several."""
    counts, run_many = [], Runner.run_many
    monkeypatch.setattr(repeat, "_FASTEST_GROWTH", 2)
    monkeypatch.setattr(Runner, "run_many", lambda self, n: counts.append(n) or run_many(self, n))
    return counts


def compare(make_world, make_step, count=20, arguments=lambda: batch(0)):
    """Returns what both gave: the result or the error, the warnings, and the world."""
    outcomes = []
    for is_compiled in (False, True):
        tg.manual_seed(0)
        world, args = make_world(), arguments()
        step = make_step(world)
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                if is_compiled:
                    result = tg.compile(step).repeat(count, *args)
                else:
                    result = tg.stack([step(*args).detach() for _ in range(count)])
            except IndexError as error:
                result = str(error)
        messages = [str(x.message) for x in caught]
        outcomes.append(observed([result, messages, world, args, tg.get_rng_state()]))
    assert_same(*outcomes)
    return outcomes[0]


@pytest.mark.parametrize("middle", [nn.Tanh, nn.Dropout, lambda: nn.BatchNorm1d(6, affine=False)])
def test_training_in_bursts(middle, bursts):
    compare(lambda: classifier(nn.Tanh(), middle()), training_step)
    assert sum(bursts) >= 17


def test_the_loop_is_inside_the_machine_code(backend, monkeypatch):
    if backend == "llvm":
        monkeypatch.delattr(Runner, "_run_each")
    compare(classifier, training_step)


def with_scheduler(world):
    step, scheduler = training_step(world), tg.optim.lr_scheduler.StepLR(world.opt, 3, 0.5)
    return lambda x, y: (step(x, y), scheduler.step())[0]


def accumulating(world):
    def step(x, y):
        loss = world.criterion(world.model(x), y)
        loss.backward()
        return loss

    return step


def writing_its_argument(world):
    return lambda x, y: x.mul_(0.9).sum()


@pytest.mark.parametrize("make_step", [with_scheduler, accumulating, writing_its_argument])
def test_a_call_sees_what_the_last_one_changed(make_step):
    compare(classifier, make_step)


def test_an_argument_that_is_a_view_of_the_state():
    state = tg.zeros(4)

    def make_step(_):
        state.fill_(1)
        return lambda x: state.add_(x.sum() * 0.1).sum()

    compare(lambda: state, make_step, arguments=lambda: [state[:2]])


def counted():
    world = classifier(nn.Tanh(), nn.BatchNorm1d(6, affine=False))
    world.count = tg.zeros(()).double()
    return world


@pytest.mark.parametrize("noise", [False, True])
@pytest.mark.parametrize("bad_step", [3, 4, 9, 10, 20])
def test_a_nan_leaves_what_the_plain_calls_would(bad_step, noise):
    def make_step(world):
        train = training_step(world)

        def step(x, y):
            world.count.add_(1)
            x = x + tg.rand_like(x) if noise else x
            return train(x + 0 / (world.count - bad_step), y)

        return step

    outcomes = []
    for is_compiled in (False, True):
        tg.manual_seed(0)
        world = counted()
        step = make_step(world)
        with pytest.raises(tg.TrainingWarning), warnings.catch_warnings(action="error"):
            if is_compiled:
                tg.compile(step).repeat(20, *batch(0))
            else:
                [step(*batch(0)) for _ in range(20)]
        outcomes.append(observed([world, tg.get_rng_state()]))
        assert world.count == bad_step
    assert_same(*outcomes)


def test_the_calls_go_on_after_a_nan():
    def make_step(world):
        def step(x, y):
            world.count.add_(1)
            world.opt.zero_grad()
            loss = world.model(x).sum() / (world.count - 10)
            loss.backward()
            return loss

        return step

    (losses, *_), messages, *_ = compare(counted, make_step)
    assert np.isfinite(losses).sum() == 19 and messages


def test_an_index_that_runs_out_of_range():
    def make_step(position):
        return lambda x, y: x[position.add_(1)].sum()

    assert "bounds" in compare(lambda: tg.zeros(1, dtype=tg.int64), make_step)[0]


class Pair(NamedTuple):
    first: object
    second: object


def test_results_are_stacked_item_by_item(bursts):
    state = tg.zeros(2, 3)

    @tg.compile
    def step():
        now = state.add_(1) * tg.arange(3)
        return {"a": Pair(now.T, now[1, 1:]), "b": [now.sum().item(), 7, None, "text", now > 4]}

    result, counts = step.repeat(12), np.arange(1, 13)
    rows = counts[:, None, None] * np.ones((2, 1)) * np.arange(3)
    total, seven, nothing, text, mask = result["b"]
    assert bursts and result["a"].first.tolist() == rows.transpose(0, 2, 1).tolist()
    assert result["a"].second.tolist() == rows[:, 1, 1:].tolist()
    assert total.dtype == tg.float64 and total.tolist() == (6 * counts).tolist()
    assert (seven.tolist(), nothing, text) == ([7] * 12, None, ["text"] * 12)
    assert mask.dtype == tg.bool and mask.tolist() == (rows > 4).tolist()


def test_arrays_stay_arrays_and_keywords_are_passed_on():
    result = tg.compile(lambda x, n: (x * n, x.sum())).repeat(5, np.ones(2, "f"), n=3)
    np.testing.assert_array_equal(result[0], np.full((5, 2), 3, "f"), strict=True)
    np.testing.assert_array_equal(result[1], np.full(5, 2, "f"), strict=True)


def test_results_whose_graphs_are_unused_keep_them():
    w = tg.ones(2, requires_grad=True)
    with pytest.warns(tg.CompileWarning):
        tg.compile(lambda: w * w).repeat(3).sum().backward()
    assert w.grad.tolist() == [6, 6]


def test_a_decorated_method_repeats():
    class Counter:
        def __init__(self):
            self.total = tg.zeros(())

        @tg.compile
        def add(self, x):
            return self.total.add_(x).clone()

    assert Counter().add.repeat(4, tg.tensor(2.0)).tolist() == [2, 4, 6, 8]


def test_bad_counts_and_results():
    step = tg.compile(lambda: tg.ones(1))
    assert step.repeat(0).shape == (0,) and step.repeat(np.int64(2)).shape == (2, 1)
    with pytest.raises(ValueError, match="-1 calls"):
        step.repeat(-1)
    for count in (2.0, True, tg.ones(3)):
        with pytest.raises(TypeError, match="number of calls first"):
            step.repeat(count)
    for results in ([tg.ones(1), tg.ones(2)], [(1,), (1, 2)]):
        with pytest.raises(ValueError, match="cannot stack"), pytest.warns(tg.CompileWarning):
            tg.compile(lambda results=results: results.pop()).repeat(2)


@pytest.fixture
def _ctrl_c_works():
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("_ctrl_c_works")
@pytest.mark.parametrize("runs_plainly", [False, True])
@pytest.mark.filterwarnings("ignore", category=tg.CompileWarning)
def test_ctrl_c_stops_it_between_steps(runs_plainly):
    first, last, seen = tg.zeros(()).double(), tg.zeros(()).double(), []

    @tg.compile
    def step(x):
        first.add_(1)
        if runs_plainly:
            seen[:] = [1]
        last.add_((x @ x).sum() * 0 + 1)

    step(tg.ones(30, 30))
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        step.repeat(10**12, tg.ones(30, 30))
    assert first == last > 1
    assert signal.getsignal(signal.SIGINT) is handler


def test_it_runs_in_another_thread():
    results = []
    step = tg.compile(lambda x: x + 1)
    thread = threading.Thread(target=lambda: results.append(step.repeat(5, tg.ones(()))))
    thread.start()
    thread.join()
    assert results[0].tolist() == [2] * 5


def test_a_state_that_the_step_returns_is_stacked_as_it_was():
    advance = tg.compile(lambda state: state.add_(1))
    assert advance.repeat(3, tg.zeros(())).tolist() == [1, 2, 3]
    assert advance.repeat(300, tg.zeros(())).tolist() == list(range(1, 301))


def test_an_ordered_dict_and_a_huge_integer_come_back_whole():
    results = tg.compile(lambda: collections.OrderedDict(n=2**70)).repeat(2)
    assert type(results) is collections.OrderedDict and results["n"] == [2**70] * 2
