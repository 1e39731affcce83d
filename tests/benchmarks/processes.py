"""Each library is measured in a process of its own, so that their thread pools never meet."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor


def fresh_processes():
    # Some machines pin OpenBLAS to an old, slow kernel.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    return multiprocessing.get_context("spawn")


def in_own_process(function, *args):
    with ProcessPoolExecutor(1, fresh_processes()) as pool:
        return pool.submit(function, *args).result()
