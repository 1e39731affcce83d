"""Separate two interleaved half-moons with a small MLP, and draw what it learned."""

from pathlib import Path

from sklearn.datasets import make_moons

import tinygrad_slp as tg
from tinygrad_slp import nn

X, y = make_moons(300, noise=0.15, random_state=0)
X_test, y_test = make_moons(1000, noise=0.15, random_state=1)

tg.manual_seed(0)
model = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1))
loss_of = nn.BCEWithLogitsLoss()
optimizer = tg.optim.Adam(model.parameters(), lr=0.01, weight_decay=1e-3)
for _ in range(500):
    optimizer.zero_grad()
    loss_of(model(X), y.reshape(-1, 1)).backward()
    optimizer.step()

with tg.no_grad():
    predicted = model(X_test).squeeze(1) > 0
print(f"held-out accuracy: {(predicted.numpy() == y_test).mean():.3f}")

Path("plots").mkdir(exist_ok=True)
tg.viz.decision_boundary(model, X, y).savefig("plots/moons.png")
tg.viz.network(model).savefig("plots/moons_network.png")
print("Saved moons.png and moons_network.png in plots/")
