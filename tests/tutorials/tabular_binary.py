"""A yes-or-no classifier on a data frame, which keeps its best weights."""

import copy
from collections import OrderedDict

import numpy as np
import pandas as pd
import torch
import torch.optim as optim
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.utils.data import TensorDataset
from torch.utils.data.dataloader import DataLoader

rng = np.random.default_rng(3)
frame = pd.DataFrame(rng.normal(3, 2, (160, 4)), columns=list("abcd"))
frame["label"] = (frame.a + frame.b * 0.5 + rng.normal(size=160) > 5).astype(int)
X = torch.tensor(frame.drop(columns="label").values, dtype=torch.float32)
y = torch.tensor(frame["label"].values, dtype=torch.float32).reshape(-1, 1)
X = (X - X.mean(dim=0, keepdim=True)) / X.std(dim=0)

layers = OrderedDict(
    hidden=nn.Linear(4, 8, bias=False),
    norm=nn.BatchNorm1d(8),
    act=nn.LeakyReLU(0.1, inplace=True),
    out=nn.Linear(8, 1),
)
model = nn.Sequential(layers)


def init_weights(m):
    if isinstance(m, nn.Linear):
        with torch.no_grad():
            m.weight.copy_(torch.as_tensor(rng.normal(0, 0.5, m.weight.size())))
        if m.bias is not None:
            m.bias.data.fill_(0.01)


model.apply(init_weights)
loss_fn = nn.BCEWithLogitsLoss(pos_weight=(y == 0).sum() / y.sum())
optimizer = optim.AdamW(model.parameters(), lr=0.02, weight_decay=0.05)
loader = DataLoader(TensorDataset(X[:120], y[:120]), batch_size=25, drop_last=True)

best_loss, best_weights, losses = np.inf, None, []
for _ in range(10):
    model.train()
    for xb, yb in loader:
        optimizer.zero_grad(set_to_none=True)
        loss_fn(model(xb), yb).backward()
        nn.utils.clip_grad_norm_(model.parameters(), max_norm=0.5)
        optimizer.step()
    model.eval()
    with torch.no_grad():
        loss = loss_fn(model(X[120:]), y[120:])
    losses.append(float(loss))
    if loss < best_loss:
        best_loss, best_weights = loss, copy.deepcopy(model.state_dict())

model.load_state_dict(best_weights)
probabilities = torch.sigmoid(model(X[120:])).detach()
results = {
    "losses": losses,
    "accuracy": (probabilities.round() == y[120:]).float().mean(),
    "auc": roc_auc_score(y[120:], probabilities),
    **model.state_dict(),
}
