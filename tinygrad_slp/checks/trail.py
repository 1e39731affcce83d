"""What the backward walk leaves behind, so that a NaN in a gradient can be traced to its op."""

from typing import Any

from ..tracing import all_finite

# The walk has the trail thinned once it is this long, or is given a gradient of this many bytes.
LONGEST, LARGEST = 48, 2**18


class Trail(list[tuple[Any, Any, Any]]):
    """(node, input, the gradient that the node gave that input), looked at only if needed."""

    spoiled_by: dict[Any, Any] | None = None

    def thin(self) -> None:
        """Keep only which nodes handed on a NaN or an infinity."""
        self.spoiled_by = self.spoiled_by or {}
        for node, source, share in self:
            if not all_finite([getattr(share, "array", share)]):
                self.spoiled_by[source] = node
        self.clear()


class NoTrail(Trail):
    def thin(self) -> None:
        self.clear()
