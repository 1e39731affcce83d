"""Python's numbers arrive whole, or are refused."""

import collections
import contextvars
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp.nn import functional as F

each = pytest.mark.parametrize


@each("name", "add sub mul div pow remainder maximum minimum eq lt atan2 logaddexp".split())  # noqa: SIM905
@each("other", [tg.tensor, np.array])
def test_a_float_before_float64_keeps_its_digits(name, other):
    function, x = getattr(tg, name), np.array([1.0, 0.1])
    assert function(0.1, other(x)).tolist() == function(np.array(0.1), tg.tensor(x)).tolist()


def assigned(x):
    x[:] = [0.1]
    return x


def seeded(x):
    x.requires_grad_().backward([0.1])
    return x.grad


@each(
    "function",
    [
        lambda x: x + [0.1],  # noqa: RUF005
        lambda x: x.add(0.05, alpha=2),
        lambda x: x.sub_([-0.05], alpha=2),
        lambda x: (x + 1).dot([0.1]),
        lambda x: tg.where(x == 0, [0.1], x),
        lambda x: tg.stack([x, [0.1]])[1],
        lambda x: F.l1_loss(x, [0.1]),
        lambda x: F.linear([[0.1]], x[None] + 1),
        lambda x: x.new_tensor([0.1]),
        lambda x: x.float().new_full((1,), 0.1, dtype=tg.float64) + x.new_empty(1),
        assigned,
        seeded,
    ],
)
def test_a_list_beside_float64_keeps_its_digits(function):
    assert function(tg.zeros(1, dtype=tg.float64)).item() == 0.1


def test_finfo_holds_python_floats():
    info = tg.finfo(tg.float32)
    assert 1 - info.eps / 4 < 1 and info.max * 2 < math.inf and info.tiny**2 > 0
    assert (tg.finfo().eps, tg.finfo(tg.float16).max, info.bits) == (2**-23, 65504, 32)
    with pytest.raises(TypeError, match="float dtype"):
        tg.finfo(tg.int32)


@each(
    "make",
    [
        lambda n: tg.tensor([n], dtype=tg.uint8),
        lambda n: tg.tensor(float(n), dtype=tg.uint8),
        lambda n: tg.as_tensor(np.array([n]), dtype=tg.uint8),
        lambda n: tg.ByteTensor([n]),
        lambda n: tg.full((1,), n, dtype=tg.uint8),
        lambda n: tg.arange(n, n + 1, dtype=tg.uint8),
        lambda n: tg.randint(n, n + 1, (1,), dtype=tg.uint8),
        lambda n: tg.zeros(1, dtype=tg.uint8).fill_(n),
        lambda n: tg.zeros(1, dtype=tg.uint8).random_(n, n + 1),
        lambda n: tg.zeros(1, dtype=tg.uint8).copy_([n]),
        lambda n: tg.zeros(1, dtype=tg.uint8).masked_fill([True], n),
        lambda n: tg.zeros(1, dtype=tg.uint8).masked_fill([True], float(n)),
        lambda n: tg.zeros(1, dtype=tg.uint8).where([False], np.int64(n)),
    ],
)
def test_a_number_that_its_dtype_cannot_hold_is_refused(make):
    assert [make(n).item() for n in (0, 255)] == [0, 255]
    for number in (300, 256, -1):
        with pytest.raises(OverflowError, match="uint8 holds whole numbers from 0 to 255"):
            make(number)


def test_the_limits_of_int64_and_nan():
    assert tg.tensor([2**24 + 1, 2]).masked_fill([False, True], 0.0).tolist() == [2**24 + 1, 0]
    assert tg.tensor([-(2**63), 2**63 - 1], dtype=tg.int64).tolist() == [-(2**63), 2**63 - 1]
    for number in (math.nan, math.inf, 2**63):
        with pytest.raises(OverflowError, match="int64 holds"):
            tg.tensor([number], dtype=tg.int64)


@each("wrap", [lambda x: x, lambda x: [x, x], lambda x: [[x[0], x[1]]]])
def test_masked_elements_are_refused_at_any_depth(wrap):
    with pytest.raises(ValueError, match="masked elements"):
        tg.tensor(wrap(np.ma.array([1.0, 2.0], mask=[False, True])))


@each("tracked", [False, True])
def test_numpy_functions_give_their_result_or_a_clear_refusal(tracked):
    x = tg.tensor([-1.0, 2.0], requires_grad=tracked)
    assert np.stack(collections.deque([x, x])).tolist() == [[-1, 2], [-1, 2]]
    assert np.clip(x, min=0).tolist() == [0, 2]
    assert np.sum(x, dtype=np.float64).dtype == np.mean(x, 0, np.float64).dtype == np.float64
    assert np.concatenate([x[None], x], axis=None).tolist() == [-1, 2, -1, 2]
    assert np.expand_dims(x, (0, 2)).shape == (1, 2, 1)
    with pytest.raises(TypeError, match=r"list\(tensors\)"):
        np.stack(collections.UserList([x, x]))


@each("call", [lambda x: np.sum(x, where=[True]), np.where, lambda x: np.reshape(x, 1, order="F")])
def test_an_argument_that_has_no_gradient_is_refused(call):
    with pytest.raises(RuntimeError, match=r"With these arguments.*detach"):
        call(tg.ones(1, requires_grad=True))


def test_users_code_runs_in_the_callers_context():
    cell, seen = contextvars.ContextVar("cell", default="import"), []

    def noting(value, *unused):
        seen.append(cell.get())
        return value * 1

    cell.set("running")
    tg.Op("noting", noting, noting)(tg.ones((), requires_grad=True)).backward()
    assert seen == ["running", "running"] and np.geterr()["divide"] == "warn"


def test_an_error_in_a_users_op_keeps_its_own_message():
    def refuse(x):
        raise ValueError("needs a sorted input")

    with pytest.raises(ValueError, match=r"^needs a sorted input$"):
        tg.Op("refuse", refuse, lambda g, out, x: g)(tg.ones(2))
    with pytest.raises(ValueError, match=r"hypot got shape \(2,\) and \(3,\).*reshape"):
        tg.Op("hypot", np.hypot, *[lambda g, out, a, b: g] * 2)(tg.ones(2), tg.ones(3))


def test_every_public_function_pickles():
    functions = [getattr(owner, name) for owner in (tg, F) for name in owner.__all__]
    for function in filter(callable, functions):
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_importing_leaves_the_allocator_alone():
    script = """
import numpy as np, tinygrad_slp
arrays = [np.ones(20 * 2**20, np.uint8) for _ in range(8)]
del arrays[:-1]
print(int(open("/proc/self/statm").read().split()[1]) * 4096 // 2**20)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 120
