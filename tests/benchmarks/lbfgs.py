"""A physics-informed net trained by LBFGS, beside PyTorch: python -m tests.benchmarks.lbfgs

The net solves the heat equation u_t = u_xx / 10, with u(x, 0) = sin(pi x) and cold ends. Each run
has a fresh process, starts from the same weights, and is timed from after the import until its loss
is under the goal, compiling included. Rounding soon sends the runs along different paths, so the
figure is the sum over several starting weights.
"""

import argparse
import importlib
import time
from itertools import pairwise

import numpy as np

from .processes import in_own_process, print_header, print_row

BACKENDS = {"compiled": "auto", "pinned to numpy": "numpy"}
CONTESTANTS = [*BACKENDS, "plain", "torch"]
MOST_STEPS = 500


def train(contestant, seed, options):
    """The seconds and the closure's calls that it takes to reach the goal."""
    lib = importlib.import_module("torch" if contestant == "torch" else "tinygrad_slp")
    if contestant == "torch":
        lib.set_num_threads(1)
        lib.optim.SGD([lib.zeros(1)])  # Its first optimizer imports more.
    nn, rng, began = lib.nn, np.random.default_rng(seed), time.perf_counter()

    def tensor(array):
        return lib.tensor(array.astype(options.dtype))

    layers = []
    for n, m in pairwise([2, *[options.width] * options.depth, 1]):
        layer = nn.Linear(n, m, dtype=getattr(lib, options.dtype))
        weight = rng.normal(0, (2 / (n + m)) ** 0.5, (m, n))
        layer.load_state_dict({"weight": tensor(weight), "bias": tensor(np.zeros(m))})
        layers += [layer, nn.Tanh()]
    model = nn.Sequential(*layers[:-1])
    x, t = (tensor(rng.random((options.points, 1))).requires_grad_() for _ in range(2))
    line, zeros = np.linspace(0, 1, 32), np.zeros(32)
    edges = tensor(np.concatenate([[line, zeros], [zeros, line], [zeros + 1, line]], 1).T)
    edge_values = tensor(np.concatenate([np.sin(np.pi * line), zeros, zeros])[:, None])
    optimizer = lib.optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        x.grad = t.grad = None
        u = model(lib.cat([x, t], 1))
        u_x, u_t = lib.autograd.grad(u.sum(), [x, t], create_graph=True)
        (u_xx,) = lib.autograd.grad(u_x.sum(), x, create_graph=True)
        loss = (u_t - u_xx / 10).square().mean() + (model(edges) - edge_values).square().mean()
        loss.backward()
        return loss.detach()

    if contestant in BACKENDS:
        closure = lib.compile(closure, backend=BACKENDS[contestant])
    for _ in range(MOST_STEPS):
        if optimizer.step(closure).item() < options.goal:
            calls = optimizer.state_dict()["state"][0]["func_evals"]
            return time.perf_counter() - began, calls
    raise RuntimeError(f"{contestant} did not reach a loss of {options.goal}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=20)
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--points", type=int, default=256)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--goal", type=float, default=1e-5)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    totals = {contestant: np.zeros(2) for contestant in CONTESTANTS}
    for seed in range(options.seeds):
        for contestant in CONTESTANTS:
            totals[contestant] += in_own_process(train, contestant, seed, options)
    print_header("", "seconds", "closure calls", "share of PyTorch's time")
    for contestant, (seconds, calls) in totals.items():
        share = seconds / totals["torch"][0]
        print_row(contestant, f"{seconds:.2f}", f"{calls:.0f}", f"{share:.2f}")


if __name__ == "__main__":
    main()
