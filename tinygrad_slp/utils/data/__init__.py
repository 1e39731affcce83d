"""Data sets, and the loader that cuts them into batches."""

from ...compat.left_out import unknown_names_of as _unknown_names_of
from .dataloader import DataLoader, default_collate
from .dataset import Dataset, Subset, TensorDataset, random_split
from .sampler import SubsetRandomSampler, WeightedRandomSampler

__all__ = [
    "DataLoader",
    "Dataset",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "WeightedRandomSampler",
    "default_collate",
    "random_split",
]

__getattr__ = _unknown_names_of(__name__)
