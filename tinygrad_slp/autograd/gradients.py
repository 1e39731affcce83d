"""`grad`: the backward walk with its results returned, not stored."""

from typing import Any

import numpy as np

from ..checks.trail import NoTrail
from ..compat.unsupported import pytorch_keywords
from ..engine.backward import owned, run_walk, seed_for
from ..engine.grad_mode import enable_grad
from ..engine.graph import Gradients
from ..engine.op import quietly
from ..engine.tensor import Tensor, apply
from ..ops.selection import tie


def as_tuple(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, (Tensor, np.ndarray)) else tuple(values)


@pytorch_keywords
def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    *,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of `outputs` for each of `inputs`. No `.grad` changes.

    With `create_graph=True` the results are tracked, so they can be differentiated in turn.
    """
    outputs, inputs = as_tuple(outputs), as_tuple(inputs)
    given = (None,) * len(outputs) if grad_outputs is None else as_tuple(grad_outputs)
    if len(given) != len(outputs) or not inputs or not only_inputs:
        raise ValueError("grad needs some inputs, only_inputs=True and a grad_output per output.")
    for position, wanted in enumerate(inputs):
        if not isinstance(wanted, Tensor) or not wanted.requires_grad:
            raise RuntimeError(
                f"Input {position} is not tracked. Set requires_grad=True on it before use."
            )
    seeds: Gradients = {}
    for output, gradient in zip(outputs, given):
        seed, node = seed_for(output, gradient, create_graph), output.graph_node()
        seeds[node] = seeds[node] + seed if node in seeds else seed
    targets = [wanted.graph_node() for wanted in inputs]
    grads = quietly().run(
        run_walk, seeds, retain_graph, create_graph, NoTrail(), Tensor.holding, set(targets)
    )

    results: list[Tensor | None] = []
    for position, (wanted, node) in enumerate(zip(inputs, targets)):
        if node not in grads and not materialize_grads:
            if not allow_unused:
                raise RuntimeError(
                    f"The outputs were not computed from input {position}. Pass the very tensor "
                    "that was used, or allow_unused=True."
                )
            results.append(None)
            continue
        result = grads[node] if node in grads else np.zeros(node.shape, node.dtype)
        if create_graph:
            with enable_grad():
                results.append(apply(tie, result, wanted))
        else:
            results.append(owned(result, Tensor.holding))
    return tuple(results)
