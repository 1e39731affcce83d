"""Two rings, with the library's own random numbers: weights, split, order and dropout."""

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.data.dataset import random_split

torch.manual_seed(13)
labels = torch.randint(low=0, high=2, size=(300,))
angle = torch.rand(300) * 2 * torch.pi
points = torch.stack((angle.cos(), angle.sin()), dim=1) * (1 + 2 * labels[:, None])
points += torch.normal(0, 0.1, points.shape)
train_set, test_set = random_split(
    TensorDataset(points, labels), [0.8, 0.2], generator=torch.Generator().manual_seed(1)
)

model = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Dropout(p=0.1), nn.Linear(32, 2))
nn.init.kaiming_normal_(model[0].weight, nonlinearity="relu")
nn.init.xavier_uniform_(model[-1].weight, gain=nn.init.calculate_gain("linear"))
optimizer = torch.optim.Adam(model.parameters(), lr=0.03)

losses = []
for _ in range(12):
    batch_losses = []
    for data, target in DataLoader(train_set, batch_size=40, shuffle=True):
        with torch.set_grad_enabled(True):
            loss = nn.functional.cross_entropy(model(data), target, label_smoothing=0.05)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        batch_losses.append(loss.detach())
    losses.append(torch.stack(batch_losses).mean().item())


@torch.no_grad()
def predict(x):
    return nn.Softmax(dim=1)(model.eval()(x)).argmax(dim=1, keepdim=True)


data, target = next(iter(DataLoader(test_set, batch_size=len(test_set))))
correct = predict(data).eq(target.view_as(predict(data))).sum().item()

xx, yy = np.meshgrid(np.linspace(-4, 4, 20), np.linspace(-4, 4, 20))
regions = predict(torch.from_numpy(np.c_[xx.ravel(), yy.ravel()]).type(torch.FloatTensor))
plt.contourf(xx, yy, regions.reshape(xx.shape))
plt.scatter(points[:, 0], points[:, 1], c=labels)
plt.close()
results = {"correct": correct, "middle": regions.view(20, 20)[10, 10], "corner": regions[0]}
