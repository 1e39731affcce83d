"""Optimizers, schedules and clipping inside a compiled step, beside the plain one."""

import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn, optim
from tinygrad_slp.optim import lr_scheduler as schedules

from ..compiler.conftest import backend  # noqa: F401
from ..compiler.pair import Pair, classifier, training_step
from .test_optimizers import WITH_STATE

each = pytest.mark.parametrize


@each("make", WITH_STATE.values(), ids=WITH_STATE)
def test_every_optimizer(make):
    Pair(lambda: classifier(optimizer=make)).steps(4)


def rebind(w, a, b):
    w.held = tg.ones(6).double()
    a["exp_avg"].data = w.held


EDITS = {
    "held": lambda w, a, b: setattr(w, "held", a["exp_avg"][1:]),
    "extra": lambda w, a, b: a.update(ema=tg.ones(2)),
    "replaced": lambda w, a, b: a.update(exp_avg=a["exp_avg"] * 3),
    "rebound": rebind,
    "changed": lambda w, a, b: a["exp_avg_sq"].mul_(4),
    "step changed": lambda w, a, b: b["step"].add_(9),
    "step replaced": lambda w, a, b: b.update(step=tg.tensor(7.0)),
    "step shared": lambda w, a, b: b.update(step=a["step"]),
    "None": lambda w, a, b: a.update(exp_avg=None),
    "deleted": lambda w, a, b: w.opt.state.pop(w.model[0].bias),
    "loaded": lambda w, a, b: w.opt.load_state_dict(w.opt.state_dict()),
}


@pytest.mark.long
@each("edit", EDITS.values(), ids=EDITS)
def test_an_edit_of_the_state_between_replays(edit):
    pair = Pair()
    pair.steps(2)
    pair.change(lambda w: edit(w, w.opt.state[w.model[0].bias], w.opt.state[w.model[2].bias]))
    pair.steps(3)


@pytest.mark.long
def test_heads_that_take_turns():
    def make_step(w):
        def step(x, y, head):
            w.opt.zero_grad()
            w.criterion(w.heads[head](w.model[0](x)), y).backward()
            w.opt.step()

        w.heads = nn.ModuleList([nn.Linear(6, 3), nn.Linear(6, 3)]).double()
        for param in w.heads.parameters():
            nn.init.constant_(param, 0.1)
        w.opt = optim.Adam([*w.model.parameters(), *w.heads.parameters()])
        return step

    pair = Pair(make_step=make_step)
    pair.steps(8, lambda seed: (tg.ones(2, 4).double(), tg.arange(2), seed % 2))


@each(
    "make",
    [
        lambda opt: schedules.LambdaLR(opt, lambda step: 0.9**step),
        lambda opt: schedules.OneCycleLR(opt, 0.1, 8),
        lambda opt: schedules.SequentialLR(
            opt, [schedules.LinearLR(opt), schedules.CosineAnnealingLR(opt, 9)], [4]
        ),
    ],
    ids=["lambda", "one cycle", "sequence"],
)
def test_a_schedule_that_steps_inside(make):
    def make_step(w):
        w.schedule, train = make(w.opt), training_step(w)

        def step(x, y):
            loss = train(x, y)
            w.schedule.step()
            return loss

        return step

    Pair(make_step=make_step).steps(8)


@pytest.mark.long
@each(("scale", "p"), [(1.0, 2), (0.0, 2), (1e200, 2), (1e-200, 2), (1.0, 1), (1.0, "inf")])
def test_clipping(scale, p):
    def make_step(w):
        def step(x, y):
            w.opt.zero_grad()
            (w.criterion(w.model(x), y) * scale).backward()
            norm = nn.utils.clip_grad_norm_(w.model.parameters(), 0.1, p, foreach=True)
            w.opt.step()
            return norm

        return step

    Pair(make_step=make_step).steps(4)


def test_parameters_as_a_vector():
    def make_step(w):
        def step(x, y):
            vector = nn.utils.parameters_to_vector(w.model.parameters())
            (grad,) = tg.autograd.grad(vector.square().sum() * x.mean(), vector)
            nn.utils.vector_to_parameters(vector - 0.1 * grad, w.model.parameters())

        return step

    Pair(make_step=make_step).steps(3)
