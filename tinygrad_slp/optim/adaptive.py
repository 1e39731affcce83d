"""Optimizers that scale each element's step by the recent size of its gradient.

They work in place on one scratch array: on a large layer, temporaries would double the time.
"""

from typing import Any

import numpy as np

from ..compat.unsupported import pytorch_methods
from ..engine.op import Value, constant
from ..tracing import as_float
from .bundle import Bundle
from .optimizer import Group, Optimizer


def _blend(average: Value, latest: Value, decay: float, scratch: Value) -> None:
    """Move an exponential average towards its latest value."""
    np.multiply(latest, constant(1 - decay, latest.dtype), scratch)
    average *= constant(decay, latest.dtype)
    average += scratch


@pytorch_methods
class Adam(Optimizer):
    """Steps by the average gradient over the root of the average squared gradient."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        settings = {"betas": tuple(betas), "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, {"lr": lr, **settings, "amsgrad": amsgrad, "maximize": maximize})

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 3 if group["amsgrad"] else 2]

    def _change(self, group: Group, lr: float, grad: Value, bundle: Bundle) -> Value:
        beta1, beta2 = map(float, group["betas"])
        # Both averages start at 0, so early on they are too small by these factors.
        steps = as_float(bundle.steps)
        warmth, square_warmth = 1 - beta1**steps, (1 - beta2**steps) ** 0.5
        rate, eps = lr * square_warmth / warmth, float(group["eps"]) * square_warmth

        mean, square = bundle.arrays["exp_avg"], bundle.arrays["exp_avg_sq"]
        change = np.square(grad, bundle.scratch)
        _blend(square, change, beta2, change)
        _blend(mean, grad, beta1, change)
        if group["amsgrad"]:
            largest = bundle.arrays["max_exp_avg_sq"]
            square = np.maximum(largest, square, out=largest)
        np.sqrt(square, change)
        change += eps
        np.divide(mean, change, change)
        change *= rate
        return change


@pytorch_methods
class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, not through the gradient."""

    _decays_gradient = False

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, **options)


@pytorch_methods
class RMSprop(Optimizer):
    """Steps by the gradient over the root of the average squared gradient."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
    ) -> None:
        settings = {"alpha": alpha, "eps": eps, "momentum": momentum, "centered": centered}
        super().__init__(
            params, {"lr": lr, **settings, "weight_decay": weight_decay, "maximize": maximize}
        )

    def _state_names(self, group: Group) -> tuple[str, ...]:
        wanted = {
            "square_avg": 1,
            "momentum_buffer": group["momentum"],
            "grad_avg": group["centered"],
        }
        return tuple(name for name, is_wanted in wanted.items() if is_wanted)

    def _change(self, group: Group, lr: float, grad: Value, bundle: Bundle) -> Value:
        square, alpha = bundle.arrays["square_avg"], float(group["alpha"])
        change = np.square(grad, bundle.scratch)
        _blend(square, change, alpha, change)
        if group["centered"]:
            mean = bundle.arrays["grad_avg"]
            _blend(mean, grad, alpha, change)
            square = np.subtract(square, np.square(mean, change), change)
        np.sqrt(square, change)
        change += float(group["eps"])
        direction = np.divide(grad, change, change)
        if group["momentum"]:
            direction = bundle.arrays["momentum_buffer"]
            direction *= group["momentum"]
            direction += change
        return np.multiply(direction, lr, change)
