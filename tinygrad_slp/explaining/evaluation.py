"""The numbers beside each line."""

from collections.abc import Hashable

import numpy as np

from ..engine.op import Array
from .page import Line
from .symbols import Derivative, Symbol

_LEFT_OUT = (
    "An element that where, a mask or an index leaves out of the loss adds exactly 0, "
    "even times nan or inf."
)


@np.errstate(all="ignore")
def evaluate(lines: list[Line], known: dict[Hashable, Array]) -> list[str]:
    """Give each line its value, and return a note if a formula cannot be taken literally.

    Values and gradients are those of the graph and of the backward pass. Only what those do not
    hold, such as a local factor, comes from its formula, and it is added to `known`.
    """
    notes = []
    for line in lines:
        recorded, computed = _value(line.subject, known), _value(line.formula, known)
        if recorded is None and computed is not None:
            recorded = known[line.subject.key] = np.broadcast_to(computed, line.subject.shape)
        line.value = recorded
        if not isinstance(line.subject, Derivative) or recorded is None or computed is None:
            continue
        if np.any(np.isfinite(recorded) & ~np.isfinite(computed)):
            notes = [_LEFT_OUT]
    return notes


def _value(formula: Symbol | None, known: dict[Hashable, Array]) -> Array | None:
    try:
        return None if formula is None else np.asarray(formula.evaluate(known))
    except KeyError:  # It quotes a value that no rule needs and that has been overwritten.
        return None
