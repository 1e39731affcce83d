"""A variational autoencoder on a table, with its terms written through `distributions`."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Bernoulli, Normal, kl_divergence

rng = np.random.default_rng(0)
patterns = rng.integers(0, 2, (3, 12))
data = torch.tensor(patterns[rng.integers(0, 3, 60)], dtype=torch.float32)


class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(12, 16), nn.GELU(), nn.LazyLinear(4))
        self.decoder = nn.Sequential(nn.Linear(2, 16), nn.GELU("tanh"), nn.Linear(16, 12))

    def forward(self, x):
        mean, spread = self.encoder(x).chunk(2, dim=-1)
        posterior = Normal(mean, F.softplus(spread) + 1e-3)
        noise = torch.from_numpy(rng.normal(size=tuple(mean.shape))).float()
        return posterior, Bernoulli(logits=self.decoder(mean + posterior.stddev * noise))


model = VAE()
model(data)
for parameter in model.parameters():
    parameter.data.copy_(torch.from_numpy(rng.normal(0, 0.3, tuple(parameter.shape))))
optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.5)
losses = []
for step in range(40):
    posterior, likelihood = model(data)
    divergence = kl_divergence(posterior, Normal(0, 1)).sum(-1)
    loss = (min(1, step / 20) * divergence - likelihood.log_prob(data).sum(-1)).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())

results = {"losses": losses, "chances": likelihood.probs, "entropy": posterior.entropy()}
