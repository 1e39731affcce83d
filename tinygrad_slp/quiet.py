"""Arithmetic without NumPy's warnings. `backward()` reports the NaNs and infinities that matter."""

import functools
from contextvars import Context, copy_context

import numpy as np

# NumPy keeps its error state in a context variable, the only one that this empty context gains.
_probe = Context()
_probe.run(np.seterr, all="ignore")
((_ERROR_STATE, _IGNORE_ALL),) = _probe.items()

# `token = silence()` turns NumPy's warnings off until `restore(token)`.
silence = functools.partial(_ERROR_STATE.set, _IGNORE_ALL)
restore = _ERROR_STATE.reset


def quietly() -> Context:
    """The caller's context with NumPy's warnings off: `quietly().run(f, *args)`.

    It does what `np.errstate(all="ignore")` does, at a fraction of the cost.
    """
    context = copy_context()
    context.run(silence)
    return context
