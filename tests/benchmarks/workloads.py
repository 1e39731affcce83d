"""The training steps that are timed: their sizes, starting weights and batches."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    batch: int
    sizes: tuple
    activation: str
    loss: str  # "mse" comes after a sigmoid.
    optimizer: str
    dtype: str = "float32"
    is_readme_loop: bool = False

    @property
    def lr(self):
        return 0.05 if self.optimizer == "sgd" else 1e-3

    @property
    def loss_tolerance(self):
        return 2e-3 if self.dtype == "float32" else 1e-9

    def weights(self):
        """[weight, bias, weight, ...], the same for every library."""
        rng = np.random.default_rng(0)
        return [
            rng.uniform(-1, 1, shape).astype(self.dtype) / n**0.5
            for n, m in pairwise(self.sizes)
            for shape in ((m, n), (m,))
        ]

    def batches(self):
        """Several, with labels that cannot be learnt quickly, so the gradients stay alive."""
        rng = np.random.default_rng(1)
        for _ in range(4 if self.batch > 512 else 16):
            x = rng.standard_normal((self.batch, self.sizes[0])).astype(self.dtype)
            if self.loss == "mse":
                yield x, rng.integers(0, 2, (self.batch, self.sizes[-1])).astype(self.dtype)
            else:
                yield x, rng.integers(0, self.sizes[-1], self.batch)


WORKLOADS = {
    "readme": Workload(5, (3, 1), "tanh", "mse", "sgd", "float64", is_readme_loop=True),
    "perceptron": Workload(5, (3, 1), "tanh", "mse", "sgd", "float64"),
    "moons": Workload(100, (2, 16, 16, 1), "tanh", "mse", "sgd"),
    "digits": Workload(32, (64, 64, 10), "relu", "cross_entropy", "adam"),
    "mnist": Workload(128, (784, 256, 128, 10), "relu", "cross_entropy", "adam"),
    "wide": Workload(1024, (1024, 1024, 1024, 10), "relu", "cross_entropy", "sgd"),
    # Other small shapes, as a check that the tuning is not particular to those above.
    "iris": Workload(16, (4, 12, 3), "relu", "cross_entropy", "adam"),
    "deep": Workload(24, (10, 20, 20, 20, 20, 20, 1), "tanh", "mse", "adam"),
    "tabular": Workload(64, (30, 48, 24, 5), "relu", "cross_entropy", "sgd", "float64"),
}


def parse(name):
    """A name from the table, or "batch,3-8-1,tanh,mse,sgd,float32"."""
    if name in WORKLOADS:
        return WORKLOADS[name]
    batch, sizes, *rest = name.split(",")
    return Workload(int(batch), tuple(map(int, sizes.split("-"))), *rest)
