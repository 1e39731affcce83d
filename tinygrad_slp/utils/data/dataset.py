"""Data sets, and splitting them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from ...arrays.sampling import Generator, sample
from ...engine.tensor import Tensor
from ...functions.creation import tensor

T_co = TypeVar("T_co", covariant=True)


class Dataset(Generic[T_co]):
    """Anything with `__len__` and `__getitem__`."""

    def __getitem__(self, index: Any) -> T_co:
        raise NotImplementedError(f"{type(self).__name__} has no __getitem__ method. Write one.")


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


class Subset(Dataset[Any]):
    """The items of a data set at some positions."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[position] for position in index]]
        return self.dataset[self.indices[index]]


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
