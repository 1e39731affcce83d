"""Data sets, splits and batches."""

from collections import namedtuple

import numpy as np
import pytest

import tinygrad_slp as tg
from tinygrad_slp.utils.data import DataLoader, Dataset, Subset, TensorDataset, random_split


@pytest.fixture
def rows():
    return TensorDataset(tg.arange(10), tg.arange(10.0)[:, None] * 2)


def order(loader):
    return [number for batch in loader for number in batch[0].tolist()]


@pytest.mark.parametrize(
    ("size", "drop_last", "sizes"),
    [
        (4, False, [4, 4, 2]),
        (4, True, [4, 4]),
        (5, True, [5, 5]),
        (11, False, [10]),
        (11, True, []),
    ],
)
def test_batches_come_in_order(rows, size, drop_last, sizes):
    loader = DataLoader(rows, size, drop_last=drop_last, num_workers=2, pin_memory=True)
    assert [len(x) for x, _ in loader] == sizes and len(loader) == len(sizes)
    assert order(loader) == list(range(sum(sizes)))


def test_each_epoch_is_shuffled_anew_with_rows_kept_together(rows):
    loader = DataLoader(rows, 3, shuffle=True)
    first, second = order(loader), order(loader)
    assert first != second and sorted(first) == sorted(second) == list(range(10))
    assert all(y.equal(x[:, None] * 2.0) for x, y in loader)
    tg.manual_seed(0)
    assert order(loader) == first


def test_a_generator_of_its_own_decides_the_order(rows):
    def shuffled():
        return order(DataLoader(rows, 3, shuffle=True, generator=tg.Generator().manual_seed(5)))

    state = tg.get_rng_state()
    assert shuffled() == shuffled() != list(range(10))
    assert tg.get_rng_state().equal(state)


def test_a_sampler_picks_the_rows(rows):
    loader = DataLoader(rows, 2, sampler=[7, 7, 1])
    assert (order(loader), len(loader)) == ([7, 7, 1], 2)


def test_writing_into_a_batch_leaves_the_data_alone(rows):
    for dataset in (rows, list(rows)):
        for x, _ in DataLoader(dataset, 1):
            x += 100
    assert rows[:][0].tolist() == list(range(10))


def test_a_batch_of_tracked_rows_keeps_the_gradient():
    x = tg.ones(3, requires_grad=True)
    for dataset in (TensorDataset(x), [(row,) for row in x]):
        next(iter(DataLoader(dataset, 2)))[0].sum().backward()
    assert x.grad.tolist() == [2, 2, 0]


def test_a_subclass_of_tensor_dataset_keeps_its_own_getitem():
    class Negated(TensorDataset):
        def __getitem__(self, index):
            return (-self.tensors[0][int(index)],)

    assert order(DataLoader(Subset(Negated(tg.arange(4)), [3, 1]), 2)) == [-3, -1]


def test_items_are_collated_field_by_field():
    Pair = namedtuple("Pair", "whole real")

    class Records(Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, i):
            return {"array": np.full(3, i, np.float32), "pair": Pair(i, i / 2), "text": f"row {i}"}

    (batch,) = DataLoader(Records(), 2)
    assert (batch["array"].shape, batch["array"].dtype) == ((2, 3), tg.float32)
    assert (batch["pair"].whole.dtype, batch["pair"].real.dtype) == (tg.int64, tg.float64)
    assert (batch["pair"].real.tolist(), batch["text"]) == ([0, 0.5], ["row 0", "row 1"])


def test_ragged_items_need_a_collate_function():
    items = [tg.ones(1), tg.ones(2)]
    with pytest.raises(ValueError, match="Pad"):
        list(DataLoader(items, 2))
    assert [x.shape for x in DataLoader(items, 2, collate_fn=tg.cat)] == [(3,)]


def test_an_empty_data_set_gives_no_batches():
    assert list(DataLoader(TensorDataset(tg.zeros(0, 2)), 4)) == []


@pytest.mark.parametrize(
    ("lengths", "sizes"),
    [([7, 3], [7, 3]), ([0.75, 0.25], [8, 2]), ([1 / 3] * 3, [4, 3, 3]), ([10, 0], [10, 0])],
)
def test_a_split_uses_every_row_once(rows, lengths, sizes):
    parts = random_split(rows, lengths)
    assert [len(part) for part in parts] == sizes
    found = [number for part in parts for number in order(DataLoader(part, 4))]
    assert found != sorted(found) == list(range(10))


def test_a_split_of_a_split_batches_as_it_indexes(rows):
    part = random_split(random_split(rows, [8, 2])[0], [5, 3])[0]
    assert order(DataLoader(part, 2)) == [x.item() for x, _ in part] == part[:][0].tolist()


def test_a_subset_sampler_visits_its_positions_in_a_new_order_each_pass():
    sampler = tg.utils.data.SubsetRandomSampler(range(10, 30))
    loader = tg.utils.data.DataLoader(
        tg.utils.data.TensorDataset(tg.arange(40)), 8, sampler=sampler
    )
    first, second = (tg.cat([rows for (rows,) in loader]).tolist() for _ in range(2))
    assert len(loader) == 3 and first != second
    assert sorted(first) == sorted(second) == list(range(10, 30))
