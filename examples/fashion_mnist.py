"""Train a 784-256-128-100-10 MLP on Fashion-MNIST, and score it once, after the last epoch."""

import argparse
import gzip
import math
import zlib
from pathlib import Path

import numpy as np
from tqdm import tqdm

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.utils.data import DataLoader, TensorDataset

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")


def read_idx(folder, name, dims):
    """An IDX file holds two zeros, a type (8 is bytes), the number of dims, sizes, then data."""
    path = next((x for x in (folder / name, folder / f"{name}.gz") if x.is_file()), None)
    if path is None:
        raise SystemExit(
            f"There is no {name} or {name}.gz in {folder}. Pass the folder of the four IDX files, "
            "or install them with `apt install dataset-fashion-mnist`."
        )
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise SystemExit(f"{path} cannot be read ({error}). Download it again.") from None
    start = 4 + 4 * dims
    shape = [int.from_bytes(data[at : at + 4]) for at in range(4, start, 4)]
    if data[:4] != bytes([0, 0, 8, dims]) or len(data) != start + math.prod(shape):
        raise SystemExit(f"{path} is cut short, or no {dims}-d IDX file. Download it again.")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


def read_split(folder, split):
    images = read_idx(folder, f"{split}-images-idx3-ubyte", 3)
    labels = read_idx(folder, f"{split}-labels-idx1-ubyte", 1)
    if not len(labels) or images.shape != (len(labels), 28, 28) or labels.max() > 9:
        raise SystemExit(
            f"The {split} files hold images of shape {images.shape} and {len(labels)} labels. "
            "Pass Fashion-MNIST's: 28 by 28 images, each with a label from 0 to 9."
        )
    return tg.from_numpy(images.reshape(-1, 784) / np.float32(255)), tg.tensor(labels).long()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "folder", nargs="?", type=Path, default=DEBIAN_FOLDER, help="IDX files, gzipped or not"
)
parser.add_argument("--epochs", type=int, default=15)
args = parser.parse_args()
if args.epochs < 1:
    parser.error("--epochs must be 1 or more")
train, (test_images, test_labels) = (read_split(args.folder, name) for name in ("train", "t10k"))

tg.manual_seed(0)
model = nn.Sequential(
    nn.Linear(784, 256),
    nn.ReLU(),
    nn.Linear(256, 128),
    nn.ReLU(),
    nn.Linear(128, 100),
    nn.ReLU(),
    nn.Linear(100, 10),
)
optimizer = tg.optim.Adam(model.parameters(), lr=0.002)
schedule = tg.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
batches = DataLoader(TensorDataset(*train), batch_size=128, shuffle=True)
history = tg.viz.History()
for epoch in range(1, args.epochs + 1):
    for images, labels in tqdm(batches, desc=f"epoch {epoch}/{args.epochs}"):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        history.record(loss)
    schedule.step()

with tg.no_grad():
    accuracy = (model(test_images).argmax(dim=1) == test_labels).float().mean().item()
print(f"test accuracy: {accuracy:.4f}")

Path("plots").mkdir(exist_ok=True)
history.plot().savefig("plots/fashion_mnist.png")
tg.viz.gradient_flow(model).savefig("plots/fashion_mnist_gradients.png")
print("Saved fashion_mnist.png and fashion_mnist_gradients.png in plots/")
