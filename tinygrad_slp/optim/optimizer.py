"""What every optimizer does: clear the gradients, and move the parameters against them."""

from collections.abc import Callable
from typing import Any

from ..engine.grad_mode import enable_grad
from ..engine.op import Array
from ..quiet import restore, silence
from .bookkeeping import Bookkeeping
from .bundle import Entry

__all__ = ["Optimizer"]


class Optimizer(Bookkeeping):
    """Trains the parameters in `param_groups`: dicts of "params" and their settings, such as "lr".

    `state[param]` is what it remembers of a parameter from step to step, such as its momentum.
    """

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradients, since `backward()` adds to those that are there."""
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param.stored_grad = None
                else:
                    param.clear_grad()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient, after calling `closure` for the loss."""
        loss = None if closure is None else enable_grad()(closure)()
        # `weights` is a parameter's own array and `grad` that of its `.grad`. They are not tensors,
        # so the update is no part of any graph. `settings` are its group's: lr, momentum and so on.
        updates = self._begin_step()
        token = silence()  # No warnings from NumPy.
        try:
            for weights, grad, state, settings in updates:
                self.update(weights, grad, state, **settings)
        finally:
            restore(token)
        return loss

    def update(
        self, weights: Array, grad: Array, state: Entry, *args: Any, **settings: Any
    ) -> None:
        """Change one parameter's array in place. Each optimizer has its own rule."""
        raise NotImplementedError(f"{type(self).__name__} has no step method. Write one.")
