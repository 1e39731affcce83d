"""An n-gram model that learns from one example at a time."""

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim

text = "the loss goes down when the step goes against the slope of the loss"
words = text.split()
word_to_ix = {word: i for i, word in enumerate(sorted(set(words)))}
examples = [(words[i - 2 : i], words[i]) for i in range(2, len(words))]


class NGram(nn.Module):
    def __init__(self, vocab_size):
        super().__init__()
        self.embeddings = nn.Embedding(vocab_size, 5)
        self.layers = nn.ModuleList([nn.Linear(10, 12), nn.LayerNorm(12), nn.SiLU()])
        self.head = nn.Linear(12, vocab_size)

    def forward(self, inputs):
        out = self.embeddings(inputs).view((1, -1))
        for layer in self.layers:
            out = layer(out)
        return F.log_softmax(self.head(out), dim=1)


model = NGram(len(word_to_ix))
rng = np.random.default_rng(6)
model.load_state_dict(
    {name: torch.tensor(rng.normal(0, 0.5, v.shape)) for name, v in model.state_dict().items()}
)
loss_function = nn.NLLLoss()
groups = [{"params": model.embeddings.parameters(), "lr": 0.2}, {"params": model.head.parameters()}]
optimizer = optim.SGD(groups, lr=0.05)
for param in model.layers.parameters():
    param.requires_grad = False

losses = []
for _ in range(6):
    total_loss = torch.Tensor([0])
    for context, target in examples:
        model.zero_grad()
        log_probs = model(torch.tensor([word_to_ix[w] for w in context], dtype=torch.long))
        loss = loss_function(log_probs, torch.LongTensor([word_to_ix[target]]))
        loss.backward()
        optimizer.step()
        total_loss += loss.data
    losses.append(total_loss[0])

one_hot = torch.zeros(len(word_to_ix)).scatter_(0, torch.tensor(word_to_ix["loss"]), value=1)
results = {"losses": losses, "vector": one_hot @ model.embeddings.weight}
