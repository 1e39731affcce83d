"""`gradcheck`: autograd's gradients against finite differences."""

import copy
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import dtypes
from ..arrays.sampling import default_generator
from ..compat.unsupported import pytorch_keywords
from ..engine.grad_mode import enable_grad
from ..engine.op import Value
from ..engine.tensor import Tensor
from ..functions.joining import cat
from ..walks.history import history, values_of
from .differences import AGREEMENT, Slopes
from .functional import pull_back

# Up to this many outputs are checked one by one; more, through a few random mixtures.
_MOST_OUTPUTS = 256
_MIXTURES = 8
_MOST_ELEMENTS = 1000  # Of a larger input, this many are drawn.


class _Problem(NamedTuple):
    run: Callable[[], Tensor]  # All the outputs, as one vector.
    variables: dict[str, Tensor]
    eps: float | None
    atol: float
    rtol: float


@enable_grad()
@pytorch_keywords
def gradcheck(
    fn: Callable[..., Any],
    inputs: Any,
    order: int = 1,
    *,
    eps: float | None = None,
    atol: float = 0.0,
    rtol: float = AGREEMENT,
    raise_exception: bool = True,
) -> bool:
    """Return True if the derivatives of a function or module are right up to `order`.

    Otherwise raise an AssertionError. It works on float64 copies. It checks a module's parameters
    and the inputs that require grad or, if none does, all the float inputs. `eps` is the first step
    to try, and a difference within `atol + rtol * |gradient|` is let pass.
    """
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"order is 1 for gradients, 2 for second derivatives; not {order!r}.")
    if not (atol >= 0 and rtol >= 0 and (eps is None or eps > 0)):
        raise ValueError("eps must be above 0, and atol and rtol at least 0. Or leave them out.")
    generator = default_generator()
    state, default_dtype = generator.get_state(), dtypes.get_default_dtype()
    given = list(inputs) if isinstance(inputs, (tuple, list)) else [inputs]
    call, variables = _on_copies(fn, given)

    def run() -> Tensor:
        generator.set_state(state)  # Dropout must draw the same mask every time.
        returned = call()
        outputs = returned if isinstance(returned, (tuple, list)) else [returned]
        tensors = [Tensor.of(y) for y in outputs if y is not None]
        floats = [y.reshape(-1) for y in tensors if y.dtype.kind == "f"]
        if not floats:
            raise ValueError("gradcheck needs a function that returns a float tensor.")
        return cat(floats)

    problem = _Problem(run, variables, eps, atol, rtol)
    try:
        dtypes.set_default_dtype(dtypes.float64)  # For the tensors that fn makes itself.
        _refuse_uncheckable(problem, given)
        for level in range(1, order + 1):
            _check(problem, "gradient" if level == 1 else f"derivative of order {level}")
            problem = _gradient_of(problem)
    except AssertionError:
        if raise_exception:
            raise
        return False
    finally:
        generator.set_state(state)
        dtypes.set_default_dtype(default_dtype)
    return True


def gradgradcheck(fn: Callable[..., Any], inputs: Any, **options: Any) -> bool:
    """PyTorch's name for `gradcheck(fn, inputs, order=2)`."""
    return gradcheck(fn, inputs, 2, **options)


def _on_copies(fn: Any, given: list[Any]) -> tuple[Callable[[], Any], dict[str, Tensor]]:
    if not callable(fn):
        raise TypeError("gradcheck takes a function, not its result: gradcheck(f, [x, y]).")
    check_all = not any(isinstance(x, Tensor) and x.requires_grad for x in given)
    is_module = hasattr(fn, "named_parameters")
    names = _argument_names(fn.forward if is_module else fn)
    arguments, variables = list(given), {}
    for position, value in enumerate(given):
        if isinstance(value, (Tensor, np.ndarray)):
            source = Tensor.of(value)
            is_float = source.dtype.kind == "f"
            arguments[position] = Tensor.holding(
                source.array.astype(float if is_float else source.dtype, "C")
            )
            if is_float and (check_all or source.requires_grad):
                name = (source.node and source.node.name) or names.get(position)
                label = f"input {position} ({name})" if name else f"input {position}"
                variables[label] = arguments[position].requires_grad_()
    if is_module:
        fn = copy.deepcopy(fn).double()
        variables |= {f"parameter {k}": p for k, p in fn.named_parameters() if p.requires_grad}
    if not variables:
        raise ValueError("gradcheck has nothing to check. Pass a float tensor or array as input.")
    # Clones, as the function may write into its arguments.
    return lambda: fn(*(x.clone() if isinstance(x, Tensor) else x for x in arguments)), variables


def _argument_names(fn: Callable[..., Any]) -> dict[int, str]:
    try:
        parameters = inspect.signature(fn).parameters.values()
    except ValueError:  # Some built-in functions do not say.
        return {}
    plain = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    return {position: name for position, name in enumerate(plain) if name != "self"}


def _refuse_uncheckable(problem: _Problem, given: list[Any]) -> None:
    """In these cases a pass would mean nothing."""
    output = problem.run()
    if not np.isfinite(output.array).all():
        raise ValueError("The output holds NaN or infinity. Use inputs where it is finite.")
    if not np.array_equal(output.array, problem.run().array):
        raise ValueError(
            "The function gave two results for one input. Draw its random numbers with tg.rand or "
            "tg.randn, which gradcheck repeats, and keep no state between calls."
        )
    used = set(history([output.graph_node()]))
    if any(isinstance(x, Tensor) and x.requires_grad and x.node in used for x in given):
        raise ValueError(
            "The function uses one of the inputs directly, but gradcheck passes it copies. Compute "
            "from the arguments, or pass the model itself: gradcheck(model, X)."
        )


def _weights(*shape: int) -> Value:
    """Neither 1 nor all positive, so that a rule which misuses `g` is caught."""
    sizes = np.random.default_rng(0).uniform(0.5, 1.5, shape)
    return sizes * np.where(np.arange(shape[-1]) % 3, 1, -1)


def _gradients(
    output: Tensor, of: dict[str, Tensor], seed: Value, more: Any = (), graph: bool = False
) -> Any:
    try:
        return pull_back((output,), (*of.values(), *more), [seed], graph)
    except (ValueError, RuntimeError) as error:
        shapes = ", ".join(f"{name} of shape {x.shape}" for name, x in of.items())
        raise AssertionError(f"The backward pass failed for {shapes}: {error}") from error


def _gradient_of(problem: _Problem) -> _Problem:
    def run() -> Tensor:
        output = problem.run()
        gradients = _gradients(output, problem.variables, _weights(len(output)), graph=True)
        return cat([gradient.reshape(-1) for gradient in gradients])

    return problem._replace(run=run)


def _check(problem: _Problem, what: str) -> None:
    fault = _first_fault(problem, what)
    if fault is None:
        return
    message, is_finite = fault
    # Exactly on a kink, a chain of correct rules can miss a slope that exists, as in
    # relu(x) - relu(-x) at 0. A wrong rule is also wrong a hair's breadth away.
    originals = {x: x.array.copy() for x in problem.variables.values()}
    rng = np.random.default_rng(0)
    for x, values in originals.items():
        sizes = np.where(values == 0, np.abs(values).max(initial=0) or 1, np.abs(values))
        x.array += 1e-4 * sizes * rng.uniform(0.5, 1, x.shape) * rng.choice([-1, 1], x.shape)
    if not is_finite or not np.isfinite(problem.run().array).all() or _first_fault(problem, what):
        raise AssertionError(message)
    for x, values in originals.items():
        x.array[...] = values


def _claims(problem: _Problem, output: Tensor, probes: Value) -> tuple[list[Value], Value, float]:
    """Autograd's slopes for each variable, each probe's rounding error, and the worst precision."""
    values = values_of(history([output.graph_node()]))
    steps = [
        Tensor.holding(value, node, True)
        for node, value in values.items()
        if node.op and node.tracked
    ]
    precisions = [float(np.finfo(x.dtype).eps) for x in [output, *steps]]
    count, rows, noise = (
        len(problem.variables),
        [],
        precisions[0] * abs(probes) @ abs(output.array),
    )
    for number, probe in enumerate(probes):
        found = [x.array for x in _gradients(output, problem.variables, probe, steps)]
        rows.append([gradient.flat[_elements(gradient.size)] for gradient in found[:count]])
        # Rounding a value on the way moves the output by that much, times the value's gradient.
        for step, precision, gradient in zip(steps, precisions[1:], found[count:]):
            moves = abs(gradient * step.array.astype(float))
            noise[number] += precision * moves[np.isfinite(moves)].sum()
    return [np.stack(column) for column in zip(*rows)], noise, max(precisions)


def _elements(size: int) -> Value:
    if size <= _MOST_ELEMENTS:
        return np.arange(size)
    return np.sort(np.random.default_rng(0).choice(size, _MOST_ELEMENTS, replace=False))


@np.errstate(all="ignore")
def _first_fault(problem: _Problem, what: str) -> tuple[str, bool] | None:
    """A message, and whether the slope that it blames is finite."""
    output = problem.run()
    size, one_by_one = len(output), len(output) <= _MOST_OUTPUTS
    if not size:
        return None
    probes = np.diag(_weights(size)) if one_by_one else _weights(_MIXTURES, size)
    weights = probes.diagonal() if one_by_one else np.ones(_MIXTURES)
    claims, noise, precision = _claims(problem, output, probes)

    for (name, x), claimed in zip(problem.variables.items(), claims):
        # Autograd rounds too: a true 0 can come out as what is left of its largest terms.
        floor = 1e3 * precision * abs(claimed[np.isfinite(claimed)]).max(initial=0)
        for position, slopes in zip(_elements(x.numel()), claimed.T):
            start = x.array.flat[position]

            def output_at(value: float, array: Value = x.array, at: int = position) -> Value:
                array.flat[at] = value
                return problem.run().array

            refuted = Slopes(output_at, start, output.array, probes, noise).refuted(
                slopes,
                floor + problem.atol * abs(weights) + problem.rtol * abs(slopes),
                problem.eps or 1e-5 * (abs(start) or 1),
            )
            x.array.flat[position] = start
            for row, measured in refuted.items():
                element = tuple(map(int, np.unravel_index(position, x.shape)))
                of = f"output element {row}" if one_by_one else "a mixture of the outputs"
                message = (
                    f"Wrong {what} for {name}, element {element} = {start:.9g}: autograd gives "
                    f"{slopes[row] / weights[row] + 0:.9g}, finite differences give "
                    f"{measured / weights[row] + 0:.9g} (slope of {of})."
                )
                return message, bool(np.isfinite(slopes[row]))
    return None
