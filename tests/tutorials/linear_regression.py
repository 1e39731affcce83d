"""A line through noisy points, plotted straight from tensors."""

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

rng = np.random.default_rng(1)
X = torch.arange(0, 1, 0.02).unsqueeze(dim=1)
y = 0.6 * X - 0.2 + torch.from_numpy(rng.normal(0, 0.02, (50, 1)).astype(np.float32))
split = int(0.8 * len(X))
X_train, y_train, X_test, y_test = X[:split], y[:split], X[split:], y[split:]


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.slope = nn.Parameter(torch.ones(1, dtype=torch.float), requires_grad=True)
        self.offset = nn.Parameter(torch.Tensor([0.5]))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.slope * x + self.offset


model = Line()
print(list(model.parameters()), model.state_dict())
loss_fn = nn.L1Loss()
optimizer = torch.optim.SGD(params=model.parameters(), lr=0.01)

losses, test_losses = [], []
for _ in range(70):
    model.train()
    loss = loss_fn(model(X_train), y_train)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.detach().numpy())

    model.eval()
    with torch.inference_mode():
        predictions = model(X_test)
        test_losses.append(loss_fn(predictions, y_test.type(torch.float)))

figure, (left, right) = plt.subplots(1, 2)
left.scatter(X_train, y_train, s=4)
left.plot(X_test, predictions, "r")
right.plot(losses)
right.plot(test_losses)
plt.close(figure)
results = {"losses": losses, "drawn": right.lines[1].get_ydata(), "predictions": predictions}
