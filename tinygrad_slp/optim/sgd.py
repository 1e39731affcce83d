"""Gradient descent."""

from typing import Any

import numpy as np

from ..compat.unsupported import pytorch_methods
from ..engine.op import Value
from ..tracing import as_float
from .bundle import Bundle
from .optimizer import Group, Optimizer


@pytorch_methods
class SGD(Optimizer):
    """`p -= lr * p.grad`, with momentum and weight decay if asked for."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (not momentum or dampening):
            raise ValueError("nesterov needs a momentum above 0 and no dampening.")
        settings = {"momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(
            params, {"lr": lr, **settings, "weight_decay": weight_decay, "maximize": maximize}
        )

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return ("momentum_buffer",) if group["momentum"] else ()

    def _change(self, group: Group, lr: float, grad: Value, bundle: Bundle) -> Value:
        if momentum := group["momentum"]:
            velocity = bundle.arrays["momentum_buffer"]
            velocity *= momentum
            if dampening := group["dampening"]:  # The first step is not dampened.
                velocity += grad * (1 - dampening * as_float(bundle.steps > 1))
            else:
                velocity += grad
            grad = grad + momentum * velocity if group["nesterov"] else velocity
        return np.multiply(grad, lr, bundle.scratch)
