"""The policy-gradient example learns."""

import re
import runpy
from pathlib import Path

import pytest


@pytest.mark.long
def test_the_stick_ends_up_balanced(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "balance.py"))
    steps = [float(x) for x in re.findall(r"up for ([\d.]+)", capsys.readouterr().out)]
    assert steps[0] < 20 and steps[-1] > 45
