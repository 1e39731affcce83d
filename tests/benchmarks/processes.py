"""Each library is measured in a process of its own, so that their thread pools never meet."""

import compileall
import functools
import multiprocessing
import os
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


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")
