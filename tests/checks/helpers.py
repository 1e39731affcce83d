"""Saying that a block warns exactly once, or not at all."""

import linecache
import warnings
from contextlib import contextmanager

import pytest

import tinygrad_slp as tg


@contextmanager
def warns_once(message):
    """The block gives one warning, from a line of a test that ends in `# warns`."""
    with pytest.warns(tg.TrainingWarning, match=message) as caught:
        yield
    (warning,) = caught
    assert linecache.getline(warning.filename, warning.lineno).endswith("# warns\n")


@contextmanager
def quiet():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    assert [str(warning.message) for warning in caught] == []
