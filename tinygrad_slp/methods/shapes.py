"""Sizes, reshaping and reading by index."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Self, overload

import numpy as np

from ..arrays.intake import Size
from ..compat.unsupported import pytorch_methods
from ..engine.op import Shape
from ..ops import indexing, numpy_names, shapes
from ..ops.numpy_names import axes_of, axis_of
from ..tracing import all_true, plain_only
from .arithmetic import Arithmetic


def sizes_from(arguments: Sequence[Any]) -> Shape:
    """`(2, 3)` from either `f(2, 3)` or `f((2, 3))`."""
    if len(arguments) == 1 and isinstance(arguments[0], (tuple, list)):
        arguments = arguments[0]
    try:
        return tuple([operator.index(size) for size in arguments])
    except TypeError:
        raise TypeError(f"Sizes and dims are whole numbers, not {arguments!r:.80}.") from None


def _dims_used(part: Any) -> int:
    if isinstance(part, np.ndarray) and part.dtype.kind == "b":
        return part.ndim
    return 0 if part is None or part is ... else 1


@pytorch_methods
class Shapes(Arithmetic):
    __slots__ = ()

    @overload
    def size(self) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Size | int:
        return self.shape if dim is None else self.shape[axis_of(dim, self.ndim)]

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> int:
        return math.prod(self.shape)

    nelement, ndimension = numel, dim

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("A 0-d tensor has no length and no rows. Use item() for its value.")
        return self.shape[0]

    def reshape(self, *sizes: Any, shape: Any = None) -> Self:
        return self.apply_op(
            shapes.reshape, self, shape=sizes_from(sizes if shape is None else shape)
        )

    def view(self, *sizes: Any) -> Self:
        result = self.reshape(*sizes)
        if result.view_of is None and self.numel():  # A copy: a write to it would be lost.
            result.array.flags.writeable = False
        return result

    def view_as(self, other: Self) -> Self:
        return self.view(other.shape)

    def reshape_as(self, other: Self) -> Self:
        return self.reshape(other.shape)

    def clone(self) -> Self:
        return self.apply_op(shapes.clone, self)

    def is_contiguous(self) -> bool:
        plain_only("it asks how a tensor lies in memory")
        return bool(self.array.flags.c_contiguous)

    def contiguous(self) -> Self:
        return self if self.array.flags.c_contiguous else self.clone()

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Self:
        start, stop = axis_of(start_dim, self.ndim), axis_of(end_dim, self.ndim) + 1
        if start >= stop:
            raise ValueError(f"flatten got start_dim {start_dim} after end_dim {end_dim}.")
        shape = self.shape
        if stop - start == 1 and shape:
            return self
        return self.reshape(*shape[:start], math.prod(shape[start:stop]), *shape[stop:])

    def squeeze(self, dim: int | Sequence[int] | None = None) -> Self:
        axes = axes_of(dim, self.ndim)
        return self.reshape([n for i, n in enumerate(self.shape) if n != 1 or i not in axes])

    def unsqueeze(self, dim: int) -> Self:
        return numpy_names.expand_dims(self, dim)  # type: ignore[no-any-return]

    def expand(self, *sizes: Any) -> Self:
        wanted = sizes_from(sizes)
        own = (-1,) * (len(wanted) - self.ndim) + self.shape
        shape = tuple(mine if size == -1 else size for size, mine in zip(wanted, own))
        return self.apply_op(shapes.broadcast, self, shape=shape)

    def expand_as(self, other: Self) -> Self:
        return self.expand(other.shape)

    def repeat(self, *repeats: Any) -> Self:
        counts = sizes_from(repeats)
        if len(counts) < self.ndim:
            raise ValueError(f"repeat got {counts} for shape {self.shape}: give a count per dim.")
        pairs = list(zip(counts, (1,) * (len(counts) - self.ndim) + self.shape))
        spaced = self.reshape([size for _, n in pairs for size in (1, n)])
        tiled = spaced.expand([size for pair in pairs for size in pair]).clone()
        return tiled.reshape([count * n for count, n in pairs])

    def permute(self, *order: Any, dims: Any = None) -> Self:
        axes = sizes_from(order if dims is None else dims)
        return numpy_names.transpose(self, axes)  # type: ignore[no-any-return]

    def transpose(self, dim0: int, dim1: int) -> Self:
        return numpy_names.swapaxes(self, dim0, dim1)  # type: ignore[no-any-return]

    @property
    def T(self) -> Self:
        return self.apply_op(shapes.permute, self, axes=tuple(range(self.ndim))[::-1])

    def t(self) -> Self:
        if self.ndim > 2:
            raise ValueError(f"t() takes at most 2 dims, not shape {self.shape}. Use transpose.")
        return self.T

    def __getitem__(self, key: Any) -> Self:
        source, key = self._resolve(key)
        return self.apply_op(indexing.index, source, key=key)

    def _resolve(self, key: Any) -> tuple[Self, indexing.Key]:
        """The tensor and the NumPy key that mean what `self[key]` means in PyTorch."""
        parts = [self._key_part(part) for part in (key if isinstance(key, tuple) else (key,))]
        if not indexing.has_arrays(tuple(parts)):
            # With the Ellipsis, a single element is a view too.
            return self, (*parts, ...) if ... not in parts else tuple(parts)
        used = sum(_dims_used(part) for part in parts)
        if used == self.ndim:  # To NumPy, even an empty Ellipsis separates two index arrays.
            parts = [part for part in parts if part is not ...]
        if not any(type(part) is int for part in parts):
            return self, tuple(parts)
        # NumPy treats an int beside arrays as one more array; PyTorch applies ints first.
        ints: list[Any] = []
        for part in parts:
            if type(part) is int or part is ...:
                ints.append(part)
            else:
                ints += [slice(None)] * _dims_used(part)
        return self[tuple(ints)], tuple(part for part in parts if type(part) is not int)

    def _key_part(self, part: Any) -> Any:
        if type(part) is int or part is None or part is ...:
            return part
        if isinstance(part, slice):
            bounds = (part.start, part.stop, part.step)
            return slice(*[bound if bound is None else operator.index(bound) for bound in bounds])
        if isinstance(part, np.integer):
            return int(part)
        array = self.of(part).array
        if array.size and (array.dtype.kind == "f" or array.dtype == np.uint8):
            raise IndexError(f"An index holds ints or bools, not {array.dtype}. Use .long().")
        if not array.ndim and array.dtype.kind != "b":
            return int(array)
        # A private copy: the gradient must follow the index as it is now.
        return array.astype(bool if array.dtype.kind == "b" else np.int64)

    def _along(self, dim: int, index: Any) -> tuple[Any, ...]:
        """The key that picks `index` along `dim` and keeps its place along every other dim."""
        axis, index = axis_of(dim, self.ndim), self.of(index)
        index = index.reshape(1) if (index.ndim, self.ndim) == (0, 1) else index
        if index.ndim != self.ndim or index.dtype.kind != "i":
            raise ValueError(
                f"The index must be a long tensor with {self.ndim} dims, not {index.dtype} of "
                f"shape {index.shape}. Use .long() and unsqueeze({dim})."
            )
        if not all_true(index.array >= 0):
            raise IndexError("The index has a negative entry. Count positions from 0.")
        key: list[Any] = list(np.indices(index.shape, sparse=True)) or [None]
        key[axis] = index
        return tuple(key) if self.ndim else ()

    def gather(self, dim: int, index: Any) -> Self:
        picked = self[self._along(dim, index)]
        return picked if np.ndim(index) else picked.reshape(())

    def index_select(self, dim: int, index: Any) -> Self:
        rows = self.of(index).reshape(-1)
        return self[(*[slice(None)] * axis_of(dim, self.ndim), rows)]

    def nonzero(self, *, as_tuple: bool = False) -> Any:
        """The positions of the nonzero elements: a row for each, or a tensor for each dim."""
        if as_tuple:
            return tuple(map(self.holding, np.nonzero(np.atleast_1d(self.array))))
        return self.holding(np.argwhere(self.array))

    def ravel(self) -> Self:
        return self.reshape(-1)

    def _slice(self, axis: int, start: int, stop: int) -> Self:
        return self.apply_op(indexing.index, self, key=(*[slice(None)] * axis, slice(start, stop)))

    def _pieces(self, axis: int, sizes: Sequence[int]) -> Iterator[Self]:
        """Each piece's gradient is as large as what it was cut from, so cut in stages."""
        step = len(sizes) // 8 if len(sizes) > 16 and self.is_tracked else 1
        start = 0
        for first in range(0, len(sizes), step):
            group = sizes[first : first + step]
            piece = self._slice(axis, start, start + sum(group))
            yield from piece._pieces(axis, group) if len(group) > 1 else [piece]
            start += sum(group)

    def split(self, split_size: int | Sequence[int], dim: int = 0) -> tuple[Self, ...]:
        axis, length = axis_of(dim, self.ndim), self.size(dim)
        if isinstance(split_size, (list, tuple)):
            sizes = sizes_from(split_size)
        else:
            (size,) = sizes_from([split_size])
            starts = range(0, length or 1, size) if size > 0 else ()
            sizes = tuple(min(size, length - start) for start in starts)
        if sum(sizes) != length or min(sizes, default=0) < 0:
            raise ValueError(f"split got {split_size}: give positive sizes that add to {length}.")
        return tuple(self._pieces(axis, sizes))

    def chunk(self, chunks: int, dim: int = 0) -> tuple[Self, ...]:
        return self.split(math.ceil(self.size(dim) / chunks) or [0] * chunks, dim)

    def unbind(self, dim: int = 0) -> tuple[Self, ...]:
        return tuple(piece.squeeze(dim) for piece in self.split([1] * self.size(dim), dim))

    def __iter__(self) -> Iterator[Self]:
        if self.requires_grad and len(self):
            return iter(self.unbind())
        return (self[row] for row in range(len(self)))
