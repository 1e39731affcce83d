"""Solve u'' + u = 0 by differentiating a network twice."""

import numpy as np
import torch
import torch.autograd as autograd
import torch.nn as nn

rng = np.random.default_rng(11)
net = nn.Sequential(*[nn.Linear(1, 10), nn.Tanh(), nn.Linear(10, 1)]).double()
for p in net.parameters():
    p.data = torch.from_numpy(rng.normal(0, 0.5, p.shape))

t = torch.linspace(0, 2, 20, dtype=torch.float64).view(-1, 1).requires_grad_(True)
optimizer = torch.optim.Adam(net.parameters(), lr=0.02)
scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.99)


def derivative(u):
    return autograd.grad(outputs=u, inputs=t, grad_outputs=torch.ones_like(u), create_graph=True)[0]


def closure():
    optimizer.zero_grad()
    u = net(t)
    du = derivative(u)
    loss = torch.mean((derivative(du) + u) ** 2) + (u[0] - 1) ** 2 + du[0].square()
    loss.backward()
    return loss


losses = []
for _ in range(40):
    losses.append(optimizer.step(closure).item())
    scheduler.step()

point = torch.tensor([0.5], dtype=torch.double)
results = {
    "losses": losses,
    "jacobian": autograd.functional.jacobian(net, point),
    "hessian": autograd.functional.hessian(lambda s: net(s).sum(), point),
}
