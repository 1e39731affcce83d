"""Every example runs without a warning, and gets the result that it is there to show."""

import gzip
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from matplotlib.image import imread
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run an example in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def run_on_base_dependencies(name, folder):
    extras = ["sklearn", "tqdm", "hypothesis", "pandas", "llvmlite", "torch"]
    script = (
        f"import sys, runpy; sys.modules |= dict.fromkeys({extras}); runpy.run_path(sys.argv[1])"
    )
    command = [sys.executable, "-W", "error", "-c", script, str(EXAMPLES / f"{name}.py")]
    no_display = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    result = subprocess.run(command, cwd=folder, env=no_display, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def numbers(output, label):
    (line,) = [line for line in output.splitlines() if line.startswith(label)]
    return [float(x) for x in re.findall(r"-?\d+\.?\d*", line.removeprefix(label))]


def plots(folder):
    """The names of the saved pictures that are not blank."""
    return {path.stem for path in folder.glob("plots/*.png") if imread(path).std() > 0.02}


@pytest.mark.long
def test_diabetes(tmp_path):
    output = run_on_base_dependencies("diabetes", tmp_path)
    gradient = [0.050503118852074994, -0.01740148339808093, 0.05070335571845892]
    for label, expected in {
        "first cost": [0.24071065007708245],
        "first dJ/dw, autograd": gradient,
        "first dJ/dw, by hand": gradient,
        "first dJ/db, autograd": [0.09269160466168423],
        "first dJ/db, by hand": [0.09269160466168423],
        "last cost": [0.0014686809405406141],
        "final weights": [-0.2727905332135329, 6.510187903234016, -0.4666465426504398],
        "final bias": [-2.6493613753223197],
        "prediction for [1, 0, 1]": [0.03264738075432856, 0],
        "prediction for [0, 1, 1]": [0.9675221495312869, 1],
    }.items():
        assert numbers(output, label) == pytest.approx(expected, abs=1e-9)
    assert plots(tmp_path) == {"cost", "weights", "bias", "diabetes"}


def test_xor(tmp_path):
    output = run_on_base_dependencies("xor", tmp_path)
    loss, right, _ = numbers(output, "one layer")
    assert loss == 0.25 and right < 4
    loss, right, _ = numbers(output, "hidden layer")
    assert loss < 0.02 and right == 4
    assert plots(tmp_path) == {"xor_one_layer", "xor_hidden_layer"}


def test_moons(run, tmp_path):
    assert numbers(run("moons"), "held-out accuracy")[0] > 0.97
    assert plots(tmp_path) == {"moons", "moons_network"}


def test_breast_cancer(run, tmp_path):
    assert numbers(run("breast_cancer"), "held-out accuracy")[0] > 0.94
    assert plots(tmp_path) == {"breast_cancer"}


def test_oscillator(run, tmp_path):
    output = run("oscillator")
    assert numbers(output, "largest error")[0] < 0.01
    assert numbers(output, "u(2)") == pytest.approx([-0.3372, -0.3372], abs=0.01)
    assert plots(tmp_path) == {"oscillator"}


@pytest.mark.long
def test_custom_op(run):
    output = run("custom_op_test")
    assert "wave passes" in output
    assert "input 1, element () = 0: autograd gives 1, finite differences give 0" in output


def idx(array):
    sizes = b"".join(size.to_bytes(4) for size in array.shape)
    return bytes([0, 0, 8, array.ndim]) + sizes + array.astype(np.uint8).tobytes()


@pytest.fixture
def folder(tmp_path):
    """Noise in which class k has row 2k lit. The images are gzipped, the labels not."""
    for split, count in ("train", 600), ("t10k", 50):
        labels, images = (
            np.random.randint(10, size=count),
            np.random.randint(60, size=(count, 28, 28)),
        )
        images[np.arange(count), 2 * labels] = 255
        if split == "t10k":  # With a fifth mislabelled, a score of 0.8 can only be this split's.
            labels[:10] = (labels[:10] + 1) % 10
        (tmp_path / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
        (tmp_path / f"{split}-labels-idx1-ubyte").write_bytes(idx(labels))
    return tmp_path


def test_fashion_mnist(run, folder):
    assert numbers(run("fashion_mnist", folder, "--epochs", 8), "test accuracy") == [0.8]
    assert plots(folder) == {"fashion_mnist", "fashion_mnist_gradients"}


@pytest.mark.parametrize(
    "content, message",
    [
        (None, "There is no t10k-labels"),
        (b"", "cut short"),
        (b"<html>Not found</html>", "no 1-d IDX file"),
        (idx(np.zeros(50))[:-1], "cut short"),
        (gzip.compress(idx(np.zeros(50)))[:-9], "cannot be read"),
        (idx(np.zeros(49)), "49 labels"),
        (idx(np.full(50, 10)), "from 0 to 9"),
    ],
    ids=["missing", "empty", "html", "short", "short gzip", "too few", "no such class"],
)
def test_fashion_mnist_names_a_bad_file(run, folder, content, message):
    path = folder / "t10k-labels-idx1-ubyte"
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        run("fashion_mnist", folder)


@pytest.mark.long
def test_the_notebook(tmp_path):
    notebook = nbformat.read(EXAMPLES / "perceptron_to_mlp.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()

    for cell in cells:
        assert not [x.text for x in cell.outputs if x.get("name") == "stderr"]
        kinds = [kind for output in cell.outputs for kind in output.get("data", ())]
        last_line = cell.source.splitlines()[-1]
        assert kinds.count("image/png") == ("viz." in last_line or ".plot(" in last_line)
        assert kinds.count("text/html") == (last_line == "film")
        assert kinds.count("text/latex") == ("explain(" in last_line)
    printed = "".join(output.get("text", "") for cell in cells for output in cell.outputs)
    assert "equal to the hand-derived gradient: True" in printed
    assert numbers(printed, "one layer")[0] == 0.25
    assert numbers(printed, "the weight 0.40 becomes") == [0.358916480]
    assert "∂L/∂z is the first wrong gradient" in printed and "all correct: True" in printed
    assert numbers(printed, "held-out accuracy")[0] > 0.95
