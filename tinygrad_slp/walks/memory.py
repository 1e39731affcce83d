"""Letting one training step reuse the memory that the one before has freed.

glibc hands freed memory back to the system once there is twice as much as the largest block that
it has freed so far. A step frees many arrays of middling size at once, so the next would fault all
its pages in afresh, which can cost as much as its arithmetic. One temporary of the step's own
size, which is never touched, prevents that.
"""

import itertools
import math

import numpy as np

from ..engine.graph import Node

_MOST_BYTES = 16 * 2**20
_passes = itertools.count()


def make_room_for(order: list[Node]) -> None:
    """Now and then, allocate and free a block as large as all of this step's arrays together."""
    if next(_passes) % 32 == 0:
        inputs = {node.inputs[position] for node in order for position in node.tracked}
        # A value has a gradient too, and each of the two leaves a temporary behind.
        size = sum(math.prod(node.shape) * node.dtype.itemsize for node in inputs)
        np.empty(min(4 * size, _MOST_BYTES), np.uint8)
