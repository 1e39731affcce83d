"""Classify scikit-learn's Wisconsin breast cancer table, and score on rows kept out of training."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.utils.data import DataLoader, TensorDataset

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
scaler = StandardScaler().fit(X_train)  # The held-out rows must not shape the scaling either.
X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)

tg.manual_seed(0)
model = nn.Sequential(nn.Linear(30, 32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, 2))
optimizer = tg.optim.AdamW(model.parameters(), lr=0.003)
batches = DataLoader(TensorDataset(X_train, y_train), batch_size=32, shuffle=True)
history = tg.viz.History()
for _ in range(30):
    for rows, labels in batches:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(rows), labels)
        loss.backward()
        optimizer.step()
        history.record(loss)

model.eval()
with tg.no_grad():
    predicted = model(X_test).argmax(dim=1)
print(f"always the commoner class: {max(y_test.mean(), 1 - y_test.mean()):.3f}")
print(f"held-out accuracy: {accuracy_score(y_test, predicted):.3f} on {len(y_test)} rows")

Path("plots").mkdir(exist_ok=True)
history.plot().savefig("plots/breast_cancer.png")
print("Saved breast_cancer.png in plots/")
