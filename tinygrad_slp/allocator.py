"""Keeping the memory of large temporaries in the process from one step to the next.

glibc hands freed memory back to the system, and each step would then fault it in afresh, which
costs more than the arithmetic. Its thresholds rise, to at most 64 MB, once a big block is freed.
"""

import numpy as np

np.empty(31 * 2**20, np.uint8)
