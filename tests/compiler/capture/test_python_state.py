"""The ways in which a step can read or write Python's state, each compared with the plain step."""

import collections
import contextlib
import dataclasses
import functools
import gc
import weakref
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tinygrad_slp as tg
from tinygrad_slp import nn

from ..pair import LLVM_IS_LONG, Pair, batch, classifier, training_step, was_replayed

pytestmark = LLVM_IS_LONG


def ones(seed=0):
    return [tg.ones(3, dtype=tg.float64) + seed]


def call_with_ones(pair, times=2):
    for _ in range(times):
        pair.both(lambda w, step: step(*ones()))


# ---- Writes to 0-d values


@pytest.mark.parametrize("reduce", [tg.mean, tg.max, lambda x: x.sum() / 3, lambda x: x[0] * 1])
@pytest.mark.parametrize(
    "write",
    [
        lambda a: a.mul_(100),
        lambda a: a.data.fill_(100),
        lambda a: a.view(1).add_(99),
        lambda a: np.multiply(a.numpy(), 100, out=a.numpy()),
    ],
)
def test_a_write_to_a_0d_result_takes_effect(reduce, write):
    @tg.compile
    def percent(x):
        a = reduce(x)
        write(a)
        return a

    assert [percent(tg.ones(3)).item() for _ in range(3)] == [100, 100, 100]
    assert "compiled for" in percent.report()


def test_a_0d_gradient_is_accumulated_and_clipped():
    w = tg.tensor(1.0, requires_grad=True)

    @tg.compile
    def step(x, limit):
        w.grad = None
        (w * x).sum().backward()
        (w * x).sum().backward()
        nn.utils.clip_grad_norm_([w], limit)

    for limit, expected in [(100.0, 6), (100.0, 6), (2.0, 2)]:
        _, replayed = was_replayed(step, tg.ones(3), limit)
        assert w.grad.item() == pytest.approx(expected)
    assert replayed


def test_views_of_a_numpy_scalar_are_new_arrays():
    def step(a):
        total = a.sum()
        row, whole = total.reshape(1), total[...]
        row += 1
        whole += 2
        return total, row, whole, total.astype(np.float32), total.T

    Pair(SimpleNamespace, lambda w: step).steps(3, lambda seed: [np.arange(3.0) + seed])


# ---- Attributes of tensors


@pytest.mark.parametrize("name", ["_no_decay", "no_decay", "_record", "_real"])
@pytest.mark.parametrize("is_argument", [False, True])
def test_an_attribute_of_a_tensor_is_guarded(name, is_argument):
    def make_step(p):
        return lambda x: x * getattr(x if is_argument else p, name, 2) * p

    pair = Pair(lambda: tg.ones(3), make_step)
    for value in [None, 5, 5, 7, None]:

        def call(p, step, value=value):
            (x,) = ones()
            vars(p).pop(name, None)
            if value:
                setattr(x if is_argument else p, name, value)
            return step(x)

        pair.both(call)
    assert pair.replayed and not pair.warnings


def test_an_attribute_that_hides_a_tensors_method():
    p = tg.ones(2)
    p.std = 3
    assert tg.compile(lambda: p * p.std)().tolist() == [3, 3]


@pytest.mark.parametrize("name", ["_seen", "seen"])
def test_setting_an_attribute_of_an_outer_tensor_runs_plainly(name):
    p = tg.ones(2)
    step = tg.compile(lambda n: setattr(p, name, n))
    with pytest.warns(tg.CompileWarning, match=rf"it sets p\.{name}"):
        for n in ["a", "b", "a"]:
            step(n)
            assert getattr(p, name) == n


def test_a_returned_tensor_keeps_its_attributes_name_and_retained_gradient():
    w = tg.tensor([1.0, 2], requires_grad=True)

    @tg.compile
    def step(x):
        leaf = x.clone().requires_grad_()
        hidden = (w * leaf).tanh().named("h")
        hidden.retain_grad()
        hidden._tag, hidden.twice = "tag", x * 2
        (hidden * x).sum().backward()
        return hidden, leaf

    for n in range(4):
        x = tg.tensor([0.0, n])
        (hidden, leaf), replayed = was_replayed(step, x)
        assert hidden.grad.tolist() == [0, n] and hidden.grad_fn.name == "h"
        assert (hidden._tag, hidden.twice.tolist()) == ("tag", [0, 2 * n])
        assert leaf.is_leaf and leaf.grad.allclose(step.function(x)[1].grad)
    assert replayed


@pytest.mark.parametrize("wrap", [lambda g: g, lambda g: {"grads": [g]}])
def test_a_gradient_returned_by_another_compiled_function_stays_as_it_was(wrap):
    def world():
        w = classifier()
        read = lambda: wrap(w.model[0].weight.grad)  # noqa: E731
        worlds.append(w)
        w.read = tg.compile(read) if len(worlds) == 2 else read
        return w

    worlds = []
    pair = Pair(world)
    pair.both(lambda w, step: [(step(*batch(n)), w.read()) for n in range(5)])
    assert pair.replayed and "compiled for" in worlds[1].read.report()


# ---- Attributes of other objects


class Settings:
    scale = 2

    def scaled(self, x):
        return x * self.scale


class OtherSettings(Settings):
    def scaled(self, x):
        return x + self.scale


CHANGES = {
    "__dict__ replaced": lambda s: setattr(s, "__dict__", {"scale": 3}),
    "__dict__ updated": lambda s: vars(s).update(scale=3),
    "__class__ replaced": lambda s: setattr(s, "__class__", OtherSettings),
    "method hidden": lambda s: setattr(s, "scaled", tg.neg),
    "method borrowed": lambda s: setattr(s, "scaled", OtherSettings().scaled),
    "attribute deleted": lambda s: vars(s).clear(),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("own", [{}, {"scale": 5}])
def test_an_object_changed_between_calls(change, own):
    def world():
        settings = Settings()
        vars(settings).update(own)
        return settings

    pair = Pair(world, lambda s: lambda x: s.scaled(x))
    pair.steps(2, ones)
    pair.change(CHANGES[change])
    pair.steps(2, ones)


def test_attributes_with_the_names_that_a_twin_might_use():
    world = SimpleNamespace(_real=2, subject=3, _parts=5)
    step = tg.compile(lambda x: x * world._real * world.subject * world._parts)
    assert step(tg.ones(1)).item() == 30


def test_a_twin_shows_no_attribute_of_its_own():
    def step(array, k, options):
        return getattr(array, "value", array) * getattr(k, "example", k), hasattr(options, "read")

    Pair(SimpleNamespace, lambda w: step).steps(3, lambda n: (np.arange(2.0) + n, n / 2, {}))


class Counting:
    """Each write counts, even one that sets what is there already."""

    def __init__(self):
        vars(self).update(writes=0, mode="train", _size=1)

    def __setattr__(self, name, value):
        vars(self)["writes"] += 1
        super().__setattr__(name, value)


class CountingProperty:
    writes = 0
    mode = property(lambda self: "train", lambda self, _: setattr(self, "writes", self.writes + 1))


@pytest.mark.parametrize("cls", [Counting, CountingProperty])
def test_a_setter_is_never_skipped(cls):
    holder = cls()
    step = tg.compile(lambda: setattr(holder, "mode", "train"))
    with pytest.warns(tg.CompileWarning):
        for _ in range(3):
            step()
    assert holder.writes == 3


def test_the_list_methods_called_on_the_class():
    log = []
    step = tg.compile(lambda: list.append(log, 1))
    with pytest.warns(tg.CompileWarning, match="append"):
        step(), step()
    assert log == [1, 1]


def test_an_outer_list_joined_to_others():
    def make_step(sizes):
        def step(x):
            own = alias = [1]
            own += sizes
            return x * sum(alias), [0] + sizes + sizes * 2, sizes[::-1], sizes == [2, 3], sizes

        return step

    pair = Pair(lambda: [2, 3], make_step)
    pair.steps(2, ones)
    pair.change(lambda sizes: sizes.append(4))
    pair.steps(2, ones)


def test_only_what_is_read_of_a_long_list_is_guarded():
    pair = Pair(lambda: [0.5] * 30, lambda history: lambda x: x * history[-1])
    for n in range(1, 6):
        pair.change(lambda history, n=n: history.append(1 / n))
        call_with_ones(pair, 1)
    assert pair.replayed and pair.compiled.report().count("compiled for") == 2


def test_membership_of_a_set():
    pair = Pair(lambda: {"a"}, lambda names: lambda x: x * ("a" in names) + ("b" in names))
    for change in (set.clear, lambda names: names.add("b")):
        pair.steps(2, ones)
        pair.change(change)
    pair.steps(2, ones)


def test_a_missing_key_of_a_defaultdict_is_added():
    pair = Pair(lambda: collections.defaultdict(int), lambda d: lambda x: x + d["new"])
    call_with_ones(pair, 3)
    assert pair.replayed


def test_a_block_that_swallows_an_error_hides_nothing():
    class Forgiving:
        def __enter__(self):
            pass

        def __exit__(self, *error):
            return True

    def step(x, rows):
        with Forgiving():
            x = x[rows]
        return x * 2

    pair = Pair(SimpleNamespace, lambda w: step)
    for row in (7, 1, 1, 7):
        pair.both(lambda w, step, row=row: step(*ones(), tg.tensor([row])))


def test_a_library_wrapper_around_a_models_method():
    pair = Pair(make_step=lambda w: tg.no_grad()(w.model.forward))
    for _ in range(2):
        pair.steps(2, lambda seed: batch(seed)[:1])
        pair.change(lambda w: w.model[0].weight.data.mul_(2))
        pair.change(lambda w: setattr(w.model[2], "bias", None))


# ---- What users add to the library's classes and functions


@pytest.mark.parametrize("kind", [lambda f: f, property])
@pytest.mark.parametrize("name", ["boosted", "_boosted"])
def test_a_method_added_to_tensor(kind, name, monkeypatch):
    factors = [2]
    monkeypatch.setattr(tg.Tensor, name, kind(lambda x: x * factors.pop()), raising=False)

    @tg.compile
    def step(x):
        found = getattr(x + 0, name)
        return found() if callable(found) else found

    with pytest.warns(tg.CompileWarning, match=rf"Tensor\.{name}"):
        for factor in (3, 4, 5):
            factors.append(factor)
            assert step(tg.ones(1)).item() == factor
    assert factors == [2]
    other = tg.compile(lambda x: x * 2)
    assert [was_replayed(other, tg.ones(1))[1] for _ in range(2)][-1]


@pytest.mark.parametrize(
    ("holder", "name"),
    [
        (tg.Tensor, "__mul__"),
        (tg.Tensor, "tanh"),
        (nn.Sigmoid, "forward"),
        (nn.Module, "__call__"),
        (nn.Softplus, "forward"),
    ],
)
def test_a_method_of_the_librarys_replaced_after_compiling(holder, name, monkeypatch):
    def make_step(layer):
        return lambda x: nn.Softplus()(layer((x * 2).tanh()))

    pair, original, shift = Pair(nn.Sigmoid, make_step), getattr(holder, name), [0]
    pair.steps(2, ones)
    monkeypatch.setattr(holder, name, lambda *args: original(*args) + shift[0])
    for shift[0] in (1, 2):
        call_with_ones(pair)


@pytest.mark.parametrize("holder", [tg.relu, nn.Linear, tg.Tensor])
def test_state_kept_on_a_class_or_function_of_the_librarys(holder, monkeypatch):
    monkeypatch.setattr(holder, "calls", 0, raising=False)

    @tg.compile
    def step():
        holder.calls += 1

    with pytest.warns(tg.CompileWarning, match="calls"):
        for _ in range(3):
            step()
    assert holder.calls == 3


class Point(NamedTuple):
    x: tg.Tensor
    factors = [1]  # noqa: RUF012

    def _scaled(self):
        return self.x * self.factors[0]


def test_a_named_tuple_with_a_method(monkeypatch):
    scaled, field = tg.compile(lambda p: p._scaled()), tg.compile(lambda p: p.x * 2)
    with pytest.warns(tg.CompileWarning, match=r"Point\._scaled"):
        for factor in (2, 3):
            monkeypatch.setattr(Point, "factors", [factor])
            assert scaled(Point(tg.ones(1))).item() == factor
    assert [was_replayed(field, Point(tg.ones(1)))[1] for _ in range(2)][-1]


def test_a_new_op_that_is_first_used_in_a_step():
    @tg.compile
    def step(x):
        x.grad = None
        cube(x).sum().backward()
        return x.grad

    cube = tg.Op("cube", lambda x: x**3, lambda g, out, x: 3 * g * x**2)
    for n in range(3):
        grad, replayed = was_replayed(step, tg.tensor([float(n)], requires_grad=True))
        assert grad.item() == 3 * n**2
    assert replayed


# ---- Memory

HIDDEN_VIEWS = {
    "window": lambda a: sliding_window_view(a, 2)[:, 0],
    "buffer": lambda a: np.frombuffer(memoryview(a))[:3],
    "dlpack": lambda a: np.from_dlpack(a)[:3],
}


@pytest.mark.parametrize("view", HIDDEN_VIEWS)
@pytest.mark.parametrize("written", ["state", "argument", "state beside state"])
def test_views_whose_owner_is_hidden(view, written):
    def world():
        array = np.arange(4.0)
        return SimpleNamespace(array=array, view=HIDDEN_VIEWS[view](array))

    def step(array, window):
        before = window * 1
        array += 1
        return before + window

    def make_step(w):
        if written == "state":
            return lambda array, window: step(w.array, window)
        return step if written == "argument" else lambda array, window: step(w.array, w.view)

    pair = Pair(world, make_step)
    for _ in range(2):
        pair.both(lambda w, step: step(np.zeros(4), np.ones(3)))
    for _ in range(2):
        pair.both(lambda w, step: step(w.array, w.view))


LAYOUTS = [lambda x: x, lambda x: x.T, lambda x: x[:, ::2], lambda x: x[:1].expand(4, 4)]


def test_the_layout_of_an_argument_decides_what_is_a_view():
    def step(x):
        doubled = x * 2
        doubled.reshape(-1).zero_()
        return x.contiguous() is x, doubled

    pair = Pair(SimpleNamespace, lambda w: step)
    for layout in LAYOUTS * 2:
        pair.both(lambda w, step, layout=layout: step(layout(tg.randn(4, 4))))
    assert pair.replayed


def test_a_write_into_a_strided_argument():
    pair = Pair(lambda: tg.randn(4, 4), lambda w: lambda x: x.add_(1).sum())
    for layout in LAYOUTS[::-1] * 2:
        pair.both(lambda w, step, layout=layout: step(layout(w)))
    assert pair.replayed


def test_a_parameter_that_is_also_an_argument():
    def world():
        w = tg.ones(3, requires_grad=True)
        return SimpleNamespace(w=w, opt=tg.optim.Adam([w], 0.1))

    def make_step(s):
        def step(w):
            s.opt.zero_grad()
            w.square().sum().backward()
            s.opt.step()

        return step

    pair = Pair(world, make_step)
    for _ in range(4):
        pair.both(lambda s, step: step(s.w))
    assert pair.replayed and not pair.warnings


@pytest.mark.parametrize("is_refused", [False, True])
@pytest.mark.filterwarnings("ignore::tinygrad_slp.CompileWarning")
def test_twins_keep_nothing_alive(is_refused):
    gc.collect()
    gc.disable()
    try:
        w = classifier()
        train = training_step(w)
        step = tg.compile(functools.partial(_train_and_branch, train, is_refused))
        for seed in range(3):
            step(*batch(seed))
        weight = weakref.ref(w.model[0].weight.numpy(force=True).base)
        del w, train, step
        assert weight() is None
    finally:
        gc.enable()


def _train_and_branch(train, is_refused, x, y):
    with contextlib.nullcontext():
        loss = train(x, y)
    return bool(loss > 0) if is_refused else loss.item()


# ---- What happens around a step


def stepping_optimizer():
    weight = nn.Parameter(tg.ones(1))
    weight.grad = tg.ones(1)
    optimizer = tg.SGD([weight], 1.0)
    optimizer.step()
    return optimizer


def work_after_a_schedule(wrap):
    optimizer, count = stepping_optimizer(), tg.zeros(())
    schedule = tg.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 1 / (1 + count.item()))
    step = wrap(lambda: [schedule.step(), count.add_(1), None][2])
    return [step() or schedule.get_last_lr() for _ in range(4)]


def reading_a_nested_schedule(wrap):
    optimizer, schedules = stepping_optimizer(), tg.optim.lr_scheduler
    inner = schedules.ExponentialLR(optimizer, 0.5)
    outer = schedules.SequentialLR(optimizer, [schedules.LinearLR(optimizer), inner], [1])
    step = wrap(lambda: outer.step() or inner.last_epoch)
    return [step() for _ in range(4)]


def an_attribute_of_the_step(wrap):
    step = wrap(lambda x: x * getattr(step, "scale", 1.0))
    first = step(tg.ones(())).item()
    step.scale = 5.0
    return first, step(tg.ones(())).item()


def comparing_arguments(wrap):
    @dataclasses.dataclass(eq=False)
    class Batch:
        x: tg.Tensor

    a, b = Batch(tg.ones(())), Batch(tg.ones(()))
    step = wrap(lambda a, b: a.x * (2 if a == b else 1))
    return [step(a, other).item() for other in (b, b, a)]


def a_partly_used_graph(wrap):
    a, w = tg.ones(2, requires_grad=True), tg.ones(2, requires_grad=True)

    def step():
        a.grad, loss = None, (a * a).exp().sum()
        loss.backward()
        return loss + (w * w).sum()

    step = wrap(step)
    return [tg.autograd.grad(step(), w)[0].tolist() for _ in range(3)]


def reading_the_seed(wrap):
    step = wrap(lambda: tg.initial_seed())
    return [tg.manual_seed(seed) and step() for seed in (0, 0, 7)]


def assigning_the_class_default(wrap):
    class Scaled(nn.Module):
        scale = 1

    module = Scaled()

    def step():
        module.scale = 1

    wrap(step)()
    Scaled.scale = 5
    return module.scale


@pytest.mark.parametrize(
    "scene",
    [
        work_after_a_schedule,
        reading_a_nested_schedule,
        an_attribute_of_the_step,
        comparing_arguments,
        a_partly_used_graph,
        reading_the_seed,
        assigning_the_class_default,
    ],
)
@pytest.mark.filterwarnings("ignore::tinygrad_slp.CompileWarning")
def test_what_happens_around_a_step(scene, backend):
    assert scene(tg.compile(backend=backend)) == scene(lambda function: function)
