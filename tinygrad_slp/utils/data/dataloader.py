"""Cutting a data set into batches."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...arrays import dtypes
from ...arrays.sampling import Generator, sample
from ...compat.unsupported import pytorch_methods
from ...engine.op import Value
from ...engine.tensor import Tensor, apply
from ...functions.creation import as_tensor
from ...functions.joining import stack
from ...ops.indexing import index
from .dataset import Subset, TensorDataset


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
    return as_tensor(list(batch), dtypes.float64 if isinstance(first, float) else None)


@pytorch_methods
class DataLoader:
    """Yields batches. It always works in this process, whatever `num_workers` says."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = False,
        sampler: Iterable[int] | None = None,
        *,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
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
        if shuffle and sampler is not None:
            raise ValueError("A sampler sets the order itself. Leave shuffle out.")
        self.dataset, self.batch_size, self.drop_last = dataset, int(batch_size), drop_last
        self.shuffle, self.generator, self.collate_fn = shuffle, generator, collate_fn
        self.sampler: Any = range(len(dataset)) if sampler is None else sampler
        self.num_workers = num_workers
        self._in_order = sampler is None

    def __len__(self) -> int:
        batches = len(self.dataset if self._in_order else self.sampler) / self.batch_size
        return math.floor(batches) if self.drop_last else math.ceil(batches)

    def __iter__(self) -> Iterator[Any]:
        source, size = self.dataset, self.batch_size
        if self.shuffle:
            order = sample(self.generator, "permutation", len(source))
        else:
            order = np.arange(len(source)) if self._in_order else np.fromiter(self.sampler, int)
        while type(source) is Subset:
            source, order = source.dataset, np.asarray(source.indices, int)[order]
        stop = len(order) - len(order) % size if self.drop_last else len(order)
        return (self._batch(source, order[start : start + size]) for start in range(0, stop, size))

    def _batch(self, source: Any, rows: Value) -> Any:
        if type(source).__getitem__ is TensorDataset.__getitem__ and not self.collate_fn:
            return [apply(index, x, key=(rows,)) for x in source.tensors]
        return (self.collate_fn or default_collate)([source[row] for row in rows.tolist()])
