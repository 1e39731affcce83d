"""`check_by_hand` finds each kind of slip at each layer of a student's own backward pass."""

import contextlib
import io
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp import nn
from tinygrad_slp.nn import functional as F
from tinygrad_slp.testing import check_by_hand

from ..explaining.test_networks import random_network

SLOPES = {
    tg.tanh: lambda a: 1 - a * a,
    tg.sigmoid: lambda a: a * (1 - a),
    lambda z: 1 / (1 + (-z).exp()): lambda a: a * (1 - a),
    F.leaky_relu: lambda a: np.where(a > 0, 1, 0.01),
}
ROWS = 7
# What the message says, and the gradients at which a student can make that slip.
SLIPS = {
    "sign": ("the sign", "azWb"),
    "2": ("a constant factor. Yours is 1/2 times", "azWb"),
    "1/N": ("a constant factor. Yours is 7 times", "azWb"),
    "mean": ("a constant factor. Yours is 1/7 times", "Wb"),
    "transpose": ("a transpose", "azW"),
    "no transpose": ("a transpose. Yours has W", "a"),
    "no sum": ("a missing sum over the batch", "Wb"),
    "last sample": ("a missing sum over the batch", "Wb"),
    "no slope": ("a missing factor, the slope of the activation", "z"),
    "z for a": ("in place of", "W"),
}


class Exercise:
    """A random MLP, and a backward pass by hand that can make one slip."""

    def __init__(self, seed, dtype=np.float64, square=False):
        rng = np.random.default_rng(seed)
        self.depth = int(rng.integers(2, 5))
        sizes = [4] * (self.depth + 1) if square else rng.integers(3, 7, self.depth + 1)
        self.y = rng.normal(size=(ROWS, sizes[-1])).astype(dtype)
        self.tensors = t = {"a0": tg.tensor(rng.normal(size=(ROWS, sizes[0])).astype(dtype))}
        self.slopes = {}
        for k in range(1, self.depth + 1):
            activation, self.slopes[k] = list(SLOPES.items())[rng.integers(len(SLOPES))]
            for name, shape in ((f"W{k}", sizes[k - 1 : k + 1]), (f"b{k}", sizes[k])):
                t[name] = tg.tensor(rng.normal(0, 0.7, shape).astype(dtype), requires_grad=True)
            t[f"z{k}"] = t[f"a{k - 1}"] @ t[f"W{k}"] + t[f"b{k}"]
            t[f"a{k}"] = activation(t[f"z{k}"])
        self.loss = (t[f"a{self.depth}"] - self.y).square().sum(1).mean().named("L")
        for name, tensor in t.items():
            tensor.named(name)

    def by_hand(self, slip=None, at=None):
        v = {name: x.detach().numpy() for name, x in self.tensors.items()}
        found = {}

        def write(name, right, **wrong):
            wrong |= {"sign": -right, "2": right / 2, "1/N": right * ROWS, "mean": right / ROWS}
            found[name] = (wrong | {"transpose": right.T})[slip] if name == at else right
            return right if found[name].shape != right.shape else found[name]

        d_a = write(f"a{self.depth}", 2 / ROWS * (v[f"a{self.depth}"] - self.y))
        for k in range(self.depth, 0, -1):
            W, before = v[f"W{k}"], v[f"a{k - 1}"]
            d_z = write(f"z{k}", d_a * self.slopes[k](v[f"a{k}"]), **{"no slope": d_a})
            each = before[:, :, None] * d_z[:, None, :]
            others = {"z for a": v.get(f"z{k - 1}", before).T @ d_z}
            write(f"W{k}", each.sum(0), **{"no sum": each, "last sample": each[-1]}, **others)
            write(f"b{k}", d_z.sum(0), **{"no sum": d_z, "last sample": d_z[-1]})
            if k > 1:
                others = {"no transpose": d_z @ W} if W.shape[0] == W.shape[1] else {}
                d_a = write(f"a{k - 1}", d_z @ W.T, **others)
        return found

    def check(self, found):
        # In the forward order, which must make no difference.
        return check_by_hand(self.loss, {self.tensors[x]: found[x] for x in reversed(found)})

    def message(self, found):
        with pytest.raises(AssertionError) as error:
            self.check(found)
        return str(error.value)


def seeds(quick, all):
    return [*range(quick), *[pytest.param(x, marks=pytest.mark.long) for x in range(quick, all)]]


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("seed", seeds(1, 12))
def test_each_slip_at_each_layer(seed, slip):
    square = slip == "no transpose" or seed % 4 == 1
    exercise = Exercise(seed, np.float32 if seed % 2 else np.float64, square)
    said, places = SLIPS[slip]
    impossible = {"no transpose": f"a{exercise.depth}", "z for a": "W1"}.get(slip)
    for at in [x for x in exercise.by_hand() if x[0] in places and x != impossible]:
        first, *rest = exercise.message(exercise.by_hand(slip, at)).splitlines()
        assert first.startswith(f"∂L/∂{at} is the first wrong gradient")
        assert any(line.startswith(f"  ∂L/∂{at} = ") for line in rest)
        assert rest[-1].startswith("Likely slip: ") and said in rest[-1], (at, rest)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", seeds(3, 50))
def test_a_right_derivation_passes_and_nothing_changes(seed, dtype):
    exercise = Exercise(seed, dtype)
    found = exercise.by_hand()
    assert exercise.check(found) is True
    assert exercise.check({name: tg.tensor(x) for name, x in found.items()}) is True
    assert exercise.tensors["W1"].grad is None
    exercise.loss.backward()
    np.testing.assert_allclose(exercise.tensors["W1"].grad.numpy(), found["W1"], 1e-3, 1e-6)


@pytest.mark.parametrize("seed", seeds(3, 16))
def test_a_slip_is_found_behind_steps_that_were_not_given(seed):
    exercise = Exercise(seed)
    for k in range(1, exercise.depth + 1):
        found = exercise.by_hand("no slope", f"z{k}")
        message = exercise.message({name: x for name, x in found.items() if name[0] == "W"})
        assert message.startswith(f"∂L/∂W{k} is")
        assert f"the slope of the activation. Yours takes ∂L/∂a{k} for ∂L/∂z{k}" in message


@pytest.mark.parametrize("seed", seeds(2, 60))
def test_networks_with_norms_dropout_and_shared_weights(seed):
    loss, variables, rng = random_network(seed)
    own = [x for name, x in variables.items() if name[0] == "W"]
    parameters = [*own, *variables["model"].parameters()]
    right = dict(zip(parameters, tg.autograd.grad(loss, parameters, retain_graph=True)))
    assert check_by_hand(loss, right)
    for x, gradient in right.items():
        if gradient.abs().max() > 1e-3:
            assert "slip: the sign" in message_of(loss, right | {x: -gradient})
    assert "Yours is" in message_of(loss, {parameters[0]: rng.normal(size=parameters[0].shape)})


def test_one_wrong_element_is_pointed_at_and_gets_no_guess():
    exercise = Exercise(0)
    found = exercise.by_hand()
    found["W1"][2, 1] *= 1.001
    assert "At [2, 1] it has" in exercise.message(found).splitlines()[-1]


def message_of(loss, gradients):
    with pytest.raises(AssertionError) as error:
        check_by_hand(loss, gradients)
    return str(error.value)


def test_two_slips_in_one_step():
    exercise = Exercise(0)
    found = exercise.by_hand("no slope", "z1")
    message = exercise.message({"a1": found["a1"], "z1": -found["z1"]})
    assert "the slope of the activation" in message and "and the sign" in message


def test_a_forgotten_residual_path():
    h, W = tg.randn(4, 3, requires_grad=True).named("h"), tg.randn(3, 3).named("W")
    out = (h + h @ W).named("out")
    loss = out.square().sum().named("L")
    message = message_of(loss, {out: 2 * out, h: 2 * out @ W.T})
    assert "a missing term, ∂L/∂out. A value that is used twice" in message


def test_samples_in_columns():
    X, W, b = tg.randn(3, 5), tg.randn(4, 3), tg.randn(4, 1, requires_grad=True)
    z = W.requires_grad_() @ X + b
    message = message_of(z.square().sum(), {z: 2 * z, b: 2 * z})
    assert message.endswith("a missing sum over the batch. Yours is right after .sum(1).")


def test_scalars_and_rounded_numbers():
    w = tg.tensor(3.0, requires_grad=True).named("w")
    loss = w.sin().named("L")
    assert check_by_hand(loss, {loss: 1, w: -0.98999})
    assert check_by_hand(loss, {w: -0.99}, rtol=1e-2)
    assert check_by_hand(loss, {w: -1}, atol=0.1)
    assert message_of(loss, {w: 0.3}).endswith("Yours is 0.3, not −0.989992.")
    assert message_of(loss, {w: float("nan")}).endswith("Yours is nan, not −0.989992.")
    assert message_of(loss, {loss: 2, w: 0.3}).startswith("∂L/∂L is")


def test_shapes():
    b, w = tg.zeros(1, 3, requires_grad=True), tg.ones(3, 1, requires_grad=True)
    loss = ((b + w.T) * np.array([1, 2, 3])).sum()
    assert check_by_hand(loss, {b: [1, 2, 3]})
    assert "The numbers are right" in message_of(loss, {w: [1, 2, 3]})
    assert "has shape (2,), but" in message_of(loss, {w: [1, 2]})
    assert "has shape (), but" in message_of(loss, {w: 1})


def test_a_gradient_that_is_only_rounding_passes_as_zero():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 2))
    loss = F.cross_entropy(model(tg.randn(32, 3)), tg.randint(0, 2, (32,)))
    assert check_by_hand(loss, {model[0].bias: np.zeros(4)})
    with pytest.raises(AssertionError, match=r"∂loss/∂b₁ \(0.bias\) is the first"):
        check_by_hand(loss, {model[0].bias: np.full(4, 1e-4)})


def test_the_message_prints_to_a_cp1252_file():
    exercise = Exercise(0)
    file = io.TextIOWrapper(io.BytesIO(), "cp1252")
    with contextlib.redirect_stdout(file):
        print(exercise.message(exercise.by_hand("sign", "W1")), flush=True)
    assert b"dL/dW1 = a0.T @ dL/dz1" in file.buffer.getvalue()


@pytest.mark.parametrize(
    ("gradients", "error", "message"),
    [
        (lambda w: {}, TypeError, "Pass a dict"),
        (lambda w: [w], TypeError, "Pass a dict"),
        (lambda w: {"w": 1}, TypeError, "must be one tensor, not a str"),
        (lambda w: {w.detach(): 1}, ValueError, "is not tracked"),
        (lambda w: {w: 1, w * 2: 1}, ValueError, "does not depend on the key at place 2"),
        (lambda w: {w: None}, TypeError, "is None"),
        (lambda w: {w: "1"}, TypeError, "Pass a number"),
    ],
)
def test_bad_input(gradients, error, message):
    w = tg.tensor(3.0, requires_grad=True)
    with pytest.raises(error, match=message):
        check_by_hand(w.exp(), gradients(w))


def test_after_backward_it_says_what_to_do():
    w = tg.tensor(3.0, requires_grad=True)
    loss = w.exp()
    loss.backward()
    with pytest.raises(RuntimeError, match="before backward"):
        check_by_hand(loss, {w: 1})


def test_it_needs_no_hypothesis():
    script = (
        "import sys; sys.modules['hypothesis'] = None; import tinygrad_slp as tg; "
        "w = tg.tensor(3.0, requires_grad=True); print(tg.testing.check_by_hand(w * w, {w: 6}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


def test_a_forgotten_two_in_a_penalty():
    X, W = tg.randn(5, 2), tg.randn(2, 4, requires_grad=True)
    L = (X @ W).sum() + 0.1 * (W**2).sum()
    with pytest.raises(AssertionError, match="a factor of 2 in one term"):
        tg.testing.check_by_hand(L, {W: X.T @ tg.ones(5, 4) + 0.1 * W})
