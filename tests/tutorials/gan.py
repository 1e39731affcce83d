"""A generator learns a shifted bell curve from a discriminator."""

import numpy as np
import torch
from torch import nn

torch.manual_seed(8)
torch.cuda.manual_seed_all(8)
torch.backends.cudnn.deterministic = True
torch.backends.cudnn.benchmark = False
rng = np.random.default_rng(8)


def draw(*shape, mean=0.0, std=1.0):
    return torch.FloatTensor(rng.normal(mean, std, shape))


def weights_init(m):
    if m.__class__.__name__.find("Linear") != -1:
        m.weight.data = draw(*m.weight.shape, std=0.4)
        nn.init.constant_(m.bias.data, 0)


G = nn.Sequential(nn.Linear(2, 8), nn.ELU(), nn.Linear(8, 1)).apply(weights_init)
D = nn.Sequential(nn.Linear(1, 8), nn.LeakyReLU(0.2), nn.Linear(8, 1), nn.Sigmoid())
D.apply(weights_init)
criterion = nn.BCELoss()
opt_d = torch.optim.Adam(D.parameters(), lr=0.01, betas=(0.5, 0.999))
opt_g = torch.optim.RMSprop(G.parameters(), lr=0.005)

losses = []
for _ in range(40):
    D.zero_grad()
    label = torch.full((32,), 1.0, dtype=torch.float)
    real_loss = criterion(D(draw(32, 1, mean=3, std=0.5)).view(-1), label)
    real_loss.backward()
    fake = G(draw(32, 2))
    label.fill_(0)
    fake_loss = criterion(D(fake.detach()).squeeze(), label)
    fake_loss.backward()
    opt_d.step()

    G.zero_grad()
    label.fill_(1)
    criterion(D(fake).view(-1), label).backward()
    opt_g.step()
    losses.append(abs(fake.mean().item() - 3))

results = {"losses": losses, "judged": real_loss + fake_loss, "samples": G(draw(5, 2))}
