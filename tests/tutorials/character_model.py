"""Predict a word's next letter from embeddings, and check autograd against gradients by hand."""

import numpy as np
import torch
import torch.nn.functional as F

rng = np.random.default_rng(5)
words = ["tensor", "gradient", "neuron", "layer", "weight", "bias", "epoch", "batch"]
letters = [".", *sorted(set("".join(words)))]
contexts, targets = [], []
for word in words:
    context = [0, 0]
    for letter in word + ".":
        contexts.append(context)
        targets.append(letters.index(letter))
        context = [context[1], targets[-1]]
X, Y = torch.tensor(contexts), torch.tensor(targets)
n, vocabulary = X.shape[0], len(letters)

shapes = [(vocabulary, 4), (8, 16), (16,), (16, vocabulary)]
C, W1, b1, W2 = parameters = [torch.tensor(rng.normal(size=s)).float() * 0.4 for s in shapes]
for p in parameters:
    p.requires_grad = True

emb = C[X]
h = torch.tanh(emb.view(-1, 8) @ W1 + b1)
logits = h @ W2
counts = (logits - logits.max(1, keepdim=True).values).exp()
probs = counts / counts.sum(1, keepdims=True)
for t in (emb, h, logits):
    t.retain_grad()
(-probs[torch.arange(n), Y].log().mean()).backward()

with torch.no_grad():
    dlogits = F.softmax(logits, 1)
    dlogits[range(n), Y] -= 1
    dlogits /= n
    dh = dlogits @ W2.T
    demb = (((1.0 - h**2) * dh) @ W1.T).view(emb.shape)
    dC = torch.zeros_like(C)
    for row in range(n):
        for column in range(2):
            dC[X[row, column]] += demb[row, column]
pairs = [(dlogits, logits), (dh, h), (demb, emb), (dC, C)]
assert all(torch.allclose(by_hand, t.grad, atol=1e-6) for by_hand, t in pairs)

losses = []
for rate in 10 ** torch.linspace(0, -1, 40):
    loss = F.cross_entropy(torch.tanh(C[X].view(n, -1) @ W1 + b1) @ W2, Y)
    for p in parameters:
        p.grad = None
    loss.backward()
    for p in parameters:
        p.data += -rate * p.grad
    losses.append(loss.log10().item())

g = torch.Generator().manual_seed(7)
print(letters[torch.multinomial(probs[0], num_samples=1, generator=g).item()])
lookup = F.one_hot(X[:, 1], num_classes=vocabulary).float() @ C
results = {"losses": losses, "dC": dC, "lookup": lookup, "likeliest": probs.topk(2).indices}
