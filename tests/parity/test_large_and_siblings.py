"""Sizes at which other code runs than on small tensors, and the lesser conveniences."""

import numpy as np
import pytest

import tinygrad_slp as tg

torch = pytest.importorskip("torch")

PROGRAMS = """
    x.topk(5).values ¦ x.topk(3, 0, False).indices ¦ F.softplus(x * 9) ¦ F.logsigmoid(x * 9)
    F.cross_entropy(x, labels) ¦ F.nll_loss(x, labels) ¦ F.one_hot(labels, 200)
    F.mse_loss(x, x * x) ¦ F.linear(x, x, x[:1, :1]) ¦ F.linear(x, x, x[None, :, 0])
    F.cross_entropy(x.reshape(-1, 5), labels.repeat(40) % 5) ¦ x.reshape(-1).relu() ¦ x.relu()
    x.reshape(-1, 2).sum(0) ¦ x.reshape(2, -1).mean(1) ¦ x.reshape(-1, 8).softmax(1)
    lib.stack(list(x)) ¦ x ** 3 + x ** 4 ¦ x.abs().log2() ¦ x.abs().rsqrt() ¦ x.ravel()
    lib.hstack([x, x]) ¦ lib.vstack([x, x[0]]) ¦ x.index_select(1, labels) ¦ (x > 2).nonzero()
    labels.unique(return_counts=True)[1] ¦ labels.bincount() ¦ (x > 0).count_nonzero(1)
    lib.logical_or(x > 1, (x > 0).logical_not()).logical_and(x) ¦ x.clone().masked_fill_(x > 0, 3)
    x.new_ones(2, 3) ¦ x.clone().detach_() ¦ lib.Tensor(x.shape).zero_() ¦ lib.BoolTensor([1, 0])
    lib.tensor([x[0, :1].detach(), x[1, :1].detach()]) ¦ lib.tensor([labels[0], 1.5]) ¦ x.mv(x[0])
    labels.clone().random_(3, 4) ¦ labels.byte() ¦ lib.Tensor(x.float())
"""


@pytest.mark.parametrize(
    "program", [x.strip() for x in PROGRAMS.replace("\n", "¦").split("¦")[1:-1]]
)
def test_program(program):
    outcomes = []
    for lib in (tg, torch):
        rng = np.random.default_rng(0)
        x = lib.tensor(rng.normal(size=(300, 200)), requires_grad=True)
        labels = lib.tensor(rng.integers(0, 200, 300))
        result = eval(program, {"lib": lib, "F": lib.nn.functional, "x": x, "labels": labels})
        outcomes.append([result.detach().numpy()])
        if result.requires_grad:
            (result * lib.tensor(rng.normal(size=tuple(result.shape)))).sum().backward()
            outcomes[-1].append(x.grad.numpy())
    for ours, theirs in zip(*outcomes, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-13, strict=True)


@pytest.mark.parametrize("mode", ["min", "max"])
def test_reduce_lr_on_plateau(mode):
    rates = {}
    for lib in (tg, torch):
        opt = lib.optim.SGD([lib.ones(1, requires_grad=True)], lr=1.0)
        scheduler = lib.optim.lr_scheduler.ReduceLROnPlateau(opt, mode, 0.5, 2, min_lr=0.01)
        scores = np.random.default_rng(0).random(40)
        rates[lib] = [(scheduler.step(score), opt.param_groups[0]["lr"])[1] for score in scores]
    assert rates[tg] == rates[torch] and min(rates[tg]) == 0.01
