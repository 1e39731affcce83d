"""Python that must really compile: objects, containers, item(), modes and numbers that change."""

import dataclasses
import functools
import itertools
import math
from collections import OrderedDict
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn import functional as F

from ..pair import LLVM_IS_LONG, Pair, batch, classifier, long, training_step, was_replayed

pytestmark = LLVM_IS_LONG


def recordings(pair):
    return pair.compiled.report().count("compiled for")


def with_loss(loss_of, returned=lambda loss: loss):
    """A training step whose loss is `loss_of(world, x, y, *more)`."""

    def make_step(w):
        def step(*args):
            w.opt.zero_grad()
            loss = loss_of(w, *args)
            loss.backward()
            w.opt.step()
            return returned(loss)

        return step

    return make_step


# ---- Objects made in the step


class Meter:
    weight = 0.5

    def __init__(self, first):
        self.parts = []
        self.add(first)

    def add(self, part):
        self.parts.append(part)
        self.latest = part
        return self

    def __len__(self):
        return len(self.parts)

    def __iadd__(self, part):
        return self.add(part)

    def __rmul__(self, factor):
        return factor * self.mean

    @property
    def mean(self):
        return sum(self.parts) / len(self) * self.weight

    @classmethod
    def of(cls, first):
        return cls(first)


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


class Doubled(Meter):
    def __init__(self, first):
        super().__init__(first * 2)

    def again(self):
        return type(self)(self.latest)


class Penalty(nn.Module):
    def __init__(self, power):
        super().__init__()
        self.power, self.act = power, nn.Tanh()

    def forward(self, x):
        return self.act(x) ** self.power


@dataclasses.dataclass
class Batch:
    x: tg.Tensor
    y: tg.Tensor
    weight: float = 1.0
    notes: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.rows = len(self.x)

    def __iter__(self):
        return iter((self.x, self.y))

    @functools.cached_property
    def doubled(self):
        return self.x * 2


@dataclasses.dataclass(frozen=True)
class FrozenBatch:
    x: tg.Tensor
    y: tg.Tensor
    weight: float = 1.0


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class SlottedBatch:
    x: tg.Tensor
    y: tg.Tensor
    weight: float = 1.0


def added(z):
    meter = Meter.of(z)
    meter += z.tanh()
    return 2 * meter if meter and isinstance(meter, Meter) else None


MADE = {
    "own class": added,
    "text": lambda z: z * len(str(z.dtype) + Meter(z).__class__.__name__),
    "cached property": lambda z: Batch(z, z).doubled,
    "unpacked": lambda z: [*Batch(z, z)][1],
    "slots": lambda z: Slotted(z).value,
    "subclass": lambda z: Doubled(z).again().mean,
    "module": lambda z: Penalty(2)(z),
    "dataclass": lambda z: Batch(z, z).x * Batch(z, z).rows,
    "frozen dataclass": lambda z: FrozenBatch(z, z, 0.5).y,
    "slotted dataclass": lambda z: SlottedBatch(x=z, y=z).x,
    "replaced dataclass": lambda z: dataclasses.replace(FrozenBatch(z, z), x=-z).x,
    "namespace": lambda z: SimpleNamespace(z=z).z,
    "OrderedDict": lambda z: sum(OrderedDict((k, z * k) for k in (1, 2)).values()),
    "partial": lambda z: functools.partial(F.leaky_relu, negative_slope=0.2)(z),
    "partial of own": lambda z: functools.partial(Meter, z)().mean,
    "itertools": lambda z: sum(a * b for a, b in itertools.pairwise([z, z + 1, z - 1])),
    "reduce": lambda z: functools.reduce(lambda a, f: f(a), [tg.tanh, tg.sin], z),
}


@pytest.mark.parametrize("made", MADE)
def test_an_object_made_in_the_step(made):
    twist = MADE[made]
    Pair(make_step=with_loss(lambda w, x, y: w.criterion(twist(w.model(x)), y))).steps()


def test_the_class_of_such_an_object_is_guarded(monkeypatch):
    pair = Pair(make_step=with_loss(lambda w, x, y: w.criterion(Meter(w.model(x)).mean, y)))
    pair.steps()
    monkeypatch.setattr(Meter, "weight", 2.0)
    pair.steps()
    monkeypatch.setattr(Meter, "__len__", lambda self: 3)
    pair.steps()


@pytest.mark.parametrize("cls", [Batch, FrozenBatch, SlottedBatch, SimpleNamespace, OrderedDict])
def test_such_an_object_is_returned(cls):
    step = tg.compile(lambda x: cls(x=x * 2, y=[x, x.sum().item()]))
    for n in range(3):
        x = tg.full((2,), float(n))
        result, replayed = was_replayed(step, x)
        doubled, rest = result.values() if cls is OrderedDict else (result.x, result.y)
        assert type(result) is cls and doubled.tolist() == [2 * n] * 2
        assert rest[0] is x and rest[1] == 2 * n
    assert replayed


@pytest.mark.parametrize("cls", [Batch, FrozenBatch, SlottedBatch, SimpleNamespace])
def test_a_batch_as_an_object(cls):
    pair = Pair(make_step=with_loss(lambda w, b: w.criterion(w.model(b.x), b.y) * b.weight))
    pair.steps(6, lambda seed: [cls(x=batch(seed)[0], y=batch(seed)[1], weight=seed / 4)])
    assert recordings(pair) <= 2


def test_a_batch_in_a_variable_that_the_loop_rebinds():
    pair = Pair(make_step=with_loss(lambda w: w.criterion(w.model(w.x), w.y)))
    for seed in range(8):
        pair.change(lambda w, seed=seed: vars(w).update(zip("xy", batch(seed))))
        pair.both(lambda w, step: step())
    assert pair.replayed and recordings(pair) <= 3


def test_gradients_through_steps_on_weights_in_an_ordered_dict():
    def loss_of(w, x, y):
        weights = OrderedDict(w.model[0].named_parameters())
        for _ in range(2):
            inner = F.linear(x, **weights).tanh().square().mean()
            grads = tg.autograd.grad(inner, list(weights.values()), create_graph=True)
            weights = OrderedDict((k, p - 0.1 * g) for (k, p), g in zip(weights.items(), grads))
        return w.criterion(w.model[2](F.linear(x, **weights)), y)

    Pair(make_step=with_loss(loss_of)).steps()


def test_a_partial_as_the_step():
    def step(x, options, *, by):
        return x * by * options["scale"]

    options = OrderedDict(scale=2)
    partial = functools.partial(step, options=options, by=3)
    compiled = tg.compile(partial)
    assert compiled(tg.ones(1)).item() == 6
    options["scale"], partial.keywords["by"] = 5, 7
    assert compiled(tg.ones(1)).item() == 35 and "runs plainly" not in compiled.report()


# ---- item()


@pytest.mark.parametrize(
    "returned",
    [
        lambda loss: loss.item(),
        lambda loss: float(loss.detach()),
        lambda loss: {"loss": loss.item(), "more": (loss.item() * 8, [1 - loss.item() / 2])},
        lambda loss: [math.exp(loss.item()), round(loss.item(), 4), loss.item() ** 0.5],
        lambda loss: [(n := (loss > 1).sum().item()), n / 8, 100 * n / 8, int(loss.detach()), -n],
        lambda loss: max(loss.item(), 1.1) / loss.item(),
        lambda loss: loss.detach() / loss.item(),
    ],
)
def test_a_returned_item(returned):
    Pair(make_step=with_loss(lambda w, x, y: w.criterion(w.model(x), y), returned)).steps(4)


@pytest.mark.parametrize("formula", [lambda n: 1 / n, math.log, lambda n: (n - 1) ** 0.5])
def test_arithmetic_on_an_item_fails_as_pythons_does(formula):
    pair = Pair(
        lambda: tg.zeros(1),
        lambda count: lambda x: formula(x.sum().item() + 0 * count.add_(1).item()),
    )
    pair.steps(2, lambda seed: [tg.ones(2)])
    pair.both(lambda w, step: str(step(tg.zeros(2))))
    assert not pair.replayed


# ---- Modes, and NumPy's elements


def test_train_and_eval_in_the_step():
    def make_step(w):
        def step(x, y):
            w.model.train()
            loss = training_step(w)(x, y)
            w.model.eval()
            with tg.no_grad():
                return loss, w.model(x), w.model[1].training

        return step

    pair = Pair(lambda: classifier(nn.Dropout()), make_step)
    pair.steps()
    for change in (nn.Module.train, nn.Module.eval):
        pair.change(lambda w, change=change: change(w.model))
        pair.steps(1)
        assert [m.training for m in pair.worlds[1].model.modules()] == [False] * 4


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64, tg.int64])
def test_a_numpy_element_beside_a_tensor(dtype):
    def make_step(table):
        return lambda x, more: [table[0] * x, more[1] - x, x / table[1], table + x, table[0] < x]

    pair = Pair(lambda: np.array([0.1, 2.0]), make_step)
    for _ in range(2):
        pair.steps(2, lambda seed: [tg.arange(2).to(dtype) + seed, np.arange(2.0) * seed])
        pair.change(lambda table: table.fill(3))
    assert recordings(pair) == 1


# ---- Numbers that change

WEIGHT = 0.0


def by_closure():
    weight = 0.0

    def put(w, value):
        nonlocal weight
        weight = value

    return put, lambda w: weight


PLACES = {
    "global": (lambda w, value: globals().update(WEIGHT=value), lambda w: WEIGHT),
    "closure": by_closure(),
    "attribute": (lambda w, value: setattr(w.model, "weight", value), lambda w: w.model.weight),
    "dict entry": (lambda w, value: setattr(w, "d", {"k": value}), lambda w: w.d["k"]),
    "list item": (lambda w, value: setattr(w, "items", [1, value]), lambda w: w.items[1]),
    "tuple item": (lambda w, value: setattr(w, "pair", (value, "a")), lambda w: w.pair[0]),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", [float, *long(np.float64, lambda x: int(10 * x))])
def test_a_number_that_changes_becomes_an_input(place, kind):
    put, get = PLACES[place]
    pair = Pair(make_step=with_loss(lambda w, x, y: get(w) * w.criterion(w.model(x), y)))
    for n in range(1, 9):
        pair.change(lambda w, n=n: put(w, kind(n / 10)))
        pair.both(lambda w, step, n=n: step(*batch(n)))
    assert pair.replayed and not pair.warnings and recordings(pair) <= 4


USES = """
    z * k ¦ (1 - k) * z ¦ z / k ¦ z * math.cos(math.pi * k) ¦ z * min(1.0, 2 * k) ¦ z * float(k)
    z.abs() ** (1 + k) ¦ z.clamp(-k, k) ¦ F.leaky_relu(z, k) ¦ F.dropout(z, k)
    F.elu(z, k) ¦ z + tg.full((3,), k) ¦ z + tg.tensor(k)
    z.masked_fill(z > k, k) ¦ z * np.sqrt(k) ¦ z if k > 0.45 else -z
    z + k * tg.randn(3) ¦ z.add(z, alpha=k) ¦ F.softplus(z, 1 + k) ¦ tg.where(z > 0, z, k)
"""


@pytest.mark.parametrize("use", [x.strip() for x in USES.strip().replace("\n", "¦").split("¦")])
def test_uses_of_a_float_argument(use):
    twist = eval(f"lambda z, k: {use}")
    pair = Pair(make_step=with_loss(lambda w, x, y, k: w.criterion(twist(w.model(x), k), y)))
    pair.steps(6, lambda seed: (*batch(seed), (seed + 1) / 10))
    assert recordings(pair) <= 2


@pytest.mark.parametrize("value", [0.0, -0.0, math.inf, math.nan, 1e300, 2, True, 2**70, None])
def test_an_input_takes_any_value(value):
    pair = Pair(SimpleNamespace, lambda w: lambda x, k: (x * k, 1 / k, x.long() * k))
    pair.steps(2, lambda seed: (tg.ones(2), 0.5 + seed))
    for _ in range(2):
        pair.both(lambda w, step: step(tg.ones(2), value))


@pytest.mark.parametrize(
    "settings",
    [
        lambda n: {"betas": (0.8 + n / 100, 0.99)},
        lambda n: {"betas": [0.9, 0.9 + n / 100], "eps": 1e-3 / n, "weight_decay": n / 100},
    ],
)
def test_adams_settings_become_inputs(settings):
    pair = Pair()
    for n in range(1, 9):
        pair.change(lambda w, n=n: w.opt.param_groups[0].update(settings(n)))
        pair.both(lambda w, step, n=n: step(*batch(n)))
    assert pair.replayed and recordings(pair) <= 3


@pytest.mark.parametrize("inside", [False, True])
def test_a_schedule_that_changes_betas_on_every_step(inside):
    def world():
        w = classifier()
        w.schedule = tg.optim.lr_scheduler.OneCycleLR(w.opt, 0.1, total_steps=20)
        return w

    def make_step(w):
        return lambda x, y: [training_step(w)(x, y), inside and w.schedule.step()]

    pair = Pair(world, make_step)
    for n in range(8):
        pair.both(lambda w, step, n=n: [step(*batch(n)), inside or w.schedule.step()])
    assert pair.replayed and recordings(pair) <= 2


def test_a_number_whose_value_is_needed_stays_a_constant():
    pair = Pair(SimpleNamespace, lambda w: lambda x, k, n: (f"{k:.1f}", x[:n] * k))
    for _ in range(2):
        for k, n in [(0.5, 1), (0.25, 2), (0.5, 3)]:
            pair.both(lambda w, step, k=k, n=n: step(tg.arange(4), k, n))
    assert pair.replayed and not pair.warnings
