"""Each library is measured in a process of its own, so that their thread pools never meet."""

import compileall
import functools
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


@functools.cache
def fresh_processes():
    # An installed package has its bytecode.
    compileall.compile_dir(Path(__file__).parents[2] / "tinygrad_slp", quiet=1)
    # Some machines pin OpenBLAS to an old, slow kernel.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    return multiprocessing.get_context("spawn")


def in_own_process(function, *args):
    with ProcessPoolExecutor(1, fresh_processes()) as pool:
        return pool.submit(function, *args).result()


def take_turns(pipes, rounds, pause=0):
    """The median of each process's answers. A change in the machine's speed falls on all alike."""
    answers = {name: [] for name in pipes}
    for _ in range(rounds):
        for name, pipe in pipes.items():
            time.sleep(pause)
            pipe.send(True)
            answers[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    return {name: statistics.median(values) for name, values in answers.items()}


def started(function, *args):
    """A pipe to `function(pipe, *args)` in a new process."""
    context = fresh_processes()
    near_end, far_end = context.Pipe()
    context.Process(target=function, args=(far_end, *args), daemon=True).start()
    far_end.close()
    return near_end


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")
