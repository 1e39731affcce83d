"""An actor and a critic share one body, and learn which of three levers pays in each state."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions.categorical import Categorical

rng = np.random.default_rng(0)


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(3, 16)
        self.actor = nn.Linear(16, 3)
        self.critic = nn.Linear(16, 1)

    def forward(self, state):
        features = F.relu(self.body(state))
        return Categorical(F.softmax(self.actor(features), dim=-1)), self.critic(features)


agent = Agent()
for parameter in agent.parameters():
    parameter.data.copy_(torch.from_numpy(rng.normal(0, 0.3, tuple(parameter.shape))))
optimizer = torch.optim.SGD(agent.parameters(), lr=0.02)
losses = []
for _ in range(15):
    terms, regret = [], 0.0
    for best in [0, 1, 2] * 3:
        policy, value = agent(torch.eye(3)[best])
        chances = policy.probs.detach().numpy()
        action = torch.tensor(np.searchsorted(chances.cumsum()[:-1], rng.random()))
        reward = float(action.item() == best)
        terms.append(-policy.log_prob(action) * (reward - value.item()) - 0.01 * policy.entropy())
        terms.append(F.smooth_l1_loss(value, torch.tensor([reward])))
        regret += 1 - float(chances[best])
    optimizer.zero_grad()
    torch.stack(terms).sum().backward()
    optimizer.step()
    losses.append(regret)

results = {"losses": losses, "policy": agent(torch.eye(3))[0].probs}
