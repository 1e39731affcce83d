"""`step.repeat` beside `lax.scan`, once both are compiled: python -m tests.benchmarks.repeat

Both run many steps on one batch and return every loss. They take turns, as in `steps`.
"""

import argparse
import functools
import statistics
import time

import numpy as np

from .contestants import compiled, jax_update
from .processes import print_header, print_row, started, take_turns
from .workloads import parse

SMALL = ["perceptron", "moons", "digits", "iris", "deep", "tabular"]
CHECKED_STEPS = 20


def ours(work, steps):
    step, convert = compiled(work, "llvm")
    x, y = map(convert, next(work.batches()))
    return lambda: step.repeat(steps, x, y).numpy()


def scan(work, steps):
    import jax

    update, state = jax_update(work)
    x, y = jax.device_put(next(work.batches()))

    @functools.partial(jax.jit, donate_argnums=0)
    def scanned(state, x, y):
        return jax.lax.scan(lambda state, _: update(state, x, y), state, length=steps)

    def run():
        nonlocal state
        state, losses = scanned(state, x, y)
        return np.asarray(losses)

    return run


def serve(pipe, contestant, workload):
    work = parse(workload)
    weights = sum(array.size for array in work.weights())
    steps = max(CHECKED_STEPS, min(200_000, 4 * 10**8 // (work.batch * weights + 1000)))
    run = contestant(work, steps)
    pipe.send(run()[:CHECKED_STEPS])
    while pipe.recv():
        start = time.perf_counter()
        run()
        pipe.send((time.perf_counter() - start) / steps)


def race(workload, rounds):
    """Seconds a step for `repeat` and for `lax.scan`."""
    pipes, losses = {}, []
    for contestant in (ours, scan):
        pipes[contestant] = started(serve, contestant, workload)
        losses.append(pipes[contestant].recv())
    np.testing.assert_allclose(*losses, rtol=parse(workload).loss_tolerance)
    return take_turns(pipes, rounds).values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=SMALL)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    print_header("µs a step", "repeat", "lax.scan", "lax.scan / repeat")
    ratios = []
    for workload in args.workloads:
        repeated, scanned = race(workload, args.rounds)
        ratios.append(scanned / repeated)
        print_row(workload, f"{repeated * 1e6:.3f}", f"{scanned * 1e6:.3f}", f"{ratios[-1]:.2f}")
    print_row("geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
