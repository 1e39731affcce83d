"""Import time, memory and growth, on Linux: python -m tests.benchmarks.resources"""

import re
import statistics
import subprocess
import sys
import time
import timeit
import tracemalloc
from pathlib import Path

from .contestants import CONTESTANTS
from .processes import fresh_processes, in_own_process
from .workloads import WORKLOADS, Workload

IMPORT = """
import time, numpy
start = time.perf_counter()
import tinygrad_slp
print(time.perf_counter() - start)
"""


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def stepper(contestant, setting, work):
    step, convert = CONTESTANTS[contestant][0](work, setting)
    x, y = map(convert, next(work.batches()))
    return lambda: step(x, y)


def memory_over_many_steps(contestant, setting):
    step = stepper(contestant, setting, WORKLOADS["perceptron"])
    for _ in range(1000):
        step()
    before = megabytes("VmRSS")
    for _ in range(100_000):
        step()
    return megabytes("VmRSS") - before


def peak_on_wide(contestant, setting):
    """The process's peak, and how much of it came with the steps."""
    step = stepper(contestant, setting, WORKLOADS["wide"])
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = megabytes("VmRSS")
    for _ in range(10):
        step()
    return megabytes("VmHWM"), megabytes("VmHWM") - before


def cost(rows, depth):
    step = stepper(
        "plain", "", Workload(rows, (64,) * depth + (10,), "tanh", "cross_entropy", "sgd")
    )
    seconds = statistics.median(timeit.repeat(step, number=3, repeat=9))
    tracemalloc.start()
    step()
    return seconds, tracemalloc.get_traced_memory()[1]


def seconds_to_compile(depth):
    sizes = (*range(8, 8 + depth), 10)  # All different, so that no two layers share their loops.
    step = stepper("llvm", "llvm", Workload(32, sizes, "tanh", "cross_entropy", "adam"))
    start = time.perf_counter()
    step()  # It is recorded after the plain call that sets up the optimizer.
    return time.perf_counter() - start


def main():
    fresh_processes()
    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(15)]
    print(f"import, over NumPy's: {statistics.median(imports) * 1e3:.1f} ms")
    for entry in [("plain", ""), ("llvm", "llvm")]:
        print(
            f"{entry[0]}, 100,000 steps: {in_own_process(memory_over_many_steps, *entry):+.2f} MB"
        )
    for entry in [("plain", ""), ("torch", "2-fused")]:
        peak, added = in_own_process(peak_on_wide, *entry)
        print(f"{entry[0]} on wide: peak {peak:.0f} MB, of which {added:.0f} MB in the steps")
    for what, small, large in [("rows", (2000, 4), (20_000, 4)), ("depth", (200, 10), (200, 100))]:
        (t0, m0), (t1, m1) = in_own_process(cost, *small), in_own_process(cost, *large)
        print(f"ten times the {what}: {t1 / t0:.1f}x the time, {m1 / m0:.1f}x the memory")
    for depth in (2, 10, 20, 40):
        print(f"compiling {depth} layers: {in_own_process(seconds_to_compile, depth):.1f} s")


if __name__ == "__main__":
    main()
