"""The whole jobs as users write them. The same source serves tinygrad_slp and PyTorch.

Each takes the library, a decorator for its step and a `Size`, and returns its final loss.
"""

from collections import OrderedDict

import numpy as np

from .job_data import digits_data, heat_data, normal, perceptron_data, table, weights


def mlp(lib, sizes, activation, seed=0):
    arrays, layers = weights(*sizes, seed=seed), []
    for weight, bias in zip(arrays[::2], arrays[1::2]):
        layer = lib.nn.Linear(*weight.shape[::-1])
        layer.load_state_dict({"weight": lib.tensor(weight), "bias": lib.tensor(bias)})
        layers += [layer, activation()]
    return lib.nn.Sequential(*layers[:-1])


def perceptron(lib, compile, size):
    """The README's loop, on bare tensors. A compiled step is repeated in one call."""
    x, y, w, b = map(lib.tensor, perceptron_data())
    opt = lib.optim.SGD([w.requires_grad_(), b.requires_grad_()], lr=0.05)

    @compile
    def step():
        opt.zero_grad()
        loss = ((x @ w + b).sigmoid() - y).square().mean()
        loss.backward()
        opt.step()
        return loss

    if hasattr(step, "repeat"):
        return step.repeat(size.steps(20_000))[-1].item()
    for _ in range(size.steps(20_000)):
        loss = step()
    return loss.item()


def fit(lib, compile, size, hidden=32, lr=1e-3):
    """One short fit of a table, with a smaller last batch and validation after each epoch."""
    x, y = map(lib.tensor, table(600))
    loader = lib.utils.data.DataLoader(lib.utils.data.TensorDataset(x[:455], y[:455]), 32)
    model = mlp(lib, (20, size.units(hidden), size.units(16), 3), lib.nn.ReLU)
    criterion, opt = lib.nn.CrossEntropyLoss(), lib.optim.Adam(model.parameters(), lr=lr)

    @compile
    def step(x, y):
        model.train()
        opt.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        opt.step()
        return loss

    @compile
    def validate(x, y):
        with lib.no_grad():
            return criterion(model(x), y)

    for _ in range(size.steps(30)):
        for batch in loader:
            step(*batch)
        model.eval()
        loss = validate(x[455:], y[455:]).item()
    return loss


def sweep(lib, compile, size):
    """Twelve such fits, each with a new model and a new step."""
    settings = [(hidden, lr) for hidden in (16, 32, 48, 64) for lr in (3e-4, 1e-3, 2e-3)]
    return sum(fit(lib, compile, size, *setting) for setting in settings)


def digits(lib, compile, size):
    """200 epochs on scikit-learn's digits, with a step that returns loss.item()."""
    x, y = map(lib.tensor, digits_data())
    model = mlp(lib, (64, size.units(64), 10), lib.nn.ReLU)
    criterion, opt = lib.nn.CrossEntropyLoss(), lib.optim.Adam(model.parameters(), lr=1e-4)

    @compile
    def step(x, y):
        opt.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        opt.step()
        return loss.item()

    batches = list(zip(x.split(32), y.split(32)))
    for _ in range(size.steps(200)):
        for batch in batches:
            step(*batch)
    return criterion(model(x), y).item()


def heat(lib, compile, size):
    """The heat equation u_t = u_xx / 10, through second derivatives."""
    inside, edge, known = map(lib.tensor, heat_data())
    model = mlp(lib, (2, size.units(32), size.units(32), 1), lib.nn.Tanh)
    opt = lib.optim.Adam(model.parameters(), lr=1e-4)

    @compile
    def step():
        opt.zero_grad()
        points = inside.clone().requires_grad_()
        (slopes,) = lib.autograd.grad(model(points).sum(), points, create_graph=True)
        (curvatures,) = lib.autograd.grad(slopes[:, 0].sum(), points, create_graph=True)
        residual = slopes[:, 1] - 0.1 * curvatures[:, 0]
        loss = residual.square().mean() + (model(edge) - known).square().mean()
        loss.backward()
        opt.step()
        return loss

    for _ in range(size.steps(4000)):
        loss = step()
    return loss.item()


def lengths(lib, compile, size):
    """Batches of ever-changing length."""
    x, y = map(lib.tensor, table(400))
    model = mlp(lib, (20, size.units(32), 3), lib.nn.Tanh)
    criterion, opt = lib.nn.CrossEntropyLoss(), lib.optim.Adam(model.parameters(), lr=1e-3)

    @compile
    def step(x, y):
        opt.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        opt.step()
        return loss

    for rows in np.random.default_rng(0).integers(8, 200, size.steps(1500)).tolist():
        loss = step(x[:rows], y[:rows])
    return loss.item()


def policy(lib, compile, size):
    """A policy gradient: one sample a call, and one backward an episode. Nothing is compiled."""
    model = mlp(lib, (4, size.units(32), 2), lib.nn.Tanh)
    opt = lib.optim.Adam(model.parameters(), lr=1e-3)
    states = normal(50, 4)
    # The libraries draw different numbers. For equal losses, each draw gives way to a set action.
    actions = lib.tensor((states[:, :1] + normal(50, 1, seed=2) > 0).astype("int64"))
    for _ in range(size.steps(200)):
        chosen = []
        for state, action in zip(states, actions):
            log_probabilities = model(lib.from_numpy(state)).log_softmax(-1)
            lib.multinomial(log_probabilities.exp(), 1).item()
            chosen.append(log_probabilities.gather(0, action))
        loss = -(lib.cat(chosen) * lib.linspace(1, 0.5, len(chosen))).mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
    return loss.item()


class Terms:
    def __init__(self, error, penalty):
        self.error, self.penalty = error, penalty

    def total(self, weight):
        return self.error + weight * self.penalty


def weight(lib, compile, size):
    """A loss weight that is a new float on each step, and an object made in the step."""
    x = lib.tensor(normal(64, 16))
    encoder = mlp(lib, (16, size.units(32), 4), lib.nn.Tanh)
    decoder = mlp(lib, (4, size.units(32), 16), lib.nn.Tanh, seed=1)
    opt = lib.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=1e-4)

    @compile
    def step(x, weight):
        opt.zero_grad()
        code = encoder(x)
        terms = Terms((decoder(code) - x).square().mean(), code.square().mean())
        loss = terms.total(weight)
        loss.backward()
        opt.step()
        return loss

    steps = size.steps(6000)
    for number in range(steps):
        loss = step(x, 0.1 * number / steps)
    return loss.item()


def ode(lib, compile, size):
    """An ODE unrolled over 240 network calls (60 Runge-Kutta steps), trained for 20 steps."""
    start = lib.tensor(normal(20, 2))
    slope = mlp(lib, (2, size.units(32), 2), lib.nn.Tanh)
    opt = lib.optim.Adam(slope.parameters(), lr=1e-3)

    @compile
    def step(y, target):
        opt.zero_grad()
        h = 1 / 60
        for _ in range(60):
            k1 = slope(y)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + h / 2 * k2)
            k4 = slope(y + h * k3)
            y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        loss = (y - target).square().mean()
        loss.backward()
        opt.step()
        return loss

    for _ in range(size.steps(20)):
        loss = step(start, -start)
    return loss.item()


def meta(lib, compile, size):
    """Gradients through two gradient steps, with the weights in an OrderedDict."""
    model = mlp(lib, (1, size.units(40), size.units(40), 1), lib.nn.Tanh)
    opt, linear = lib.optim.Adam(model.parameters(), lr=3e-4), lib.nn.functional.linear

    def error(params, x, y):
        x = linear(x, params["0.weight"], params["0.bias"]).tanh()
        x = linear(x, params["2.weight"], params["2.bias"]).tanh()
        return lib.nn.functional.mse_loss(linear(x, params["4.weight"], params["4.bias"]), y)

    @compile
    def step(x, y):
        params = OrderedDict(model.named_parameters())
        for _ in range(2):
            loss = error(params, x[:10], y[:10])
            grads = lib.autograd.grad(loss, list(params.values()), create_graph=True)
            params = OrderedDict(
                (name, value - 0.01 * grad) for (name, value), grad in zip(params.items(), grads)
            )
        loss = error(params, x[10:], y[10:])
        opt.zero_grad()
        loss.backward()
        opt.step()
        return loss

    points, phases = normal(16, 20, 1), normal(16, seed=2)
    tasks = [(lib.tensor(x), lib.tensor(np.sin(x + phase))) for x, phase in zip(points, phases)]
    for number in range(size.steps(1500)):
        loss = step(*tasks[number % len(tasks)])
    return loss.item()


JOBS = {
    job.__name__: job
    for job in (perceptron, fit, sweep, digits, heat, lengths, policy, weight, ode, meta)
}
