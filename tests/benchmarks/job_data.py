"""The sizes, starting weights and data of the whole jobs, the same for every library."""

import functools
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Size(NamedTuple):
    """Factors on a job's number of steps and on the width of its hidden layers."""

    length: float = 1
    breadth: float = 1

    def steps(self, count):
        return max(1, round(count * self.length))

    def units(self, count):
        return max(1, round(count * self.breadth))


def weights(*sizes, seed=0):
    """[weight, bias, weight, ...] in float32, each weight of shape (out, in)."""
    rng = np.random.default_rng(seed)
    return [
        (rng.uniform(-1, 1, shape) / n**0.5).astype("float32")
        for n, m in pairwise(sizes)
        for shape in ((m, n), (m,))
    ]


def normal(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape, "float32")


def table(rows, columns=20, classes=3):
    """Noisy labels, so that the loss stays well above rounding."""
    x = normal(rows, columns)
    scores = x @ normal(columns, classes, seed=2) + 3 * normal(rows, classes, seed=3)
    return x, scores.argmax(1)


def perceptron_data():
    """X, y, w and b."""
    rng = np.random.RandomState(42)
    x = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0], [1, 1, 0], [1, 1, 1]])
    return x, np.array([[1.0], [0], [0], [1], [1]]), rng.rand(3, 1), rng.rand(1)


@functools.cache
def digits_data():
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    return (x / 16).astype("float32"), y.astype("int64")


def heat_data():
    """Points (x, t) inside the domain, points on its edge, and the solution at the latter."""
    rng = np.random.default_rng(1)
    inside, edge = (rng.random((rows, 2), "float32") for rows in (128, 48))
    edge[:16, 0], edge[16:32, 0], edge[32:, 1] = 0, 1, 0
    return inside, edge, np.sin(np.float32(np.pi) * edge[:, :1]) * (edge[:, 1:] == 0)
