"""Stop halfway, save everything, and carry on in new objects."""

import numpy as np
import torch
import torch.nn as nn
from torch.optim import SGD
from torch.optim.lr_scheduler import StepLR

rng = np.random.default_rng(10)
x = torch.tensor(rng.normal(size=(40, 3)), dtype=torch.float32)
y = torch.where(x[:, :1] > 0, x[:, 1:2], -x[:, 2:])


def build():
    model = nn.Sequential()
    model.add_module("hidden", nn.Linear(3, 6))
    model.add_module("tanh", nn.Tanh())
    model.add_module("out", nn.Linear(6, 1))
    for _, param in model.named_parameters():
        param.data[...] = torch.from_numpy(rng.normal(0, 0.5, param.shape))
    optimizer = SGD(model.parameters(), lr=0.1, momentum=0.9, nesterov=True, weight_decay=1e-3)
    return model, optimizer, StepLR(optimizer, step_size=7, gamma=0.5)


def train(epochs):
    for _ in epochs:
        optimizer.zero_grad()
        loss = nn.SmoothL1Loss()(model(x), y)
        loss.backward()
        optimizer.step()
        scheduler.step()
        losses.append(loss.item())
    return loss


losses = []
model, optimizer, scheduler = build()
loss = train(range(10))
state = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
torch.save({"epoch": 10, "loss": loss} | {k: v.state_dict() for k, v in state.items()}, "run.pth")

model, optimizer, scheduler = build()
checkpoint = torch.load("run.pth", map_location=torch.device("cpu"), weights_only=True)
print(model.load_state_dict(checkpoint["model"]))
optimizer.load_state_dict(checkpoint["optimizer"])
scheduler.load_state_dict(checkpoint["scheduler"])
train(range(checkpoint["epoch"], 20))
for name in model.state_dict():
    print(name, "\t", model.state_dict()[name].size())

results = {"losses": losses, "saved": checkpoint["loss"], "lr": optimizer.param_groups[0]["lr"]}
results |= model.state_dict()
