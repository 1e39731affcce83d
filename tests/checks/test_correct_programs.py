"""Programs that are unusual but right raise no warning, and their steps compile."""

import math

import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn import functional as F

from .helpers import quiet

N = 4  # The batch and every hidden layer, so that shapes coincide wherever they can.
STEPS, LOOPS = [], []


def listed_in(programs):
    return lambda program: programs.append(program) or program


def mlp(inputs=2, outputs=1):
    return nn.Sequential(nn.Linear(inputs, N), nn.Tanh(), nn.Linear(N, outputs))


def minimizing(loss_of, *models):
    optimizer = tg.optim.Adam([p for model in models for p in model.parameters()])

    def step():
        optimizer.zero_grad()
        loss_of().backward()
        optimizer.step()

    return step


def descend(model):
    with tg.no_grad():
        for p in model.parameters():
            p -= 0.01 * p.grad


@listed_in(STEPS)
def gan_with_updates_by_hand(X):
    generator, critic = mlp(2, 2), mlp()
    bce, real, fake = nn.BCEWithLogitsLoss(), tg.full((N, 1), 0.9), tg.zeros(N, 1)

    def step():
        critic.zero_grad(set_to_none=False)
        bce(critic(X), real).backward()
        bce(critic(generator(tg.randn(N, 2)).detach()), fake).backward()
        descend(critic)
        generator.zero_grad()
        bce(critic(generator(tg.randn(N, 2))), real).backward()
        descend(generator)

    return step


@listed_in(STEPS)
def critic_with_a_gradient_penalty(X):
    critic = nn.Sequential(nn.Linear(2, N), nn.LeakyReLU(), nn.Linear(N, 1))

    def loss():
        x = (X + tg.randn(N, 2)).requires_grad_()
        (slope,) = tg.autograd.grad(critic(x).abs().sum(), x, create_graph=True)
        return (slope.norm(dim=1) - 1).square().mean()

    return minimizing(loss, critic)


@listed_in(STEPS)
def physics_informed(X):
    net = mlp(1)

    def loss():
        t = tg.zeros(N, 1).requires_grad_()
        u = net(t)
        (du,) = tg.autograd.grad(u, t, tg.ones_like(u), create_graph=True)
        (ddu,) = tg.autograd.grad(du.sum(), t, create_graph=True)
        return (ddu + math.pi * u).square().mean() + (u[0] - 1).square().sum()

    return minimizing(loss, net)


@listed_in(STEPS)
def actor_and_critic(X):
    actor, critic = mlp(2, N), mlp()
    nn.init.zeros_(actor[2].weight)
    nn.init.zeros_(actor[2].bias)
    actions, returns = tg.arange(N), tg.randn(N)

    def loss():
        log_p = actor(X).log_softmax(1)
        advantage = returns - critic(X).squeeze(1)
        chosen = log_p.gather(1, actions[:, None]).squeeze(1)
        return (-chosen * advantage.detach() + advantage**2 + (log_p.exp() * log_p).sum(1)).mean()

    return minimizing(loss, actor, critic)


@listed_in(STEPS)
def quantile_regression(X):
    model, levels, y = mlp(2, N), tg.linspace(0.1, 0.9, N), tg.randn(N, 1)

    def loss():
        error = y - model(X)
        return tg.maximum(levels * error, (levels - 1) * error).mean()

    return minimizing(loss, model)


@listed_in(STEPS)
def pairwise_ranking(X):
    model, y = mlp(), tg.randn(N)

    def loss():
        scores = model(X)
        return F.softplus(-(y[:, None] - y).sign() * (scores - scores.view(-1))).mean()

    return minimizing(loss, model)


@listed_in(STEPS)
def a_radial_basis_for_each_point(X):
    weights = nn.ParameterList([tg.randn(N), tg.randn(N)])
    x, y = X[:, :1].clone(), X[:, 1].clone()

    def loss():
        centres, heights = weights
        return (((x - centres).square().neg().exp() * heights).sum(1) - y).square().mean()

    return minimizing(loss, weights)


@listed_in(STEPS)
def binary_weights(X):
    model = mlp()

    def loss():
        W = model[0].weight
        return model[2](F.linear(X, W + (W.sign() - W).detach()).tanh()).square().mean()

    return minimizing(loss, model)


@listed_in(STEPS)
def residual_branch_and_head_from_zeros(X):
    stem, branch, head = nn.Linear(2, N), mlp(N, N), nn.Linear(N, 2)
    for parameter in (*branch[2].parameters(), *head.parameters()):
        nn.init.zeros_(parameter)

    def loss():
        h = stem(X)
        return F.cross_entropy(head((h + branch(h)).relu()), tg.arange(N) % 2)

    return minimizing(loss, stem, branch, head)


@listed_in(STEPS)
def mixture_of_one_expert(X):
    gate, expert = nn.Linear(2, 1), mlp()
    return minimizing(lambda: (gate(X).softmax(1) * expert(X)).square().mean(), gate, expert)


@listed_in(STEPS)
def distillation(X):
    student, teacher = mlp(2, 3), mlp(2, 3)

    def loss():
        soft = teacher(X).detach()
        each_class = F.binary_cross_entropy_with_logits(student(X), soft.sigmoid())
        return F.cross_entropy(student(X) / 2, (soft / 2).softmax(1)) + each_class

    return minimizing(loss, student)


@listed_in(STEPS)
def accumulation_with_a_pruning_mask(X):
    model, mask = mlp(), tg.rand(N, 2) > 0.3
    optimizer = tg.SGD(model.parameters(), lr=0.01)

    def step():
        for row in range(N):
            model[0].weight.data *= mask
            model(X[row]).square().sum().backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)

    return step


@listed_in(STEPS)
def sharpness_aware(X):
    model = mlp()

    def step():
        model(X).square().mean().backward()
        nudges = [0.05 * p.grad for p in model.parameters()]
        for p, nudge in zip(model.parameters(), nudges):
            p.data += nudge
            p.grad.zero_()
        model(X).square().mean().backward()
        for p, nudge in zip(model.parameters(), nudges):
            p.data -= nudge + 0.01 * p.grad
            p.grad.zero_()

    return step


@listed_in(LOOPS)
def clipped_critic_with_logged_gradients(X):
    generator, critic = mlp(2, 2), mlp()
    optimizers = [tg.optim.RMSprop(model.parameters()) for model in (generator, critic)]

    def step():
        for p in critic.parameters():
            p.data.clamp_(-0.1, 0.1)
        critic.zero_grad()
        (critic(generator(X).detach()) - critic(X)).mean().backward()
        optimizers[1].step()
        generator.zero_grad()
        (-critic(generator(X)).mean()).backward()
        optimizers[0].step()
        return [p.grad.norm().item() for p in critic.parameters()]

    return step


@listed_in(LOOPS)
def adversarial_inputs(X):
    model, x = mlp(), X.clone().requires_grad_()

    def step():
        model(x).sum().backward()  # The model's gradients pile up, and are never used.
        x.data = (x + 0.01 * x.grad.sign()).clamp(-2, 2).detach()
        x.grad.zero_()

    return step


@listed_in(LOOPS)
def language_model_with_its_perplexity(X):
    model = nn.Sequential(nn.Embedding(N, 2), *mlp(2, N))
    log_scale = tg.zeros((), requires_grad=True)
    optimizer = tg.SGD([*model.parameters(), log_scale], lr=0.1)

    def step():
        scale = math.exp(log_scale)
        logits = model(tg.arange(N)) * log_scale.exp() / math.sqrt(3)
        loss = F.cross_entropy(logits, tg.arange(N))
        perplexity = math.exp(loss)
        optimizer.zero_grad()
        (loss * (1 / 3)).backward()
        optimizer.step()
        return f"{scale:.2f} {perplexity:.2f} {loss:.2f}"

    return step


@pytest.mark.parametrize("program", STEPS + LOOPS, ids=lambda program: program.__name__)
def test_it_is_quiet(program):
    step = program(tg.randn(N, 2))
    for _ in range(5):
        with quiet():  # Afresh, so that each step's graph is examined.
            step()


@pytest.mark.parametrize("program", STEPS, ids=lambda program: program.__name__)
def test_it_compiles(program):
    step = tg.compile(program(tg.randn(N, 2)), backend="numpy")
    with quiet():  # A step that runs plainly gives a CompileWarning.
        for _ in range(12):
            step()
