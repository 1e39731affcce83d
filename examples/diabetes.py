"""Train a single-layer perceptron on a toy table (not medical data), and plot how it learns."""

from pathlib import Path

import numpy as np

import tinygrad_slp as tg
from tinygrad_slp import SGD, Linear, Tensor

FEATURES = ["smoking", "obesity", "exercise"]
X = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0], [1, 1, 0], [1, 1, 1]])
y = np.array([[1], [0], [0], [1], [1]])

np.random.seed(42)
w, b = np.random.rand(3, 1), np.random.rand(1)
model = Linear(3, 1, dtype=tg.float64)
model.load_state_dict({"weight": Tensor(w.T), "bias": Tensor(b)})


def cost():
    return (model(X).sigmoid() - y).square().mean()


def show(label, values):
    print(f"{label:<24}" + "".join(f"{value:16.10f}" for value in np.ravel(values.tolist())))


# The chain rule by hand: δ = ∂J/∂a ⊙ ∂a/∂z, ∂J/∂w = Xᵀ·δ and ∂J/∂b = Σ δ.
a = 1 / (1 + np.exp(-(X @ w + b)))
delta = 2 / len(X) * (a - y) * a * (1 - a)
loss = cost()
loss.backward()
show("first cost", loss)
show("first dJ/dw, autograd", model.weight.grad)
show("first dJ/dw, by hand", X.T @ delta)
show("first dJ/db, autograd", model.bias.grad)
show("first dJ/db, by hand", delta.sum())

optimizer = SGD(model.parameters(), lr=0.05)
history = tg.viz.History(model, labels={"weight": FEATURES}, unit="epoch")
for _ in range(20_000):
    optimizer.zero_grad()
    loss = cost()
    loss.backward()
    history.record(loss)
    optimizer.step()

show("last cost", loss)
show("final weights", model.weight)
show("final bias", model.bias)
for person in [1, 0, 1], [0, 1, 1]:
    chance = model([person]).sigmoid().item()
    print(f"prediction for {person}: {chance:.10f}, so class {round(chance)}")

Path("plots").mkdir(exist_ok=True)
history.plot("loss").savefig("plots/cost.png")
history.plot("weight").savefig("plots/weights.png")
history.plot("bias").savefig("plots/bias.png")
history.plot().savefig("plots/diabetes.png")
print("Saved cost.png, weights.png, bias.png and all three as diabetes.png in plots/")
