"""Which steps are examined for mistakes.

A training loop builds the same graph on every step, and examining it costs a good part of a small
step. So a backward pass is examined while it looks new, and then only now and again.
"""

import warnings
from collections.abc import Hashable

_WHILE_NEW, _AGAIN_AFTER = 4, 1000  # Passes of the same look.
# In a program whose every pass looks new, one in a hundred is examined, after a first burst.
_PASSES_EACH, _BURST = 100, 200
_DATA_EVERY = 250


class Schedule:
    """Counts backward passes, never time, so that a run warns at the same step each time."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        """Treat every graph as new."""
        self._passes = self._last_examined = 0
        self._paid_up_to = -_BURST * _PASSES_EACH
        self._seen: dict[Hashable, int] = {}
        self._filters = warnings.filters

    def is_due(self, look: Hashable) -> bool:
        """Whether to examine a pass. Passes of the same `look` are taken to have the same graph."""
        if self._filters is not warnings.filters:  # Someone has begun to listen for warnings.
            self.restart()
        self._passes += 1
        seen = self._seen[look] = self._seen.get(look, 0) + 1
        if seen > _WHILE_NEW and seen % _AGAIN_AFTER:
            return False
        if len(self._seen) > _BURST:
            self._seen.clear()
        now = self._passes
        if now < self._paid_up_to:
            return False
        self._paid_up_to = max(self._paid_up_to, now - _BURST * _PASSES_EACH) + _PASSES_EACH
        self._last_examined = now
        return True

    def is_data_due(self) -> bool:
        """Whether to look at this step's data: while graphs are new, and then every few steps."""
        since = self._passes - self._last_examined
        return since % _DATA_EVERY == 0 or self._filters is not warnings.filters
