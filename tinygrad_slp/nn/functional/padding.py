"""Making a tensor larger at its edges."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...arrays.intake import Data
from ...arrays.sizes import sizes_from
from ...engine.tensor import Tensor
from ...functions.creation import full

_NUMPY_MODES: dict[str, Literal["reflect", "edge", "wrap"]] = {
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def pad(
    input: Data, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add elements before and after the last dims: pad is (left, right, top, bottom, ...).

    They hold `value`, or copies of the input in the modes "reflect", "replicate" and "circular".
    A negative amount removes elements.
    """
    x, amounts = Tensor.of(input), sizes_from([pad])
    if len(amounts) % 2 or len(amounts) > 2 * x.ndim:
        raise ValueError(
            f"pad needs two amounts for each padded dim of shape {x.shape}, starting with the "
            f"last, as in (left, right). It got {amounts}."
        )
    if mode != "constant" and mode not in _NUMPY_MODES:
        raise ValueError(f"pad's mode is one of {['constant', *_NUMPY_MODES]}, not {mode!r}.")
    if mode != "constant" and value:
        raise ValueError(f"pad takes a value only with mode='constant', not with {mode!r}.")
    pairs = list(zip(amounts[::2], amounts[1::2]))
    for size, (before, after) in zip(reversed(x.shape), pairs):
        removed = max(-before, 0) + max(-after, 0)
        if before + after < -size or (removed > size and mode in ("constant", "circular")):
            raise ValueError(f"pad cannot remove more than a dim's {size} elements: {amounts}.")
    if mode == "constant":
        return _filled(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1], value or 0)
    for dim, (before, after) in zip(reversed(range(x.ndim)), pairs):
        x = x.index_select(dim, Tensor.of(_sources(x.shape[dim], before, after, mode)))
    return x


def _filled(x: Tensor, pairs: list[tuple[int, int]], value: float) -> Tensor:
    shape, kept, place = [], [], []
    for size, (before, after) in zip(x.shape, pairs):
        shape.append(before + size + after)
        kept.append(slice(max(-before, 0), size - max(-after, 0)))
        place.append(slice(max(before, 0), shape[-1] - max(after, 0)))
    is_cropped = any(min(pair) < 0 for pair in pairs)
    out = full(shape, value, dtype=x.dtype)
    out[tuple(place)] = x[tuple(kept)] if is_cropped else x
    return out


def _sources(size: int, before: int, after: int, mode: str) -> Data:
    """For each position of the padded dim, the position that it copies."""
    positions = np.arange(size)
    if mode == "circular":  # This mode alone removes elements first.
        positions = positions[max(-before, 0) : size - max(-after, 0)]
        size, before, after = len(positions), max(before, 0), max(after, 0)
    most = {"reflect": size - 1, "circular": size}.get(mode, np.inf if size else 0)
    if max(before, after) > most:
        raise ValueError(
            f"pad with mode={mode!r} can add at most {most} elements at each end of a dim of size "
            f"{size}, not {max(before, after)}. Pad by less, or use mode='constant'."
        )
    positions = np.pad(positions, (max(before, 0), max(after, 0)), _NUMPY_MODES[mode])
    return positions[max(-before, 0) : len(positions) - max(-after, 0)]
