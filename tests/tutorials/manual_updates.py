"""Fit a cubic to a cosine with no optimizer, updating in three common ways."""

import math

import numpy as np
import torch

dtype = torch.float
device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
torch.set_default_device(device)
rng = np.random.default_rng(0)

x = torch.linspace(-math.pi / 2, math.pi / 2, steps=200, dtype=dtype, device=device)
y = torch.cos(x)
a, b, c = (torch.tensor(rng.normal(), dtype=dtype, requires_grad=True) for _ in range(3))
d = torch.zeros((), device=device).requires_grad_()

rate, losses = 2e-4, []
for t in range(150):
    loss = (a + b * x + c * x**2 + d * x.pow(3) - y).pow(2).sum()
    loss.backward()
    losses.append(loss.item())
    if t % 50 == 49:
        print(t, loss, f"{loss:.3f}", a.grad)

    with torch.no_grad():
        a -= rate * a.grad
        b.sub_(b.grad, alpha=rate)
        a.grad = None
        b.grad.zero_()
    c.data -= rate * c.grad.data
    d.data = d.data - rate * d.grad
    for weight in (c, d):
        weight.grad.data.zero_()

print(f"y = {a.item():.2f} + {b.item():.2f} x + {c.item():.2f} x^2 + {d.item():.2f} x^3")
results = {"losses": losses, "weights": torch.stack([a, b, c, d])}
