"""A whole training step beside its peers: python -m tests.benchmarks.steps [workload ...]

Every library and setting has its own process. They take turns, one round at a time, so that a
change in the machine's speed falls on all alike; the figure is the median round.
"""

import argparse
import itertools
import statistics
import time

import numpy as np

from .contestants import CONTESTANTS
from .processes import fresh_processes
from .workloads import WORKLOADS, parse

CHECKED_STEPS = 20
ROUND_SECONDS = 0.12
RATIOS = [
    ("torch", "plain"),
    ("plain", "by hand"),
    ("jax", "numba"),
    ("plain", "no numba"),
]


def serve(pipe, contestant, setting, workload):
    work = parse(workload)
    step, convert = CONTESTANTS[contestant][0](work, setting)
    batches = itertools.cycle([(convert(x), convert(y)) for x, y in work.batches()])

    def run(steps):
        start = time.perf_counter()
        for x, y in itertools.islice(batches, steps):
            loss = step(x, y)
        loss = loss.item()  # Waits for JAX.
        return (time.perf_counter() - start) / steps, loss

    first_call = 2 * run(2)[0]
    seconds, loss = run(CHECKED_STEPS - 2)
    if contestant in ("numba", "no numba") and "runs plainly" in str(step.report()):
        raise RuntimeError(step.report())
    pipe.send((first_call, loss))
    steps = max(4, int(ROUND_SECONDS / seconds))
    while pipe.recv():
        run(max(1, steps // 8))  # Wakes the threads and the caches.
        pipe.send(run(steps)[0])


def race(workload, contestants, rounds):
    """Seconds a step, and seconds for the first two calls, by contestant."""
    context = fresh_processes()
    pipes, first_calls, losses = {}, {}, {}
    for entry in [(name, setting) for name in contestants for setting in CONTESTANTS[name][1]]:
        pipes[entry], far_end = context.Pipe()
        context.Process(target=serve, args=(far_end, *entry, workload), daemon=True).start()
        far_end.close()
        first_calls[entry[0]], losses[entry] = pipes[entry].recv()
    losses = [loss for entry, loss in losses.items() if entry[0] != "matmuls"]
    np.testing.assert_allclose(
        losses, losses[0], rtol=2e-3 if "32" in parse(workload).dtype else 1e-9
    )
    times = {entry: [] for entry in pipes}
    for _, (entry, pipe) in itertools.product(range(rounds), pipes.items()):
        if parse(workload).batch >= 64:
            time.sleep(0.12)  # BLAS threads spin for a while after their last product.
        pipe.send(True)
        times[entry].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    medians = {entry: statistics.median(seconds) for entry, seconds in times.items()}
    best = {name: min(t for (who, _), t in medians.items() if who == name) for name in contestants}
    return best, first_calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    ratios = [pair for pair in RATIOS if set(pair) <= set(args.only)]
    columns = [*args.only, *(f"{a} / {b}" for a, b in ratios)]
    columns += ["compiling, s"] if "numba" in args.only else []
    print("| µs a step |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for workload in args.workloads:
        best, first_calls = race(workload, args.only, args.rounds)
        cells = [f"{best[name] * 1e6:,.1f}" for name in args.only]
        cells += [f"{best[a] / best[b]:.2f}" for a, b in ratios]
        cells += [f"{first_calls['numba']:.2f}"] if "numba" in args.only else []
        print(f"| {workload} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
