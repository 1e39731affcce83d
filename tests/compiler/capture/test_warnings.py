"""When a step runs plainly, the warning names the line or the value, with advice that fits."""

import copy
import random
import time
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_slp as tg

pytestmark = pytest.mark.parametrize("backend", ["numpy"], indirect=True)

world = SimpleNamespace(count=0, table={}, rng=np.random.default_rng(0), items=iter(range(99)))


def counts(x):
    world.count += 1


def stores(x):
    world.table["last"] = x


def imports(x):
    import math  # noqa: F401


REASONS = {
    r"sets world\.count; do that outside": counts,
    r"changes world\.table, a dict": stores,
    r"import statement; move": imports,
    r"calls print\(\).*print them outside": lambda x: print(end=""),
    r"calls time\.time\(\).*pass the result in": lambda x: time.time(),
    r"calls random\.random\(\).*tg\.rand": lambda x: random.random(),
    r"calls np\.random\.rand\(\).*tg\.rand": lambda x: np.random.rand(),
    r"normal of world\.rng.*tg\.rand": lambda x: world.rng.normal(),
    r"next item of world\.items.*pass it in": lambda x: next(world.items),
    r"calls copy\.deepcopy\(\).*outside": lambda x: copy.deepcopy(x),
    r"values in Python.*tg\.where": lambda x: x if x.sum().item() > 0 else -x,
    r"by a mask.*tg\.where": lambda x: x[x > 0],
}


@pytest.mark.parametrize("reason", REASONS)
def test_the_line_and_the_advice(reason):
    function = REASONS[reason]
    line = function.__code__.co_firstlineno + (function.__name__ != "<lambda>")
    with pytest.warns(tg.CompileWarning, match=rf"test_warnings.py, line {line}\): .*{reason}"):
        tg.compile(function)(tg.ones(2))


class Fresh:
    def __call__(self, x):
        return x


CULPRITS = {
    "mode keeps changing": (lambda x, mode: x * len(mode), lambda n: (tg.ones(1), "a" * n)),
    "the shape of x keeps changing.*pad": (lambda x: x * 2, lambda n: [tg.ones(n)]),
    r"i keeps changing, and line \d+": (lambda x, i: x[i] * 2, lambda n: (tg.ones(99), n)),
    "f keeps changing.*each Fresh": (lambda x, f: f(x) * 2, lambda n: (tg.ones(1), Fresh())),
    r"options\['name'\] keeps": (lambda options: options["name"], lambda n: [{"name": str(n)}]),
}


@pytest.mark.parametrize("culprit", CULPRITS)
def test_the_value_that_keeps_changing(culprit):
    function, arguments = CULPRITS[culprit]
    step = tg.compile(function)
    with pytest.warns(tg.CompileWarning, match=culprit) as caught:
        for n in range(1, 50):
            step(*arguments(n))
    assert len(caught) == 1
