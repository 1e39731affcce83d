"""`gradcheck`: autograd's gradients against finite differences."""

import copy
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.functions import cat
from ..core.grad_mode import enable_grad
from ..core.graph import history
from ..core.sampling import default_generator
from ..core.tensor import Tensor, as_input, wrap
from ..core.unsupported import checked
from ..ops.op import Value
from .differences import refuted_slopes
from .functional import pull_back

# Up to this many outputs are checked one by one; more, through a few random mixtures.
_MOST_OUTPUTS = 256
_MIXTURES = 8


class _Problem(NamedTuple):
    run: Callable[[], Tensor]  # All the outputs, as one vector.
    variables: dict[str, Tensor]


@checked
@enable_grad()
def gradcheck(fn: Callable[..., Any], inputs: Any, order: int = 1) -> bool:
    """Return True if the derivatives of a function or module are right up to `order`.

    Otherwise raise an AssertionError. It works on float64 copies. It checks a module's parameters
    and the inputs that require grad or, if none does, all the float inputs.
    """
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"order is 1 for gradients, 2 for second derivatives; not {order!r}.")
    generator = default_generator()
    state = generator.get_state()
    call, variables = _on_copies(fn, inputs)

    def run() -> Tensor:
        generator.set_state(state)  # Dropout must draw the same mask every time.
        returned = call()
        outputs = returned if isinstance(returned, (tuple, list)) else [returned]
        floats = [y.reshape(-1) for y in map(as_input, outputs) if y.dtype.kind == "f"]
        if not floats:
            raise ValueError("gradcheck needs a function that returns a float tensor.")
        return cat(floats)

    problem = _Problem(run, variables)
    try:
        if not np.isfinite(run()._array).all():
            raise ValueError("The output holds NaN or infinity. Use inputs where it is finite.")
        for level in range(1, order + 1):
            _check(problem, "gradient" if level == 1 else f"derivative of order {level}")
            problem = _gradient_of(problem)
    finally:
        generator.set_state(state)
    return True


def _on_copies(fn: Any, inputs: Any) -> tuple[Callable[[], Any], dict[str, Tensor]]:
    given = list(inputs) if isinstance(inputs, (tuple, list)) else [inputs]
    check_all = not any(isinstance(x, Tensor) and x.requires_grad for x in given)
    is_module = hasattr(fn, "named_parameters")
    code = getattr(inspect.unwrap(fn.forward if is_module else fn), "__code__", None)
    names = [x for x in code.co_varnames[: code.co_argcount] if x != "self"] if code else []
    variables = {}
    for position, value in enumerate(given):
        if isinstance(value, (Tensor, np.ndarray)):
            source = as_input(value)
            is_float = source.dtype.kind == "f"
            given[position] = wrap(source._array.astype(float if is_float else source.dtype, "C"))
            if is_float and (check_all or source.requires_grad):
                name = (source._node and source._node.name) or "".join(names[position:][:1])
                label = f"input {position} ({name})" if name else f"input {position}"
                variables[label] = given[position].requires_grad_()
    if is_module:
        fn = copy.deepcopy(fn).double()
        variables |= {f"parameter {k}": p for k, p in fn.named_parameters() if p.requires_grad}
    if not variables:
        raise ValueError("gradcheck has nothing to check. Pass a float tensor or array as input.")
    # Clones, as the function may write into its arguments.
    return lambda: fn(*(x.clone() if isinstance(x, Tensor) else x for x in given)), variables


def _weights(*shape: int) -> Value:
    """Neither 1 nor all positive, so that a rule which misuses `g` is caught."""
    sizes = np.random.default_rng(0).uniform(0.5, 1.5, shape)
    return sizes * np.where(np.arange(shape[-1]) % 3, 1, -1)


def _gradients(output: Tensor, problem: _Problem, seed: Value, create_graph: bool) -> Any:
    try:
        return pull_back((output,), tuple(problem.variables.values()), [seed], create_graph)
    except (ValueError, RuntimeError) as error:
        shapes = ", ".join(f"{name} of shape {x.shape}" for name, x in problem.variables.items())
        raise AssertionError(f"The backward pass failed for {shapes}: {error}") from error


def _gradient_of(problem: _Problem) -> _Problem:
    def run() -> Tensor:
        output = problem.run()
        gradients = _gradients(output, problem, _weights(len(output)), True)
        return cat([gradient.reshape(-1) for gradient in gradients])

    return _Problem(run, problem.variables)


def _check(problem: _Problem, what: str) -> None:
    fault = _first_fault(problem, what)
    if fault is None:
        return
    message, is_finite = fault
    # Exactly on a kink, a chain of correct rules can miss a slope that exists, as in
    # relu(x) - relu(-x) at 0. A wrong rule is also wrong a hair's breadth away.
    originals = {x: x._array.copy() for x in problem.variables.values()}
    rng = np.random.default_rng(0)
    for x, values in originals.items():
        sizes = np.where(values == 0, np.abs(values).max(initial=0) or 1, np.abs(values))
        x._array += 1e-4 * sizes * rng.uniform(0.5, 1, x.shape) * rng.choice([-1, 1], x.shape)
    if not is_finite or not np.isfinite(problem.run()._array).all() or _first_fault(problem, what):
        raise AssertionError(message)
    for x, values in originals.items():
        x._array[...] = values


@np.errstate(all="ignore")
def _first_fault(problem: _Problem, what: str) -> tuple[str, bool] | None:
    output = problem.run()
    size, one_by_one = len(output), len(output) <= _MOST_OUTPUTS
    if not size:
        return None
    probes = np.diag(_weights(size)) if one_by_one else _weights(_MIXTURES, size)
    rows = [_gradients(output, problem, probe, False) for probe in probes]
    floats = [node.dtype for node in history([output._current_node()]) if node.op]
    precision = max(float(np.finfo(dtype).eps) for dtype in [output.dtype, *floats])
    claims = [np.stack([row[i]._array for row in rows]) for i in range(len(problem.variables))]
    largest = max(np.abs(c[np.isfinite(c)]).max(initial=0) for c in claims)

    for (name, x), claimed in zip(problem.variables.items(), claims):
        for element in np.ndindex(x.shape):
            start = x._array[element]

            def output_at(value: float, array: Value = x._array, at: Any = element) -> Value:
                array[at] = value
                return problem.run()._array

            slopes = claimed[(slice(None), *element)]
            refuted = refuted_slopes(
                output_at, start, output._array, probes, slopes, precision, largest
            )
            x._array[element] = start
            for row, measured in refuted.items():
                weight = probes[row, row] if one_by_one else 1
                of = f"output element {row}" if one_by_one else "a mixture of the outputs"
                message = (
                    f"Wrong {what} for {name}, element {element} = {start:.9g}: autograd gives "
                    f"{slopes[row] / weight + 0:.9g}, finite differences give "
                    f"{measured / weight + 0:.9g} (slope of {of})."
                )
                return message, bool(np.isfinite(slopes[row]))
    return None
