"""Each stage on its own."""

import dis

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_slp as tg
from tinygrad_slp.compiler.capture import bytecode
from tinygrad_slp.compiler.capture.changes import Changes
from tinygrad_slp.compiler.capture.recorder import Recorder
from tinygrad_slp.compiler.capture.trace import trace
from tinygrad_slp.compiler.program import passes
from tinygrad_slp.compiler.program.fusion import fuse
from tinygrad_slp.compiler.program.instructions import Refusal

from ..op_cases import CASES
from .pair import assert_same, observed, was_replayed


def test_an_unknown_opcode_is_refused(monkeypatch):
    code = (lambda x: -x + 12345).__code__
    assert "UNARY_NEGATIVE" in [x.opname for x in dis.get_instructions(code)]
    monkeypatch.setattr(bytecode, "_ALLOWED", bytecode._ALLOWED - {"UNARY_NEGATIVE"})
    with pytest.raises(Refusal) as caught:
        bytecode.summarize.__wrapped__(code)
    assert "UNARY_NEGATIVE" in caught.value.reason
    assert caught.value.place == (__file__, code.co_firstlineno)


def test_sgd_runs_on_recording_arrays_and_changes_nothing():
    w = tg.ones(3, requires_grad=True)
    opt, w.grad = tg.SGD([w], lr=0.5), tg.ones(3)
    opt.step()
    attempt = trace(opt.step, (), {}, False, set(), Changes())
    assert [step.name for step in attempt.program][-2:] == ["multiply", "subtract"]
    assert w.tolist() == [0.5] * 3


def test_constants_are_folded_and_unused_results_dropped():
    recorder = Recorder(False)
    x = recorder.on_input(np.ones(3))
    np.exp(x)
    result = x * np.sqrt(recorder.new_array(np.full(3, 4.0)))
    kept = {result.buffer}
    (step,) = passes.drop_unused(passes.fold_constants(recorder.program, kept), kept)
    assert step.name == "multiply" and step.inputs[1].array().tolist() == [2, 2, 2]


@pytest.mark.parametrize(("size", "blocks"), [(100, 3), (100_000, 2)])
def test_memory_is_reused_once_a_value_is_dead(size, blocks):
    recorder = Recorder(False)
    x = recorder.on_input(np.ones(size))
    for _ in range(10):
        x = np.sin(x)
    passes.allocate(recorder.program, {x.buffer})
    assert len({id(step.out.buffer.memory) for step in recorder.program}) == blocks


def test_a_run_of_maps_is_one_loop_unless_it_reads_across_elements():
    recorder = Recorder(True)
    h = np.tanh(recorder.on_input(np.ones((8, 8))) + np.ones(8)) * 2
    result = h + h.T
    first, second = fuse(recorder.program, {result.buffer}, lambda step: True)
    assert [step.name for step in first.steps] == ["add", "tanh", "multiply"]
    assert len(first.in_registers) == 2 and len(second.steps) == 1


def replayed_like_plain(function, *arrays):
    """TracedArray on other values than those that it is then compared on."""
    compiled = tg.compile(function)
    compiled(*[tg.tensor(np.flip(array).copy()) for array in arrays])
    result, replayed = was_replayed(compiled, *map(tg.tensor, arrays))
    assert replayed
    return result, function(*map(tg.tensor, arrays))


@pytest.mark.parametrize("name", CASES)
def test_every_rule_is_recorded_at_first_and_second_order(name, backend):
    @settings(max_examples=max(settings().max_examples // (12 if backend == "llvm" else 3), 1))
    @given(CASES[name])
    def check(case):
        function, arrays = case
        # The cases are written for tests, not as steps, so the recorder is told to trust them.

        def gradients(*inputs):
            return run(function, inputs)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                "tinygrad_slp.compiler.capture.twins.is_trusted",
                lambda x: x is run or x is function,
            )
            try:
                compiled, plain = replayed_like_plain(gradients, *arrays)
            except tg.CompileWarning as warning:
                assert name in ("index", "put", "scatter_add") and "mask" in str(warning)
                return
        assert_same(observed(plain), observed(compiled))

    check()


def run(function, inputs):
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    tracked, out = [x for x in inputs if x.requires_grad], function(*inputs)
    results = [out]
    for _ in range(2 if out.requires_grad else 0):
        grads = tg.autograd.grad(
            out.sin().sum(), tracked, create_graph=True, materialize_grads=True
        )
        out = tg.cat([grad.reshape(-1) for grad in grads])
        results.append(out)
    if results[0].requires_grad:
        results += tg.autograd.grad(results[0].sin().sum(), tracked, materialize_grads=True)
    return [x.detach().clone() for x in results]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "name", ["exp", "expm1", "tanh", "sigmoid", "relu", "log", "log1p", "abs", "sqrt", "sign"]
)
def test_elementary_functions_over_their_whole_range(name, dtype):
    info = np.finfo(dtype)
    sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 120)
    edge = np.log(float(info.max)) * np.linspace(0.99, 1.1, 40)
    values = np.concatenate([sizes, edge, np.linspace(0, 25, 301), [0.999, 1.001, np.inf, np.nan]])
    function = getattr(tg, name)
    compiled, plain = replayed_like_plain(
        lambda x: function(x), np.concatenate([values, -values]).astype(dtype)
    )
    np.testing.assert_allclose(compiled, plain, rtol=4 * info.eps, atol=info.tiny)


@given(
    st.tuples(*[st.integers(1, 53)] * 3),
    st.tuples(st.booleans(), st.booleans()),
    st.sampled_from(["float32", "float64"]),
)
def test_products_and_reductions_of_any_shape_and_layout(sizes, flips, dtype):
    def function(a, b):
        a, b = a.T if flips[0] else a, b.T if flips[1] else b
        return a @ b, a @ b[:, 0], a[0] @ b, a.amax(0), a.amin(1), a[::2].sum(), (a > 0).sum(0)

    rng = np.random.default_rng(0)
    shapes = [shape[::-1] if flip else shape for shape, flip in zip([sizes[:2], sizes[1:]], flips)]
    # Small integers, so that every order of summation gives the very same result.
    arrays = [rng.integers(-9, 9, shape).astype(dtype) for shape in shapes]
    for compiled, plain in zip(*replayed_like_plain(function, *arrays)):
        np.testing.assert_array_equal(compiled.numpy(), plain.numpy(), strict=True)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda a, b: a @ b, [(3, 65_536), (65_536, 4)]),
        (lambda a, b: a @ b, [(2, 70_001), (70_001,)]),
        (lambda a, b: a.T @ b, [(70_001, 9), (70_001,)]),
        (lambda a, b: a.sum() * b, [(1_000_003,), (1,)]),
        (lambda a, b: a.sum(0) * b, [(70_001, 3), (1,)]),
        (lambda a, b: a[:, :3].mean() * b, [(70_001, 5), (1,)]),
    ],
)
def test_deep_products_and_long_sums_stay_accurate(function, shapes, backend):
    """Equal terms are the worst case: each addition rounds the same way."""
    arrays = [np.full(shape, 0.1, "float32") for shape in shapes]
    compiled, plain = replayed_like_plain(function, *arrays)
    exact = function(*[array.astype(float) for array in arrays])
    allowed = 5e-6 if backend == "llvm" else max(5e-6, 2 * np.abs(plain.numpy() / exact - 1).max())
    np.testing.assert_allclose(compiled, exact, rtol=allowed)


@pytest.mark.parametrize("index", [0, [0]])
def test_index_select_on_a_number(index):
    arrays = np.array(2.0), np.array(index)
    assert_same(*observed(replayed_like_plain(lambda x, i: x.index_select(0, i), *arrays)))


def test_taking_from_an_array_with_no_axes():
    compiled = tg.compile(lambda x, rows: x.take(rows, 0))
    for number in (2.0, 3.0):
        assert compiled(np.array(number), np.array([0, -1])).tolist() == [number] * 2
