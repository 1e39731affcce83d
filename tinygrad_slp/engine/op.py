"""The record that describes one differentiable operation."""

import contextvars
import functools
from collections.abc import Callable, Sequence
from inspect import CO_VARARGS
from typing import Any

import numpy as np
from numpy import ndarray

# What a rule is handed: an array, a tensor, a symbol or a recording array.
Value = Any
Rule = Callable[..., Value]
Shape = tuple[int, ...]
# The inputs that want a gradient; whether their rules read the output; the inputs that none reads.
Plan = tuple[tuple[int, ...], bool, tuple[int, ...]]

# `quietly().run(f, *args)` is np.errstate at a tenth of the cost. Overflow and log(0) give inf
# without a NumPy warning, and backward() reports those that matter.
with np.errstate(all="ignore"):
    quietly = contextvars.copy_context().copy


class Op:
    """A name, a forward function on arrays, and one derivative rule for each input.

    A rule is `rule(g, out, *inputs, **options)`: given `g`, the gradient of the output, it returns
    the gradient of its input. `None` marks an input that has none, such as a mask.

    `reads` lists, for each rule, the parameters whose *values* it uses (by default, all). Only
    those are kept for backward; other inputs arrive as stand-ins with `shape`, `ndim` and `dtype`.
    `forward` may return `(out, *spare)`: a first-order rule then gets the spare values after its
    inputs, and every other reading recomputes them, so their parameters default to `None`.
    Integer inputs are cast to floats unless `integers` is set. `hint` ends a shape error.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Value],
        *rules: Rule | None,
        reads: Sequence[str] | None = None,
        integers: bool = False,
        view: bool = False,
        hint: str = "Compared from the right, sizes must be equal or 1: reshape one input.",
    ) -> None:
        self.name = name
        self.forward = forward
        self.rules = rules
        self.integers = integers
        self.view = view
        self.hint = hint
        for rule in rules:
            code = getattr(rule, "__code__", None)
            if code and code.co_argcount < 2 + len(rules) and not code.co_flags & CO_VARARGS:
                raise TypeError(
                    f"Each rule of {name} takes g, out and then every input: for two inputs, "
                    "lambda g, out, a, b: ..."
                )
        if reads is None:
            self.reads = (tuple(range(len(rules) + 1)),) * len(rules)
        elif isinstance(reads, str) or len(reads) != len(rules):
            raise ValueError(f'{name} needs one string in reads for each rule, as ["b", "out a"].')
        else:
            self.reads = tuple(_slots(rule, names) for rule, names in zip(rules, reads))
        self.numeric = tuple(position for position, rule in enumerate(rules) if rule)
        self.widens = not integers and not isinstance(forward, np.ufunc)
        self.has_masks = None in rules
        self.plans: dict[int, Plan] = {}

    def plan(self, tracked_bits: int) -> Plan:
        """In binary, the key is a 1 and then a digit for each input: 1 if it is tracked."""
        flags = bin(tracked_bits)[3:]
        if self.rules and len(flags) != len(self.rules):
            raise TypeError(f"{self.name} has {len(self.rules)} rules, so give it as many inputs.")
        tracked = tuple(i for i, rule in enumerate(self.rules) if rule and flags[i] == "1")
        read = {slot for position in tracked for slot in self.reads[position]}
        unread = tuple(i for i in range(len(flags)) if i + 1 not in read)
        self.plans[tracked_bits] = (tracked, 0 in read, unread)
        return self.plans[tracked_bits]

    def __call__(self, *inputs: Value, **options: Any) -> Value:
        """Run on arrays, unless an input (a tensor or a symbol) has its own way to apply ops."""
        for value in inputs:
            if type(value) is not ndarray and hasattr(value, "apply_op"):
                return value.apply_op(self, *inputs, **options)
        out = self.forward(*inputs, **options)
        return out[0] if type(out) is tuple else out

    def __repr__(self) -> str:
        return f"Op({self.name!r})"


@functools.lru_cache(maxsize=256)
def constant(value: float, dtype: np.dtype[Any], shape: Shape = ()) -> Value:
    """A shared, read-only array. NumPy takes one faster than it takes a Python number."""
    array = np.full(shape, value, dtype)
    array.flags.writeable = False
    return array


def _slots(rule: Rule | None, names: str) -> tuple[int, ...]:
    """Where the named parameters stand in `(out, *inputs)`."""
    if rule is None:
        return ()
    parameters = rule.__code__.co_varnames[1 : rule.__code__.co_argcount]
    if unknown := set(names.split()) - set(parameters):
        raise ValueError(f"reads names {sorted(unknown)}; choose from the rule's {parameters}.")
    return tuple(parameters.index(name) for name in names.split())
