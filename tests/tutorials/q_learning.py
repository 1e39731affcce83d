"""Learn to walk right along a corridor, with a slowly following target network."""

import copy

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

rng = np.random.default_rng(12)
policy = nn.Sequential(nn.Linear(5, 12), nn.ReLU(), nn.Linear(12, 2))
for p in policy.parameters():
    p.data.copy_(torch.Tensor(rng.normal(0, 0.3, p.shape)))
target = copy.deepcopy(policy).eval()
optimizer = torch.optim.AdamW(policy.parameters(), lr=0.01, amsgrad=True)

moves = [(place, action, max(place + 2 * action - 1, 0)) for place in range(4) for action in (0, 1)]
cells = torch.eye(5)
states = torch.cat([cells[place].unsqueeze(0) for place, _, _ in moves])
actions = torch.tensor([[action] for _, action, _ in moves], dtype=torch.long)
unfinished = torch.tensor(tuple(after != 4 for _, _, after in moves), dtype=torch.bool)
next_states = torch.stack([cells[after] for _, _, after in moves if after != 4])
rewards = (~unfinished).float()

losses = []
for _ in range(50):
    next_values = torch.zeros(len(moves))
    with torch.no_grad():
        next_values[unfinished] = target(next_states).max(1)[0]
    expected = (next_values * 0.8 + rewards).unsqueeze(1)
    loss = F.smooth_l1_loss(policy(states).gather(1, actions), expected)
    optimizer.zero_grad()
    loss.backward()
    for param in policy.parameters():
        param.grad.data.clamp_(-1, 1)
    optimizer.step()
    losses.append(loss.item())

    blended, latest = target.state_dict(), policy.state_dict()
    for key in latest:
        blended[key] = latest[key] * 0.1 + blended[key] * 0.9
    target.load_state_dict(blended)

results = {"losses": losses, "values": target(cells), "choices": policy(cells[:4]).argmax(dim=-1)}
