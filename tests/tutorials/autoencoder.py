"""A variational autoencoder on striped pictures, with a residual decoder."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn, optim
from torch.nn import functional as F

rng = np.random.default_rng(9)
images = torch.from_numpy(rng.integers(0, 2, (48, 1, 4), dtype=np.uint8) * 255)
images = images.repeat(1, 4, 1).float().div(255)

encoder = nn.Sequential(nn.Flatten(), nn.Linear(16, 12), nn.ReLU(True), nn.Linear(12, 6))
widen, mix, paint = nn.Linear(3, 12), nn.Linear(12, 12), nn.Linear(12, 16)
decoder = nn.ModuleList([widen, mix, paint])
for p in itertools.chain(encoder.parameters(), decoder.parameters()):
    p.detach().copy_(torch.tensor(rng.normal(0, 0.2, tuple(p.size()))))


def decode(z):
    h = F.softplus(widen(z))
    out = mix(h)
    out += h
    return torch.sigmoid(paint(out.tanh()))


optimizer = optim.Adam(itertools.chain(encoder.parameters(), decoder.parameters()), lr=2e-2)
scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=25, eta_min=1e-3)
beta, losses = 0.1, []
for _ in range(25):
    total = 0
    for batch in torch.utils.data.DataLoader(images, batch_size=16):
        mu, logvar = encoder(batch).chunk(2, dim=-1)
        noise = torch.tensor(rng.normal(size=mu.shape)).type_as(mu)
        rebuilt = decode(noise.mul(logvar.mul(0.5).exp()).add_(mu))
        loss = F.binary_cross_entropy(rebuilt, batch.view(-1, 16), reduction="sum")
        loss += -0.5 * beta * torch.sum(1 + logvar - mu.pow(2) - logvar.exp())
        loss /= len(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.detach()
    scheduler.step()
    losses.append(total)

pair = torch.cat([batch[:1], rebuilt.view(-1, 4, 4)[:1]], dim=2).cpu().data
shown = plt.imshow(pair.permute(1, 2, 0).squeeze(), cmap="gray")
plt.close()
results = {"losses": losses, "shown": shown.get_array(), "rate": scheduler.get_last_lr()}
