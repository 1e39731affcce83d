import pytest

from tinygrad_slp.compiler import step


@pytest.fixture(autouse=True, params=["numpy", "llvm"])
def backend(request, monkeypatch):
    """Every test here runs with each back end pinned, or it could pass by running plainly."""
    if request.param == "llvm":
        pytest.importorskip("llvmlite")
    monkeypatch.setattr(step, "DEFAULT_BACKEND", request.param)
    return request.param
