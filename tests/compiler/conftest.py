import pytest

from tinygrad_slp.compiler import step
from tinygrad_slp.compiler.replay_cache import ReplayCache


@pytest.fixture(autouse=True, params=["numpy", "llvm"])
def backend(request, monkeypatch):
    """Every test here runs with each back end pinned, or it could pass by running plainly."""
    if request.param == "llvm":
        pytest.importorskip("llvmlite")
    monkeypatch.setattr(step, "DEFAULT_BACKEND", request.param)
    return request.param


@pytest.fixture(autouse=True)
def llvm_faults(monkeypatch):
    """The NumPy replay would quietly cover for them. A test that expects one overrides this."""

    def fail(self, error):
        if not isinstance(error, ModuleNotFoundError):
            raise error
        do_without_llvm(self, error)

    do_without_llvm = ReplayCache._do_without_llvm
    monkeypatch.setattr(ReplayCache, "_do_without_llvm", fail)
