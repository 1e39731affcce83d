"""Solve a differential equation with a network, from the equation alone.

A damped spring obeys u'' + u' + 4u = 0, with u(0) = 1 and u'(0) = 0. The loss is how far the
network is from obeying it, so training differentiates through a second derivative.
"""

from pathlib import Path

import numpy as np

import tinygrad_slp as tg
from tinygrad_slp import nn

STEPS = 30

tg.manual_seed(0)
model = nn.Sequential(nn.Linear(1, 24), nn.Tanh(), nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, 1))
t = tg.linspace(0, 4, 50).reshape(-1, 1).requires_grad_()


def derivative(u):
    # Each u depends on its own t alone, so the gradient of their sum holds every du/dt.
    return tg.autograd.grad(u.sum(), t, create_graph=True)[0]


# The loss is smooth and uses all the points, which is where L-BFGS beats Adam.
optimizer = tg.optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")


@tg.compile(backend="numpy")
def closure():
    """L-BFGS calls this many times in each step, to try several weights."""
    optimizer.zero_grad()
    u = model(t)
    speed = derivative(u)
    residual = derivative(speed) + speed + 4 * u
    loss = residual.square().mean() + (u[0, 0] - 1).square() + speed[0, 0].square()
    loss.backward()
    return loss.detach()


history = tg.viz.History()
for _ in range(STEPS):
    history.record(optimizer.step(closure))

times, frequency = np.linspace(0, 4, 401), np.sqrt(15) / 2
exact = np.exp(-times / 2) * (np.cos(frequency * times) + np.sin(frequency * times) / frequency / 2)
found = model(times.reshape(-1, 1)).detach().numpy().ravel()
for time, ours, theirs in zip(times[::100], found[::100], exact[::100]):
    print(f"u({time:.0f}) = {ours:7.4f}, exactly {theirs:7.4f}")
print(f"largest error: {abs(found - exact).max():.5f}")

Path("plots").mkdir(exist_ok=True)
history.plot().savefig("plots/oscillator.png")
print("Saved oscillator.png in plots/")
