"""What a type checker makes of the package's modules."""

import subprocess
import sys
from pathlib import Path

import pytest

import tinygrad_slp as tg

SCRIPT = """
from typing import assert_type

import tinygrad_slp as tg
from tinygrad_slp import Tensor, nn
from tinygrad_slp.distributions import Categorical, Normal, kl_divergence
from tinygrad_slp.nn import functional as F


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(2, 2), nn.LayerNorm(2), nn.GELU()])
        self.register_buffer("shift", tg.zeros(2))

    def forward(self, x: Tensor, heat: float = 1) -> tuple[Tensor, Categorical]:
        for layer in self.layers:
            x = layer(x + self.shift)
        return x, Categorical(logits=x / heat)


def loss_of(model: nn.Module, criterion: nn.Module, x: Tensor) -> Tensor:
    return assert_type(criterion(model(x), x), Tensor)


x, layer = tg.randn(3, 2), nn.Linear(2, 2, dtype=tg.float64)
model = nn.Sequential(layer, nn.Dropout(), nn.Identity(), nn.Softmax(axis=1))
assert_type(Policy()(x, heat=2), tuple[Tensor, Categorical])
assert_type(model(x.numpy()), Tensor)
assert_type(model[:2].eval()(x), Tensor)
assert_type(nn.CrossEntropyLoss()(layer(x), [0, 1, 0]), Tensor)
assert_type(F.log_softmax(layer.weight * 2, axis=1), Tensor)
assert_type(kl_divergence(Normal(x, 1.0), Normal(0, 1)), Tensor)
nn.init.zeros_(layer.bias)
Policy()(x, heat="high")  # type: ignore[arg-type]
nn.MSELoss()(x)  # type: ignore[call-arg]
"""


@pytest.mark.long
def test_a_script_passes_strict_type_checking(tmp_path):
    pytest.importorskip("mypy")
    script = tmp_path / "script.py"
    script.write_text(SCRIPT, "utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", str(script)]
    root = Path(tg.__file__).parents[1]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
