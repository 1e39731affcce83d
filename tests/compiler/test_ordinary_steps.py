"""What must really compile, and give the plain step's results."""

import functools
import math
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn, optim
from tinygrad_slp.nn import functional as F
from tinygrad_slp.optim import lr_scheduler
from tinygrad_slp.utils.data import DataLoader, TensorDataset

from .pair import LLVM_IS_LONG, Pair, batch, classifier, long, training_step

pytestmark = LLVM_IS_LONG

LAYERS = """
    nn.Sigmoid() ¦ nn.Tanh() ¦ nn.ReLU() ¦ nn.ReLU(inplace=True) ¦ nn.LeakyReLU(0.2) ¦ nn.ELU()
    nn.SiLU() ¦ nn.Softplus(2) ¦ nn.LogSigmoid() ¦ nn.Softmax(1) ¦ nn.LogSoftmax(1) ¦ nn.Identity()
    nn.Flatten() ¦ nn.Dropout(0.3) ¦ nn.LayerNorm(6) ¦ nn.Linear(6, 6, bias=False)
    nn.Sequential(nn.Tanh(), nn.BatchNorm1d(6))
    nn.Sequential(nn.Tanh(), nn.BatchNorm1d(6, 1e-5, None))
"""
LOSSES = """
    nn.MSELoss() ¦ nn.MSELoss(reduction="sum") ¦ nn.L1Loss() ¦ nn.SmoothL1Loss() ¦ nn.HuberLoss()
    nn.BCELoss() ¦ nn.BCEWithLogitsLoss(pos_weight=tg.tensor([1.0, 2, 3])) ¦ nn.CrossEntropyLoss()
"""
LABEL_LOSSES = """
    nn.CrossEntropyLoss(tg.tensor([1.0, 2, 3]), label_smoothing=0.1) ¦ nn.NLLLoss()
    nn.CrossEntropyLoss(ignore_index=1) ¦ nn.CrossEntropyLoss(reduction="sum")
"""
OPTIMIZERS = """
    optim.SGD(p, 0.1) ¦ optim.SGD(p, 0.1, 0.9, 0.5, 0.01) ¦ optim.SGD(p, 0.1, 0.9, nesterov=True)
    optim.Adam(p, 0.1, weight_decay=0.1, amsgrad=True) ¦ optim.AdamW(p, 0.1, maximize=True)
    optim.RMSprop(p) ¦ optim.RMSprop(p, momentum=0.9, centered=True)
    optim.Adam([{"params": [next(p)], "lr": 0.1}, {"params": p}])
"""
SCHEDULERS = "StepLR(o, 2) ¦ ExponentialLR(o, 0.9) ¦ CosineAnnealingLR(o, 5) ¦ MultiStepLR(o, [3])"


def each(table):
    sources = [x.strip() for line in table.strip().splitlines() for x in line.split("¦")]
    return pytest.mark.parametrize("source", sources)


def made(source, **names):
    return eval(source, {"tg": tg, "nn": nn, "optim": optim, **vars(lr_scheduler), **names})


@each(LAYERS)
def test_layer(source):
    pair = Pair(lambda: classifier(made(source)))
    pair.steps(4)
    pair.change(lambda w: w.model.eval())
    pair.steps()


@each(LOSSES)
def test_loss(source):
    def world():
        w = classifier(criterion=made(source))
        w.model.append(nn.Sigmoid() if "BCELoss" in source else nn.Softplus())
        return w

    Pair(world).steps(4, lambda seed: (batch(seed)[0], F.one_hot(batch(seed)[1], 3).double()))


@each(LABEL_LOSSES)
def test_loss_on_labels(source):
    def world():
        w = classifier(criterion=made(source))
        w.model.append(nn.LogSoftmax(1) if "NLL" in source else nn.Identity())
        return w

    Pair(world).steps(4)


def test_the_default_ignored_label_after_batches_without_it():
    pair = Pair()
    pair.steps()
    pair.steps(3, lambda seed: (batch(seed)[0], tg.tensor([0, 1, 2, -100] * 2)))


@each(OPTIMIZERS)
def test_optimizer(source):
    Pair(lambda: classifier(optimizer=lambda p: made(source, p=p))).steps(6)


@pytest.mark.parametrize("inside", [True, *long(False)])
@each(SCHEDULERS)
def test_a_scheduler_causes_no_new_recording(source, inside):
    def world():
        w = classifier()
        w.scheduler = made(source, o=w.opt)
        return w

    def make_step(w):
        train = training_step(w)
        return (lambda x, y: [train(x, y), w.scheduler.step()][0]) if inside else train

    pair = Pair(world, make_step)
    pair.steps(2)
    for _ in range(8):
        pair.change(lambda w: inside or w.scheduler.step())
        pair.steps(1)


@pytest.mark.parametrize(
    "sizes", [(5, 7, 9), (33, 100, 17), (200, 130, 120), (1, 24, 48), (300, 256, 256)]
)
@pytest.mark.parametrize("dtype", ["float32", *long("float64")])
def test_sizes_that_take_other_paths(sizes, dtype):
    rows, first, second = sizes

    def world():
        layers = [nn.Linear(4, first), nn.ReLU(), nn.Linear(first, second), nn.Tanh()]
        model = nn.Sequential(*layers, nn.Linear(second, 3)).to(np.dtype(dtype))
        opt = optim.SGD(model.parameters(), 0.1, momentum=0.9)
        return SimpleNamespace(model=model, opt=opt, criterion=nn.CrossEntropyLoss())

    Pair(world).steps(3, lambda seed: batch(seed, rows, dtype))


@pytest.mark.long
def test_adam_flushes_tiny_averages_as_the_plain_step_does():
    pair = Pair()
    pair.steps(2)
    for world in pair.worlds:
        world.model[0].weight.data[0] = world.model[0].bias.data[0] = 1e9  # Saturated for good.
        world.opt.state[world.model[0].bias]["exp_avg"][0] = 1e-296
    pair.steps(126)
    assert [w.opt.state[w.model[0].bias]["exp_avg"][0].item() for w in pair.worlds] == [0, 0]


class Block(nn.Module):
    scale = 0.5

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(6, 6) for _ in range(3))
        self.table = nn.Embedding(2, 6, padding_idx=0)
        self.gain = nn.Parameter(tg.ones(6))
        self.activations = {"inner": F.relu, "outer": functools.partial(F.elu, alpha=0.5)}

    @property
    def depth(self):
        return len(self.layers)

    @staticmethod
    def mix(parts, weight=2.0):
        return tg.stack(parts).mean(0) * weight

    def forward(self, x):
        assert x.dim() == 2, f"got {x.shape}"
        seen = []
        for i, layer in enumerate(self.layers[:-1]):
            x = x + self.activations["inner" if i else "outer"](layer(x)) / math.sqrt(self.depth)
            seen.append(x)
        x = self.mix(seen) + self.table((x[:, 0] > 0).long())
        x += sum(p.square().sum() for p in self.parameters()) * 1e-3
        return self.layers[-1](x.view(x.size(0), -1)) * self.gain * self.scale


class Derived(Block):
    def forward(self, x):
        return super().forward(x if isinstance(self, Block) else None).tanh()


def test_custom_modules():
    Pair(lambda: classifier(Derived())).steps(4)


def test_data_loader_batches_with_a_short_last_one():
    pair = Pair(make_step=lambda w: lambda pair: training_step(w)(*pair))
    for _ in range(2):
        loader = DataLoader(TensorDataset(*batch(0, 21)), batch_size=8, shuffle=True)
        pair.both(lambda w, step, loader=loader: [step(each) for each in loader])
    assert pair.replayed and not pair.warnings
    assert pair.compiled.report().count("compiled for") == 2


def test_the_reference_perceptron_on_numpy_globals():
    X, y = np.array([[0, 1, 0], [0, 0, 1], [1, 1, 0]]), np.array([[1], [0], [1]])

    def world():
        w, b = tg.rand(3, 1, dtype=tg.float64).requires_grad_(), tg.rand(1).requires_grad_()
        return SimpleNamespace(w=w, b=b, opt=tg.SGD([w, b], lr=0.05))

    def make_step(s):
        def step():
            s.opt.zero_grad()
            loss = (tg.Tensor(X).dot(s.w).add(s.b).sigmoid() - y).square().mean()
            loss.backward()
            s.opt.step()
            return loss

        return step

    Pair(world, make_step).steps(3, lambda seed: ())


def test_manual_updates_clipping_and_accuracy():
    def make_step(w):
        def step(x, y):
            w.model.zero_grad(set_to_none=False)
            logits = w.model(x + 0.1 * tg.randn_like(x))
            nn.CrossEntropyLoss()(logits, y).backward()
            norm = nn.utils.clip_grad_norm_(w.model.parameters(), 0.1)
            with tg.no_grad():
                for p in w.model.parameters():
                    p -= 0.1 * p.grad
                    p.data *= 0.99
            return {"norm": norm, "accuracy": (logits.max(1).indices == y).float().mean()}

        return step

    Pair(make_step=make_step).steps(4)


@pytest.mark.parametrize("tracked_outside", [False, True])
def test_second_derivatives(tracked_outside):
    def make_step(w):
        def step(x):
            x.requires_grad_()
            (slope,) = tg.autograd.grad(w.model(x).sum(), x, create_graph=True)
            (bend,) = tg.autograd.grad(slope[:, 0].sum(), x, create_graph=True)
            w.opt.zero_grad()
            (bend + slope * w.model(x)[:, :1]).square().mean().backward()
            w.opt.step()
            return x

        return step

    Pair(make_step=make_step).steps(4, lambda s: [batch(s)[0].requires_grad_(tracked_outside)])


def test_inference():
    def make_step(w):
        @tg.no_grad()
        def predict(x, *, temperature):
            chances = (w.model(x) / temperature).softmax(1)
            return chances.argmax(1), [chances, None, 3]

        return lambda x: predict(x, temperature=2.0)

    Pair(make_step=make_step).steps(3, lambda seed: [batch(seed)[0].numpy()])


def test_a_gan_with_two_optimizers():
    def world():
        maker, judge = nn.Linear(2, 4).double(), nn.Linear(4, 1).double()
        opts = [optim.Adam(net.parameters(), 0.01) for net in (maker, judge)]
        return SimpleNamespace(maker=maker, judge=judge, opts=opts, loss=nn.BCEWithLogitsLoss())

    def make_step(w):
        def step(real):
            fake, ones = w.maker(tg.randn(len(real), 2)), tg.ones(len(real), 1)
            w.opts[1].zero_grad()
            (w.loss(w.judge(real), ones) + w.loss(w.judge(fake.detach()), 1 - ones)).backward()
            w.opts[1].step()
            w.opts[0].zero_grad()
            w.loss(w.judge(fake), ones).backward()
            w.opts[0].step()

        return step

    Pair(world, make_step).steps(4, lambda seed: batch(seed)[:1])


def test_an_op_of_the_users_own():
    cube = tg.Op("cube", lambda x: np.power(x, 3), lambda g, out, x: 3 * g * np.square(x))

    class Cube(nn.Module):
        def forward(self, x):
            return cube(x)

    Pair(lambda: classifier(Cube())).steps()


def test_a_data_set_that_is_only_indexed_is_not_copied():
    X, Y = batch(0, 10_000)

    def make_step(w):
        return lambda X, Y, rows: training_step(w)(X[rows], Y[rows])

    pair = Pair(make_step=make_step)
    pair.steps(3, lambda seed: (X, Y, tg.randint(10_000, (8,))))
    assert "(10000, 4)" not in pair.compiled.report()
