"""Scripts written for PyTorch give the same results after changing only their imports."""

import re
from pathlib import Path

import numpy as np
import pytest

SCRIPTS = sorted((Path(__file__).parents[1] / "tutorials").glob("[a-z]*.py"))
pytestmark = pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_our_imports(source):
    source = re.sub(r"(?m)^import torch$", "import tinygrad_slp as torch", source)
    return re.sub(r"(?m)^(from|import) torch\b", r"\1 tinygrad_slp", source)


def run(script, edit=str):
    namespace = {"__name__": "__main__"}
    exec(compile(edit(script.read_text(encoding="utf-8")), str(script), "exec"), namespace)
    return namespace


def as_array(value):
    return np.asarray(value.detach().numpy() if hasattr(value, "detach") else value)


def test_learns_with_our_imports(script):
    namespace = run(script, with_our_imports)
    assert namespace["torch"].__name__ == "tinygrad_slp"
    losses = as_array(namespace["losses"])
    assert losses[-1] < 0.9 * losses[0]


# PyTorch's tensors make NumPy warn when matplotlib converts them.
@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
def test_matches_pytorch(script, request):
    torch = pytest.importorskip("torch")
    # Once a script has set a default device, PyTorch's l1_loss ignores its weight in later tests.
    request.addfinalizer(lambda: torch.set_default_device(None))
    theirs, ours = run(script)["results"], run(script, with_our_imports)["results"]
    assert list(ours) == list(theirs)
    for name in theirs:
        got, expected = as_array(ours[name]), as_array(theirs[name])
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5, err_msg=name, strict=True)
