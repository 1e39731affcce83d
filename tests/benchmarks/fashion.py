"""A whole Fashion-MNIST training: python -m tests.benchmarks.fashion [folder of gzipped IDX files]

A 784-256-128-100-10 MLP, with Adam at 0.001 and shuffled batches of 128.
"""

import gzip
import importlib
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

from .processes import in_own_process

EPOCHS, HIDDEN = 15, (256, 128, 100)


def read(folder, split):
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes()), "u1")
        for name in ("images-idx3", "labels-idx1")
    )
    return images[16:].reshape(-1, 784) / np.float32(255), labels[8:].astype(int)


def with_autograd(library, train, compiled=False):
    lib = importlib.import_module(library)
    lib.manual_seed(0)
    nn, data = lib.nn, lib.utils.data
    sizes = pairwise((784, *HIDDEN, 10))
    model = nn.Sequential(*[x for n, m in sizes for x in (nn.Linear(n, m), nn.ReLU())][:-1])
    opt = lib.optim.Adam(model.parameters(), fused=True)
    loader = data.DataLoader(data.TensorDataset(*map(lib.from_numpy, train)), 128, shuffle=True)

    def step(x, y):
        opt.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        opt.step()

    run = lib.compile(step) if compiled else step
    return (
        lambda: [run(x, y) for x, y in loader],
        lambda x: model(lib.from_numpy(x)).argmax(1).numpy(),
    )


def with_scikit_learn(train):
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier(HIDDEN, alpha=0, batch_size=128, random_state=0)
    return lambda: model.partial_fit(*train, classes=range(10)), model.predict


CONTESTANTS = {
    "tinygrad_slp": lambda train: with_autograd("tinygrad_slp", train),
    "tinygrad_slp, compiled": lambda train: with_autograd("tinygrad_slp", train, compiled=True),
    "PyTorch": lambda train: with_autograd("torch", train),
    "scikit-learn": with_scikit_learn,
}


def measure(name, folder):
    epoch, predict = CONTESTANTS[name](read(folder, "train"))
    seconds = []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        epoch()
        seconds.append(time.perf_counter() - start)
    images, labels = read(folder, "t10k")
    return seconds, np.mean(predict(images) == labels)


def main():
    folder = Path(sys.argv[1] if sys.argv[1:] else "/usr/share/datasets/fashion-mnist")
    print(f"| | {EPOCHS} epochs, s | epochs 2-4, s each | last 3, s each | test accuracy |")
    print("|---" * 5 + "|")
    for name in CONTESTANTS:
        seconds, accuracy = in_own_process(measure, name, folder)
        early, late = np.median(seconds[1:4]), np.median(seconds[-3:])
        print(f"| {name} | {sum(seconds):.1f} | {early:.2f} | {late:.2f} | {accuracy:.1%} |")


if __name__ == "__main__":
    main()
