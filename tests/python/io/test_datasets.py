"""Data sets and samplers."""

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import io


class Stream(io.IterableDataset):
    def __init__(self, *items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


def test_a_tensor_dataset_gives_rows():
    data = io.TensorDataset([gs.arange(6).reshape([3, 2]), np.array([7, 8, 9])])
    assert [(x.tolist(), y) for x, y in data] == [([0, 1], 7), ([2, 3], 8), ([4, 5], 9)]


def test_data_sets_can_be_joined_and_cut():
    joined = io.ConcatDataset([[0, 1], [], range(2, 5)])
    assert list(joined) == [0, 1, 2, 3, 4] and joined[-4] == 1 and len(joined) == 5
    assert list(io.Subset(joined, gs.to_tensor([4, 0, 4]))) == [4, 0, 4]
    assert list(io.ComposeDataset([[(1, 2), (3, 4)], ["ab", "c"]])) == [(1, 2, "ab"), (3, 4, "c")]
    assert list(io.ChainDataset([Stream(1, 2), Stream(), Stream(3)])) == [1, 2, 3]


@pytest.mark.parametrize(
    ("lengths", "sizes"),
    [([7, 0, 4], [7, 0, 4]), ([0.3, 0.3, 0.4], [4, 3, 4]), ([0, 0.5, 0.5], [0, 6, 5])],
)
def test_a_random_split_deals_each_sample_once(lengths, sizes):
    parts = [list(part) for part in io.random_split(range(11), lengths)]
    dealt = [sample for part in parts for sample in part]
    assert [len(part) for part in parts] == sizes and sorted(dealt) == list(range(11)) != dealt


@pytest.mark.parametrize(
    "draw",
    [
        lambda: io.random_split(range(50), [25, 25])[0],
        lambda: io.RandomSampler(range(50)),
        lambda: io.RandomSampler(range(5), True, 50),
        lambda: io.WeightedRandomSampler([1, 2, 3], 50),
        lambda: io.SubsetRandomSampler(range(10, 60)),
        lambda: io.BatchSampler(range(50), shuffle=True, batch_size=7),
    ],
)
def test_random_orders_follow_the_seed(draw):
    gs.seed(3)
    first, second = list(draw()), list(draw())
    gs.seed(3)
    assert list(draw()) == first != second and len(draw()) == len(first)


def test_samplers_without_replacement_repeat_nothing():
    assert sorted(io.RandomSampler(range(30))) == list(io.SequenceSampler(range(30)))
    assert len(set(io.RandomSampler(range(30), num_samples=20))) == 20
    assert sorted(io.SubsetRandomSampler([9, 2, 5])) == [2, 5, 9]
    assert sorted(io.WeightedRandomSampler([5, 0, 1e-9, 1], 3, False)) == [0, 2, 3]
    assert list(io.RandomSampler(range(2), generator=iter([1, 1, 0]))) == [1, 1]
    assert list(io.RandomSampler([])) == []


def test_weights_set_the_frequencies():
    drawn = list(io.WeightedRandomSampler(gs.to_tensor([1.0, 0, 3, 6]), 10_000))
    np.testing.assert_allclose(np.bincount(drawn) / 10_000, [0.1, 0, 0.3, 0.6], atol=0.02)
    assert list(io.WeightedRandomSampler([[0, 1], [4, 0]], 2)) == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("count", "drop_last", "batches"),
    [(3, False, [[0, 1], [2]]), (3, True, [[0, 1]]), (2, False, [[0, 1]]), (0, False, [])],
)
def test_a_batch_sampler_keeps_or_drops_the_rest(count, drop_last, batches):
    sampler = io.BatchSampler(sampler=range(count), batch_size=2, drop_last=drop_last)
    assert list(sampler) == batches and len(sampler) == len(batches)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: io.TensorDataset([gs.ones([2]), gs.ones([3])]), ValueError, r"\[2, 3\]"),
        (lambda: io.TensorDataset(gs.ones([2, 2])), TypeError, "must be a list"),
        (lambda: io.TensorDataset([gs.ones([])]), ValueError, "0-d"),
        (lambda: io.ConcatDataset([]), ValueError, "empty"),
        (lambda: io.ConcatDataset([Stream()]), TypeError, "by index"),
        (lambda: io.ConcatDataset([[1]])[-2], IndexError, "-2"),
        (lambda: io.ChainDataset([[1]]), TypeError, "IterableDataset"),
        (lambda: io.Dataset()[0], NotImplementedError, "__getitem__"),
        (lambda: io.random_split(range(5), [2, 2]), ValueError, "add up to 5"),
        (lambda: io.random_split(range(5), [6, -1]), ValueError, "-1"),
        (lambda: io.random_split(range(5), [0.5, 0.4]), ValueError, "add up to 1"),
        (lambda: io.random_split(range(5), [5], 1), ValueError, "generator"),
        (lambda: io.Subset(range(2), np.array([False, True])), TypeError, "bools"),
        (lambda: io.SubsetRandomSampler([False, True]), TypeError, "bools"),
        (lambda: io.RandomSampler(range(2), num_samples=3), ValueError, "only 2"),
        (lambda: io.WeightedRandomSampler([1, np.nan], 1), ValueError, "nan"),
        (lambda: io.WeightedRandomSampler([1, 0], 2, False), ValueError, "2 or more"),
        (lambda: io.BatchSampler(), ValueError, "either"),
        (lambda: io.BatchSampler(sampler=[0], shuffle=True), ValueError, "shuffle"),
        (lambda: io.BatchSampler([0], batch_size=0), ValueError, "batch_size"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
