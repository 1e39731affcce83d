"""No straight line separates XOR, so one layer fails on it. A hidden layer succeeds."""

from pathlib import Path

import tinygrad_slp as tg
from tinygrad_slp import nn

X = tg.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
y = tg.tensor([[0.0], [1.0], [1.0], [0.0]])

tg.manual_seed(0)
models = {
    "one layer": nn.Sequential(nn.Linear(2, 1), nn.Sigmoid()),
    "hidden layer": nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1), nn.Sigmoid()),
}

Path("plots").mkdir(exist_ok=True)
for name, model in models.items():
    optimizer = tg.SGD(model.parameters(), lr=0.5)
    for _ in range(400):
        optimizer.zero_grad()
        loss = (model(X) - y).square().mean()
        loss.backward()
        optimizer.step()

    right = (model(X).round() == y).sum().item()
    result = f"{name}: loss {loss.item():.4f}, {right} of 4 right"
    print(result)
    figure = tg.viz.decision_boundary(model, X, y)
    figure.suptitle(result)
    figure.savefig(f"plots/xor_{name.replace(' ', '_')}.png")
print("Saved both decision boundaries in plots/")
