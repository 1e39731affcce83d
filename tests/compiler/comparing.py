"""Comparing a replay of a function of arrays with the plain call."""

import numpy as np

import tinygrad_slp as tg

from .pair import was_replayed


def replayed_like_plain(function, *arrays):
    """Both results. It is recorded on other values than those that it is then compared on."""
    compiled = tg.compile(function)
    compiled(*[tg.tensor(np.flip(array).copy()) for array in arrays])
    result, replayed = was_replayed(compiled, *map(tg.tensor, arrays))
    assert replayed
    return result, function(*map(tg.tensor, arrays))
