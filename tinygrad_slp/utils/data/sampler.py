"""Orders in which a `DataLoader` can visit a data set. Any iterable of positions will do."""

from collections.abc import Iterator, Sequence

from ...arrays.sampling import Generator, sample
from ...compat.unsupported import pytorch_methods


@pytorch_methods
class SubsetRandomSampler:
    """The given positions, in a new order on each pass."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        return (self.indices[i] for i in sample(self.generator, "permutation", len(self)).tolist())
