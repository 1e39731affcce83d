"""A feed-forward classifier on 8 by 8 digits, with a data set class of its own."""

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader, Dataset

device = "cuda" if torch.cuda.is_available() else "cpu"
rng = np.random.default_rng(2)


class Digits(Dataset):
    def __init__(self, rows):
        digits = load_digits()
        self.images, self.labels = digits.images[rows] / 16, digits.target[rows]

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, idx):
        return torch.FloatTensor(self.images[idx]).unsqueeze(0), int(self.labels[idx])


class Net(nn.Module):
    def __init__(self, input_size, hidden_size, num_classes):
        super().__init__()
        self.fc1 = nn.Linear(input_size, hidden_size)
        self.fc2 = nn.Linear(in_features=hidden_size, out_features=num_classes)

    def forward(self, x):
        return self.fc2(F.relu(self.fc1(x.view(x.size(0), -1))))


train_loader = DataLoader(dataset=Digits(slice(400)), batch_size=32, pin_memory=False)
test_loader = DataLoader(Digits(slice(400, 500)), batch_size=64, shuffle=False, num_workers=0)
model = Net(64, 24, 10).to(device)
for param in model.parameters():
    param.data = torch.from_numpy(rng.normal(0, 0.1, param.shape)).float()
print(model, sum(p.numel() for p in model.parameters() if p.requires_grad))

criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
losses = []
for epoch in range(4):
    running_loss = 0.0
    for images, labels in train_loader:
        images, labels = images.to(device), labels.to(device, non_blocking=True)
        loss = criterion(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        running_loss += loss.item() * images.size(0)
    losses.append(running_loss / len(train_loader.dataset))
    print(f"Epoch [{epoch + 1}/4], loss {losses[-1]:>7f}")

correct, confusion = 0, torch.zeros(10, 10, dtype=torch.int64)
with torch.no_grad():
    for images, labels in test_loader:
        _, predicted = torch.max(model(images).data, 1)
        correct += (predicted == labels).sum()
        for truth, guess in zip(labels.view(-1), predicted.view(-1)):
            confusion[truth.long(), guess.long()] += 1
accuracy = 100 * correct / len(test_loader.dataset)
print(f"Accuracy: {accuracy} %")
results = {"losses": losses, "accuracy": accuracy, "confusion": confusion}
