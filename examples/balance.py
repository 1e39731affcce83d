"""Learn to balance a stick by trial and error, with a policy gradient (REINFORCE)."""

import math

import numpy as np

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.distributions import Categorical

LONGEST = 50
rng = np.random.default_rng(0)


def play(policy):
    """Push the stick left or right until it falls. Returns each push's log-probability."""
    angle, speed = rng.uniform(-0.1, 0.1, 2)
    log_probs = []
    while abs(angle) < 0.4 and len(log_probs) < LONGEST:
        choices = Categorical(logits=policy(tg.tensor([angle, speed])))
        push = choices.sample()
        log_probs.append(choices.log_prob(push))
        speed += 0.05 * (10 * math.sin(angle) + (5 if push.item() else -5))
        angle += 0.05 * speed
    return tg.stack(log_probs)


tg.manual_seed(0)
policy = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2))
optimizer = tg.optim.Adam(policy.parameters(), lr=0.03)
for update in range(31):
    episodes = [play(policy) for _ in range(8)]
    rewards = tg.tensor([float(len(episode)) for episode in episodes])
    # The environment has no gradient. So make the pushes of the longer episodes more likely, and
    # those of the shorter ones less: ∇E[reward] = E[(reward − baseline) · ∇ log p(episode)].
    advantages = (rewards - rewards.mean()) / (rewards.std() + 1)
    log_probs = tg.stack([episode.sum() for episode in episodes])
    optimizer.zero_grad()
    (-(advantages * log_probs).mean()).backward()
    optimizer.step()
    if update % 10 == 0:
        print(f"update {update}: the stick stays up for {rewards.mean():.1f} of {LONGEST} steps")
