"""Whole jobs beside their peers: python -m tests.benchmarks.jobs [job ...]

Each run has a fresh process, and is timed from after the library's import to the trained model,
so compiling counts. All start from the same weights, and must reach the same loss.
"""

import argparse
import functools
import math
import statistics
import time

from .eager_jobs import JOBS
from .job_data import Size, digits_data
from .peer_jobs import PEER_JOBS
from .processes import in_own_process, print_header, print_row

OURS, PEERS = ["plain", "compiled"], ["torch", *PEER_JOBS]
# Thousands of float32 steps magnify the libraries' different rounding.
LOSS_TOLERANCE = 0.01


def unchanged(step):
    return step


def prepared(job, contestant):
    """The job as a function of its size, with its library imported and started."""
    if job == "digits":
        digits_data()
    if contestant == "jax":
        import jax

        jax.config.update("jax_cpu_enable_async_dispatch", False)  # The faster setting here.
        jax.devices()
        return PEER_JOBS["jax"][job]
    if contestant == "sklearn":
        import sklearn.neural_network  # noqa: F401

        return PEER_JOBS["sklearn"][job]
    if contestant == "torch":
        import torch

        torch.set_num_threads(1)  # The faster setting here.
        torch.optim.SGD([torch.ones(1)]).step()  # The first optimizer imports much more.
        return functools.partial(JOBS[job], torch, unchanged)
    import tinygrad_slp as tg

    decorator = unchanged if contestant == "plain" else lambda step: tg.compile(step)
    return functools.partial(JOBS[job], tg, decorator)


def measure(job, contestant, size, clock):
    run = prepared(job, contestant)
    start = clock()
    loss = run(size)
    return clock() - start, loss


def takes_part(contestant, job):
    if contestant in PEER_JOBS:
        return job in PEER_JOBS[contestant]
    return (contestant, job) != ("compiled", "policy")


def race(job, contestants, size, rounds, clock):
    """The median seconds of each contestant."""
    runs = {name: [] for name in contestants if takes_part(name, job)}
    for _ in range(rounds):
        for name, results in runs.items():
            results.append(in_own_process(measure, job, name, size, clock))
    losses = {name: results[-1][1] for name, results in runs.items()}
    if losses and not math.isclose(
        min(losses.values()), max(losses.values()), rel_tol=LOSS_TOLERANCE
    ):
        raise RuntimeError(f"The losses on {job} differ: {losses}")
    return {name: statistics.median(t for t, _ in results) for name, results in runs.items()}


def ratios(seconds):
    """NaN where one of the two did not run."""
    plain, compiled, torch = (seconds.get(name, math.nan) for name in (*OURS, "torch"))
    best_peer = min((seconds[name] for name in PEERS if name in seconds), default=math.nan)
    return [torch / plain, plain / compiled, best_peer / compiled]


def cells(numbers):
    return ["" if math.isnan(number) else f"{number:.2f}" for number in numbers]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--only", nargs="+", choices=OURS + PEERS, default=OURS + PEERS)
    parser.add_argument("--length", type=float, default=1, help="a factor on the number of steps")
    parser.add_argument("--breadth", type=float, default=1, help="a factor on the hidden layers")
    parser.add_argument("--rounds", type=int, default=1, help="show the median of so many runs")
    parser.add_argument("--cpu-time", action="store_true", help="steadier on a busy machine")
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()}; choose from {', '.join(JOBS)}")
    clock = time.process_time if args.cpu_time else time.perf_counter

    print_header("seconds", *args.only, "torch / plain", "plain / compiled", "best peer / compiled")
    all_ratios = []
    for job in args.jobs:
        seconds = race(job, args.only, Size(args.length, args.breadth), args.rounds, clock)
        all_ratios.append(ratios(seconds))
        print_row(job, *cells([seconds.get(name, math.nan) for name in args.only] + all_ratios[-1]))
    known = [[x for x in column if not math.isnan(x)] for column in zip(*all_ratios)]
    means = [statistics.geometric_mean(column) if column else math.nan for column in known]
    print_row("geometric mean", *[""] * len(args.only), *cells(means))


if __name__ == "__main__":
    main()
