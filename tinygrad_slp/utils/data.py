"""Data sets, and the loader that cuts them into batches."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from ..core import dtypes
from ..core.creation import as_tensor, tensor
from ..core.functions import stack
from ..core.sampling import Generator, sample
from ..core.tensor import Tensor, apply
from ..core.unsupported import checked, checked_methods, unknown_names_of
from ..ops.indexing import index
from ..ops.op import Value

__getattr__ = unknown_names_of(__name__)

T = TypeVar("T")


class Dataset(Generic[T]):
    """Anything with `__len__` and `__getitem__`."""

    def __getitem__(self, index: Any) -> T:
        raise NotImplementedError(f"{type(self).__name__} has no __getitem__ method. Write one.")


@checked_methods
class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Item i is row i of each tensor. Arrays, lists and data frames are copied into tensors."""

    def __init__(self, *tensors: Any) -> None:
        self.tensors = tuple(x if isinstance(x, Tensor) else tensor(x) for x in tensors)
        if len({x.shape[:1] for x in self.tensors}) != 1 or not self.tensors[0].ndim:
            shapes = [x.shape for x in self.tensors]
            raise ValueError(f"TensorDataset needs equal numbers of rows, but got shapes {shapes}.")

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(x[index] for x in self.tensors)


@checked_methods
class Subset(Dataset[Any]):
    """The items of a data set at some positions."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        return self.dataset[self.indices[index]]


@checked
def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset]:
    """Split at random into parts of the given sizes, or of fractions that add up to 1."""
    total, sizes = len(dataset), [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1):
        sizes = [math.floor(total * fraction) for fraction in lengths]
        for extra in range(total - sum(sizes)):
            sizes[extra % len(sizes)] += 1
    if sum(sizes) != total or min(sizes, default=0) < 0:
        raise ValueError(f"The lengths {lengths} must add up to 1, or to the {total} items.")
    order = sample(generator, "permutation", total).tolist()
    stops = itertools.accumulate(sizes)
    return [Subset(dataset, order[stop - size : stop]) for size, stop in zip(sizes, stops)]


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
        batch = [item._array for item in batch]
    return as_tensor(list(batch), dtypes.float64 if isinstance(first, float) else None)


@checked_methods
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
    ) -> None:
        if not isinstance(batch_size, (int, np.integer)) or batch_size < 1:
            raise ValueError(f"batch_size must be a whole number of 1 or more, not {batch_size!r}.")
        if not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
            raise TypeError(
                "A data set needs __len__ and __getitem__. Use TensorDataset or a list."
            )
        if shuffle and sampler is not None:
            raise ValueError("A sampler sets the order itself. Leave shuffle out.")
        self.dataset, self.batch_size, self.drop_last = dataset, int(batch_size), drop_last
        self.shuffle, self.generator, self.collate_fn = shuffle, generator, collate_fn
        self.sampler: Any = range(len(dataset)) if sampler is None else sampler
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
