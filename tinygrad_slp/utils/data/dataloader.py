"""Cutting a data set into batches."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ...arrays import dtypes
from ...arrays.intake import to_array
from ...arrays.sampling import Generator, sample
from ...engine.tensor import Tensor, apply
from ...functions.creation import as_tensor
from ...functions.joining import stack
from ...ops.indexing import index
from .dataset import Subset, TensorDataset

T_co = TypeVar("T_co", covariant=True)
Rows = NDArray[np.int64]


class _Indexable(Protocol[T_co]):
    def __getitem__(self, index: Any, /) -> T_co: ...


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack a list of items into one item of the same structure."""
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, Mapping):
        return {key: default_collate([item[key] for item in batch]) for key in first}
    if isinstance(first, (tuple, list)):
        if len({len(item) for item in batch}) != 1:
            raise ValueError("The items of a batch differ in length. Pad them, or use collate_fn.")
        fields = [default_collate(field) for field in zip(*batch)]
        return type(first)(*fields) if hasattr(first, "_fields") else fields
    if isinstance(first, Tensor):
        if any(not isinstance(item, Tensor) or item.requires_grad for item in batch):
            return stack(batch)
        batch = [item.array for item in batch]
    elif any(hasattr(kind, "mask") for kind in set(map(type, batch))):
        for item in batch:  # Stacking would uncover masked elements, which this refuses.
            to_array(item)
    return as_tensor(list(batch), dtypes.float64 if isinstance(first, float) else None)


class DataLoader(Generic[T_co]):
    """Yields batches. It always works in this process, whatever `num_workers` says."""

    def __init__(
        self,
        dataset: _Indexable[T_co],
        batch_size: int = 1,
        shuffle: bool | None = False,
        sampler: Iterable[int] | None = None,
        *,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        persistent_workers: bool = False,
        prefetch_factor: int | None = None,
        worker_init_fn: Any = None,
    ) -> None:
        if not isinstance(batch_size, (int, np.integer)) or batch_size < 1:
            raise ValueError(f"batch_size must be a whole number of 1 or more, not {batch_size!r}.")
        if not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
            raise TypeError(
                "A data set needs __len__ and __getitem__. Use TensorDataset or a list."
            )
        if hasattr(dataset, "columns"):
            raise TypeError("A data frame is indexed by column. Use TensorDataset(frame).")
        if not timeout >= 0:
            raise ValueError(f"timeout must be 0 or more seconds, not {timeout}.")
        if shuffle and sampler is not None:
            raise ValueError("A sampler sets the order itself. Leave shuffle out.")
        self.dataset = cast(Any, dataset)
        self.batch_size, self.drop_last = int(batch_size), drop_last
        self.shuffle, self.generator, self.collate_fn = shuffle, generator, collate_fn
        self.sampler: Any = range(len(self.dataset)) if sampler is None else sampler
        self.num_workers, self.timeout = num_workers, timeout
        self._in_order = sampler is None

    def __len__(self) -> int:
        batches = len(self.dataset if self._in_order else self.sampler) / self.batch_size
        return math.floor(batches) if self.drop_last else math.ceil(batches)

    def __iter__(self) -> Iterator[Any]:
        size, count = self.batch_size, len(self.dataset)
        starts = range(0, count, size)
        if self.shuffle:
            order = sample(self.generator, "permutation", count)
            batches: Iterable[Rows] = (order[start : start + size] for start in starts)
        elif self._in_order:
            batches = (np.arange(start, min(start + size, count)) for start in starts)
        else:
            batches = _in_batches(iter(self.sampler), size)
        return (self._batch(rows) for rows in batches if len(rows) == size or not self.drop_last)

    def _batch(self, rows: Rows) -> Any:
        source = self.dataset
        while type(source) is Subset:
            source, rows = source.dataset, _looked_up(source.indices, rows)
        if type(source).__getitem__ is TensorDataset.__getitem__ and not self.collate_fn:
            return [_rows_of(x, rows) for x in source.tensors]
        return (self.collate_fn or default_collate)([source[row] for row in rows.tolist()])


def _rows_of(data: Tensor, rows: Rows) -> Tensor:
    """`data[rows]`. `take` is quicker, unless it must first make `data` contiguous."""
    if data.requires_grad or not data.array.flags.c_contiguous:
        return apply(index, data, key=(rows,))
    return Tensor.holding(data.array.take(rows, 0))


def _as_rows(positions: Iterable[Any]) -> Rows:
    """Refuses a float, which NumPy would round down: weights are not positions."""
    return np.fromiter(map(operator.index, positions), np.int64)


def _in_batches(positions: Iterator[int], size: int) -> Iterator[Rows]:
    while len(rows := _as_rows(itertools.islice(positions, size))):
        yield rows


def _looked_up(indices: Any, rows: Rows) -> Rows:
    """`indices[rows]`, at a cost that does not grow with the length of `indices`."""
    if isinstance(indices, (list, tuple, range)):
        return _as_rows(map(indices.__getitem__, rows.tolist()))
    indices = indices.array if isinstance(indices, Tensor) else np.asanyarray(indices)
    return _as_rows(to_array(indices[rows]).tolist())
