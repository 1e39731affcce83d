import importlib.util
import sys

import pytest


@pytest.fixture(autouse=True, params=["numpy", "numba"])
def backend(request, monkeypatch):
    """Every test here runs without Numba, and again with it where it is installed."""
    if request.param == "numpy":
        monkeypatch.setitem(sys.modules, "numba", None)
    elif not importlib.util.find_spec("numba"):
        pytest.skip("Numba is not installed")
    return request.param
