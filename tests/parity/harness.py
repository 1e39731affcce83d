"""Running a line of PyTorch code under both libraries, and comparing all that it did."""

import functools
import warnings
from collections.abc import Mapping

import numpy as np
import pytest
from hypothesis import given, settings

import tinygrad_slp as tg

from .scenes import Untracked

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-9}
REFUSALS = (RuntimeError, ValueError, TypeError, IndexError, AssertionError, ZeroDivisionError)


def table(text):
    """The programs in a block of text: one a line, or several with ` ¦ ` between them."""
    return [part.strip() for line in text.strip().splitlines() for part in line.split("¦")]


def array_of(tensor):
    return tensor.detach().numpy()


def assert_same(ours, theirs, what="result", tolerance=0, better_than_nan=False):
    if isinstance(theirs, torch.Tensor):
        assert isinstance(ours, tg.Tensor), what
        ours, theirs = array_of(ours), array_of(theirs)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), (
            f"{what}: {ours!r}, {theirs!r}"
        )
        if theirs.dtype.kind != "f":
            assert ours.tolist() == theirs.tolist(), f"{what}: {ours}, but PyTorch gives {theirs}"
            return
        if better_than_nan:
            ours = np.where(np.isnan(theirs), theirs, ours)
        rtol = max(tolerance, TOLERANCES[theirs.dtype.name])
        atol = rtol * float(np.abs(theirs[np.isfinite(theirs)]).max(initial=1))
        if not np.allclose(ours.astype(float), theirs.astype(float), rtol, atol, equal_nan=True):
            raise AssertionError(f"{what}: {ours.tolist()}, but PyTorch gives {theirs.tolist()}")
    elif isinstance(theirs, Mapping):
        assert list(ours) == list(theirs), what
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{what}[{key!r}]", tolerance, better_than_nan)
    elif isinstance(theirs, (tuple, list)):
        assert len(ours) == len(theirs), what
        for i, pair in enumerate(zip(ours, theirs)):
            assert_same(*pair, f"{what}[{i}]", tolerance, better_than_nan)
    elif isinstance(theirs, float):
        assert type(ours) is float, what
        assert ours == pytest.approx(theirs, rel=max(tolerance, 1e-9), nan_ok=True), what
    else:
        assert (type(ours), ours) == (type(theirs), theirs), f"{what}: {ours!r}, not {theirs!r}"


def tensors_in(lib, value):
    if isinstance(value, (Mapping, tuple, list)):
        items = value.values() if isinstance(value, Mapping) else value
        return [tensor for item in items for tensor in tensors_in(lib, item)]
    return [value] if isinstance(value, lib.Tensor) else []


def gradients(lib, outputs, leaves):
    """The leaves' gradients, given a random upstream gradient for each tracked output."""
    total = sum(
        (y * lib.tensor(np.random.default_rng(i).uniform(-2, 2, y.shape), dtype=y.dtype)).sum()
        for i, y in enumerate(outputs)
        if y.requires_grad
    )
    if isinstance(total, lib.Tensor):
        total.backward()
    return {name: lib.zeros_like(x) if x.grad is None else x.grad for name, x in leaves.items()}


@functools.cache
def compiled(source):
    statements, _, expression = source.rpartition("; ")
    return compile(f"{statements}\nresult = {expression}", source, "exec")


def names_in(code):
    inner = [names_in(x) for x in code.co_consts if hasattr(x, "co_names")]
    return set(code.co_names).union(*inner)


def namespace(lib):
    return {"torch": lib, "nn": lib.nn, "F": lib.nn.functional, "np": np, "inf": np.inf}


def run(lib, source, scene):
    """What the program returned and left in its inputs, and a function for their gradients."""
    code, scope, inputs = compiled(source), namespace(lib), {}
    for name in sorted(names_in(code) & scene.keys()):
        value = scope[name] = scene[name]
        if isinstance(value, np.ndarray):
            scope[name] = inputs[name] = lib.tensor(value, requires_grad=value.dtype.kind == "f")
        elif isinstance(value, Untracked):
            scope[name] = lib.tensor(value.array)

    def filled(module):
        """Give a module the same weights in both libraries, and watch their gradients."""
        for i, (name, parameter) in enumerate(module.to(inputs["x"].dtype).named_parameters()):
            values = np.random.default_rng(i).normal(size=parameter.shape)
            inputs[name] = parameter
            parameter.data.copy_(lib.tensor(values))
        return module

    scope["filled"] = filled
    exec(code, scope)
    outputs = tensors_in(lib, scope["result"])
    tracked = [y.requires_grad for y in outputs if y.is_floating_point()]
    facts = {"value": scope["result"], "tracked": tracked, **inputs}
    leaves = {name: x for name, x in inputs.items() if x.requires_grad}
    return facts, lambda: gradients(lib, outputs, leaves)


def unless_refused(function, *arguments):
    """PyTorch's result, or None if it has none."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return function(*arguments)
        except REFUSALS:
            return None


def quietly():
    """Scenes hold infinite slopes and saturated predictions on purpose. NumPy must not warn."""
    return warnings.catch_warnings(action="ignore", category=tg.TrainingWarning)


def compare(source, scene):
    """False if PyTorch refuses the program. Otherwise we must agree with it."""
    if not (theirs := unless_refused(run, torch, source, scene)):
        return False
    their_facts, their_backward = theirs
    with quietly():
        our_facts, our_backward = run(tg, source, scene)
    # A float64 result is only as exact as the coarsest value that it was computed from.
    dtypes = [x.dtype.name for x in tensors_in(tg, our_facts)]
    tolerance = max((TOLERANCES.get(name, 0) for name in dtypes), default=0)
    assert_same(our_facts, their_facts, source, tolerance)
    is_finite = all(np.isfinite(array_of(x)).all() for x in tensors_in(torch, their_facts))
    if is_finite and (their_grads := unless_refused(their_backward)):
        with quietly():
            assert_same(our_backward(), their_grads, f"gradient of {source}", tolerance, True)
    return True


def check(source, scenes):
    """Compare on drawn scenes: dicts of the arrays and options that the program may name."""
    compared = []

    @settings(max_examples=settings().max_examples // 2)  # There are hundreds of programs.
    @given(scenes)
    def agree(scene):
        compared.append(compare(source, scene))

    agree()
    assert any(compared), f"PyTorch refused {source} every time, so nothing was compared."
