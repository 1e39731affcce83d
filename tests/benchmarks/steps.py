"""A whole training step beside its peers: python -m tests.benchmarks.steps [workload ...]

Every library and setting has its own process. They take turns, one round at a time, and the
figure is the median round. "numpy" and "llvm" are the compiled step's two back ends.
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import numpy as np

from .contestants import CONTESTANTS
from .processes import print_header, print_row, started, take_turns
from .workloads import WORKLOADS, parse

CHECKED_STEPS = 20
ROUND_SECONDS = 0.12
USUAL = ["plain", "torch", "numpy", "llvm", "jax"]
BESIDE_OTHER = ["plain", "other plain", "llvm", "other compiled"]
RATIOS = [
    ("torch", "plain"),
    ("plain", "by hand"),
    ("jax", "llvm"),
    ("plain", "numpy"),
    ("other plain", "plain"),
    ("other compiled", "llvm"),
]


def serve(pipe, contestant, setting, workload, other):
    work, is_other = parse(workload), contestant.startswith("other")
    if is_other:
        sys.path.insert(0, str(other))
    step, convert = CONTESTANTS[contestant][0](work, setting)
    batches = itertools.cycle([(convert(x), convert(y)) for x, y in work.batches()])

    def run(steps):
        start = time.perf_counter()
        for x, y in itertools.islice(batches, steps):
            loss = step(x, y)
        loss = loss.item()  # Waits for JAX.
        return (time.perf_counter() - start) / steps, loss

    first_calls = 2 * run(2)[0]
    seconds, loss = run(CHECKED_STEPS - 2)
    if hasattr(step, "report") and any(x in step.report() for x in ("plainly", "no machine code")):
        raise RuntimeError(step.report())
    pipe.send((first_calls, loss))
    steps = max(2, int(ROUND_SECONDS / seconds))
    while pipe.recv():
        run(max(1, steps // 8))  # Wakes the threads and the caches.
        pipe.send(run(steps)[0])


def race(workload, contestants, rounds, other):
    """Seconds a step, and seconds for the first two calls, by contestant."""
    work, pipes, first_calls, losses = parse(workload), {}, {}, []
    for name in contestants:
        for setting in CONTESTANTS[name][1]:
            pipes[name, setting] = pipe = started(serve, name, setting, workload, other)
            first_calls[name], loss = pipe.recv()
            losses += [loss] if name != "matmuls" else []
    np.testing.assert_allclose(losses, losses[:1] * len(losses), rtol=work.loss_tolerance)
    # BLAS threads spin for a while after their last product.
    medians = take_turns(pipes, rounds, pause=0.12 if work.batch >= 64 else 0)
    best = {name: min(t for (who, _), t in medians.items() if who == name) for name in contestants}
    return best, first_calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS)
    parser.add_argument("--other", type=Path, help="another checkout of this library to run beside")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    names = args.only or (BESIDE_OTHER if args.other else USUAL)
    needs_other = args.other or any(name.startswith("other") for name in names)
    if needs_other and not (args.other and (args.other / "tinygrad_slp").is_dir()):
        parser.error("--other must name a folder that holds tinygrad_slp/")

    ratios = [pair for pair in RATIOS if set(pair) <= set(names)]
    compilers = [name for name in names if name in ("llvm", "other compiled")]
    print_header(
        "µs a step",
        *names,
        *(f"{a} / {b}" for a, b in ratios),
        *(f"{name}'s first calls, s" for name in compilers),
    )
    for workload in args.workloads:
        best, first_calls = race(workload, names, args.rounds, args.other)
        print_row(
            workload,
            *(f"{best[name] * 1e6:,.1f}" for name in names),
            *(f"{best[a] / best[b]:.2f}" for a, b in ratios),
            *(f"{first_calls[name]:.2f}" for name in compilers),
        )


if __name__ == "__main__":
    main()
