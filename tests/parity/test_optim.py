"""Optimizers and schedules, over whole trajectories."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as profile
from hypothesis import strategies as st

import tinygrad_slp as tg

from .harness import array_of, assert_same, namespace, table, torch


def settings_from(**choices):
    choices |= {"lr": [0.01, 0.002], "weight_decay": [0, 0.1], "maximize": [False, True]}
    return st.fixed_dictionaries({}, optional={k: st.sampled_from(v) for k, v in choices.items()})


ADAM = settings_from(betas=[(0.8, 0.9), (0.0, 0.99)], eps=[1e-3], amsgrad=[True])
OPTIMIZERS = {
    "SGD": settings_from(momentum=[0.9, 0.5], dampening=[0.3])
    | settings_from().map(lambda settings: {**settings, "momentum": 0.9, "nesterov": True}),
    "Adam": ADAM,
    "AdamW": ADAM,
    "RMSprop": settings_from(alpha=[0.9], eps=[1e-3], momentum=[0.5], centered=[True]),
}
FEWER = profile(max_examples=profile().max_examples // 2)  # Each example takes a hundred steps.
SHAPES = [(3, 2), (), (4,), (0, 2), (2,)]


def optimizer(lib, name, settings, second_group, dtype, values=None):
    rng = np.random.default_rng(0)
    values = values or [rng.normal(size=shape) for shape in SHAPES]
    params = [lib.tensor(np.array(value, dtype), requires_grad=True) for value in values]
    groups = [{"params": params[:3]}, {"params": params[3:], **second_group}]
    return params, getattr(lib.optim, name)(groups, **settings)


def trajectory(lib, params, opt, steps):
    """Gradients are given, so rounding is not fed back. Some come late, or now and then."""
    for step in steps:
        opt.zero_grad()
        rng = np.random.default_rng(step)
        for param, is_due in zip(params, [True, step >= 7, step % 3, True, True]):
            if is_due:
                param.grad = lib.tensor(np.asarray(rng.normal(size=param.shape)), dtype=param.dtype)
        if step == 60:
            opt.param_groups[0]["lr"] /= 2
        opt.step()
        yield np.concatenate([array_of(param) for param in params], None)


def assert_same_path(ours, theirs):
    ours, theirs = np.stack(list(ours)), np.stack(list(theirs))
    tolerance = 1e-4 if theirs.dtype == np.float32 else 1e-10
    np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("name", OPTIMIZERS)
@FEWER
@given(data=st.data(), dtype=st.sampled_from(["float64", "float32"]))
def test_hundred_steps_and_the_state_dict(name, data, dtype):
    settings = data.draw(OPTIMIZERS[name])
    second_group = data.draw(st.sampled_from([{}, {"lr": 0.05}, {"weight_decay": 0.3}]))
    ours, theirs = (optimizer(lib, name, settings, second_group, dtype) for lib in (tg, torch))
    assert_same_path(trajectory(tg, *ours, range(100)), trajectory(torch, *theirs, range(100)))
    assert_same([x.grad for x in ours[0]], [x.grad for x in theirs[0]], "grad")

    our_dict, their_dict = ours[1].state_dict(), theirs[1].state_dict()
    assert our_dict.keys() == their_dict.keys()
    for our_group, group in zip(our_dict["param_groups"], their_dict["param_groups"], strict=True):
        assert {"params", "lr", *settings} <= our_group.keys()
        assert our_group.items() <= group.items()
    assert our_dict["state"].keys() == their_dict["state"].keys()
    for key, entry in their_dict["state"].items():
        assert our_dict["state"][key].keys() - {"step"} == entry.keys() - {"step"}
        for field, value in entry.items():
            mine = our_dict["state"][key][field]
            assert_same(*((float(mine), float(value)) if field == "step" else (mine, value)), field)


@pytest.mark.parametrize("source, target", [(tg, torch), (torch, tg)], ids=["out", "in"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_run_continues_in_the_other_library(name, source, target):
    settings = {"lr": 0.01, "weight_decay": 0.1} | ({} if "Adam" in name else {"momentum": 0.5})
    params, opt = optimizer(source, name, settings, {"lr": 0.05}, "float64")
    list(trajectory(source, params, opt, range(10)))
    moved, successor = optimizer(target, name, {}, {}, "float64", [array_of(x) for x in params])
    saved = opt.state_dict()
    saved["state"] = {
        key: {field: target.tensor(array_of(value)) for field, value in entry.items()}
        for key, entry in saved["state"].items()
    }
    successor.load_state_dict(saved)
    assert_same_path(
        trajectory(target, moved, successor, range(10, 30)),
        trajectory(source, params, opt, range(10, 30)),
    )


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("loss", ["CrossEntropyLoss", "BCEWithLogitsLoss", "MSELoss"])
def test_hundred_steps_of_a_network(name, loss):
    def train(lib):
        nn, rng = lib.nn, np.random.default_rng(0)
        # A bias before BatchNorm1d has only rounding as its gradient, which Adam would magnify.
        layers = [nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 3)]
        model = nn.Sequential(*layers).double()
        for param in model.parameters():
            param.data = lib.tensor(rng.normal(size=param.shape))
        x, labels = lib.tensor(rng.normal(size=(16, 4))), lib.tensor(rng.integers(0, 3, 16))
        y = labels if loss == "CrossEntropyLoss" else nn.functional.one_hot(labels).double()
        opt, losses = getattr(lib.optim, name)(model.parameters(), lr=0.01), []
        for step in range(100):
            opt.zero_grad(set_to_none=step % 2 == 0)
            losses.append(getattr(nn, loss)()(model(x), y))
            losses[-1].backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            opt.step()
        return lib.stack(losses), model.state_dict(), model.eval()(x)

    assert_same(train(tg), train(torch))


@pytest.mark.parametrize(
    "source",
    table("""
    [StepLR(opt, n)] ¦ [StepLR(opt, step_size=n, gamma=gamma)] ¦ [ExponentialLR(opt, gamma)]
    [CosineAnnealingLR(opt, n)] ¦ [CosineAnnealingLR(opt, T_max=n, eta_min=gamma / 100)]
    [MultiStepLR(opt, [0, n, n, 20], gamma)] ¦ [ExponentialLR(opt, gamma), StepLR(opt, n)]
    [CosineAnnealingLR(opt, n), ExponentialLR(opt, gamma)]
    [StepLR(opt, 3), StepLR(opt, n, gamma, last_epoch=3)]
    [StepLR(opt, 3), CosineAnnealingLR(opt, n, last_epoch=3)]
    [StepLR(opt, 3), ExponentialLR(opt, gamma, last_epoch=3)]
    """),
)
@FEWER
@given(n=st.integers(1, 30), gamma=st.floats(0.5, 1.1))
def test_schedule(source, n, gamma):
    def rates(lib):
        params, opt = optimizer(lib, "SGD", {"lr": 0.1}, {"lr": 0.3}, "float64")
        scope = {**namespace(lib), **vars(lib.optim.lr_scheduler), "n": n, "gamma": gamma}
        schedules, seen = eval(source, {**scope, "opt": opt}), []
        next(trajectory(lib, params, opt, [0]))  # PyTorch warns if the schedule steps first.
        for _ in range(100):
            seen += [group["lr"] for group in opt.param_groups] + schedules[-1].get_last_lr()
            for schedule in schedules:
                schedule.step()
        return [*seen, schedules[-1].last_epoch]

    np.testing.assert_allclose(rates(tg), rates(torch), rtol=1e-9, atol=1e-15)
