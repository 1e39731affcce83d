"""A small student learns a teacher's softened outputs, and its hidden layer through hooks."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

rng = np.random.default_rng(0)
inputs = torch.tensor(rng.normal(size=(80, 5)), dtype=torch.float32)
teacher = nn.Sequential(nn.Linear(5, 12), nn.Tanh(), nn.Linear(12, 3)).requires_grad_(False)
student = nn.Sequential(nn.Linear(5, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3))
for parameter in [*teacher.parameters(), *student.parameters()]:
    parameter.data.copy_(torch.from_numpy(rng.normal(0, 0.7, tuple(parameter.shape))))

hidden = {}


def keep(name):
    def hook(module, args, output):
        hidden[name] = output

    return hook


handles = [teacher[1].register_forward_hook(keep("teacher"))]
handles.append(student[2].register_forward_hook(keep("student")))
criterion, heat = nn.KLDivLoss(reduction="batchmean"), 2.0
optimizer = torch.optim.SGD(student.parameters(), lr=0.1)
losses = []
for _ in range(30):
    soft_targets = F.softmax(teacher(inputs) / heat, dim=1)
    loss = criterion(F.log_softmax(student(inputs) / heat, dim=1), soft_targets) * heat**2
    likeness = F.cosine_similarity(F.pad(hidden["student"], (0, 4)), hidden["teacher"])
    loss = loss + (1 - likeness).mean()
    student.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
for handle in handles:
    handle.remove()

counts, edges = torch.histogram(hidden["teacher"], bins=6, density=True)
gram = torch.einsum("bi,bj->ij", hidden["student"], hidden["teacher"]) / len(inputs)
results = {"losses": losses, "counts": counts, "edges": edges, "gram": gram}
