"""Finite differences that know how far they can be trusted.

No one step size suits every function: a small one drowns in rounding, and a large one crosses
kinks and curves. So a slope is refuted only by a step whose own error is far below the gap.
"""

from collections.abc import Callable

import numpy as np

from ..ops.op import Value

_AGREEMENT = 1e-5  # A hundred times finer than the 0.1% error that must be caught.
_MARGIN = 10
_LADDER = 1e-9 * 6.7 ** np.arange(11)  # Uneven, so that rounding does not repeat from rung to rung.


def refuted_slopes(
    f: Callable[[float], Value],
    x: float,
    fx: Value,
    probes: Value,
    claimed: Value,
    precision: float,
    largest_slope: float,
) -> dict[int, float]:
    """The measured slopes of those rows of `probes @ f` at `x` for which `claimed` is wrong."""

    def measure(step: float) -> tuple[Value, Value, Value]:
        """The central slope, half the gap between the one-sided ones, and the rounding error."""
        above, below = f(x + step) - fx, fx - f(x - step)
        right, left = probes @ above / ((x + step) - x), probes @ below / (x - (x - step))
        # An output that did not move at all may hide a change below the rounding of 1.
        size = np.where((above == 0) & (below == 0), np.maximum(abs(fx), 1), abs(fx))
        rounding = precision * (abs(probes) @ size + abs(x * (right + left))) / step
        return (right + left) / 2, abs(right - left) / 2, rounding

    tolerance = _AGREEMENT * abs(claimed) + 1e3 * precision * largest_slope
    slope, _, rounding = measure(1e-5 * (abs(x) or 1))
    resolved = rounding <= _AGREEMENT * np.max(abs(claimed))
    if np.all((abs(slope - claimed) <= tolerance) & resolved):
        return {}

    scales = {abs(x) or 1.0} | (set() if 0.1 < abs(x) < 10 else {1.0})
    steps = np.sort([step for scale in scales for step in scale * _LADDER if x + step != x])
    slopes, gaps, roundings = map(np.stack, zip(*map(measure, steps)))
    drift = abs(np.diff(slopes, axis=0))
    drift = np.maximum(np.vstack([drift[:1], drift]), np.vstack([drift, drift[-1:]]))
    errors = gaps + drift + roundings

    if not np.isfinite(claimed).all():
        sharp = errors <= 1e-4 * np.maximum(abs(slopes), 1)
        best = np.argmax(sharp.all(axis=1))
        rows = np.flatnonzero(~np.isfinite(claimed)) if sharp[best].all() else ()
        return {int(row): slopes[best, row] for row in rows}

    misses = abs(slopes - claimed)
    confirmed = np.any((misses <= _AGREEMENT * abs(claimed)) & (claimed != 0), axis=0)
    # Once curvature or a kink outweighs rounding, a longer step only sees another function.
    too_long = (gaps > 1e3 * roundings) & (gaps > 1e-2 * np.maximum(abs(slopes), abs(claimed)))
    usable = np.cumsum(too_long & (steps > 1e-6 * min(scales))[:, None], axis=0) == 0
    refutes = usable & (misses > _MARGIN * errors + tolerance)
    best = np.argmin(np.where(refutes, errors, np.inf), axis=0)
    return {int(i): slopes[best[i], i] for i in np.flatnonzero(refutes.any(axis=0) & ~confirmed)}
