"""The batches that a loader gives, with workers and without."""

from collections import namedtuple

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import io

any_workers = pytest.mark.parametrize("workers", [0, 2])


def values(loader):
    return [batch.tolist() for batch in loader]


class Shards(io.IterableDataset):
    def __iter__(self):
        info = io.get_worker_info()
        return iter(range(9) if info is None else [range(2), range(2, 9)][info.id])


@any_workers
@pytest.mark.parametrize(
    ("settings", "batches"),
    [
        ({"batch_size": 2}, [[0, 1], [2, 3], [4]]),
        ({"batch_size": 2, "drop_last": True}, [[0, 1], [2, 3]]),
        ({"batch_size": 9, "drop_last": True}, []),
        ({"batch_size": None}, [0, 1, 2, 3, 4]),
        ({"batch_sampler": [[4, 0], [2]]}, [[4, 0], [2]]),
        ({"batch_size": 3, "collate_fn": np.sum}, [3, 7]),
    ],
)
def test_batches_come_in_order(workers, settings, batches):
    loader = io.DataLoader(np.arange(5), num_workers=workers, **settings)
    assert values(loader) == values(loader()) == batches and len(loader) == len(batches)


@any_workers
def test_fields_are_stacked_into_tensors(workers):
    rows = gs.to_tensor([[1, 2], [3, 4]], "bfloat16", "cpu")
    data = [
        {
            "x": (rows[i], np.full(3, i, "uint8")),
            "n": [i, i / 2, i > 0, np.float64(i)],
            "s": "ab"[i],
        }
        for i in range(2)
    ]
    (batch,) = io.DataLoader(data, batch_size=2, num_workers=workers)
    assert [(each.dtype.name, each.tolist()) for each in batch["x"] + batch["n"]] == [
        ("bfloat16", [[1, 2], [3, 4]]),
        ("uint8", [[0, 0, 0], [1, 1, 1]]),
        ("int64", [0, 1]),
        ("float64", [0, 0.5]),
        ("bool", [False, True]),
        ("float64", [0, 1]),
    ]
    assert batch["s"] == ["a", "b"] and batch["x"][0].place == gs.ones([1]).place


def on_cpu(value, dtype=None):
    return gs.to_tensor(value, dtype, "cpu")


@any_workers
def test_collation_rounds_no_value(workers):
    columns = [
        ("float64", [1700000001.0, 1700000002.0]),
        ("float64", [1e-60, 1e60]),
        ("float64", [2**24 + 1, 0.1]),
        ("int64", [True, 2**63 - 1]),
        ("float64", [np.float32(0.5), 0.1]),
        ("float64", [on_cpu(0.5), 0.1]),
        ("float64", [on_cpu(2**24 + 1), on_cpu(0.5)]),
        ("int16", [on_cpu(-1, "int8"), on_cpu(255, "uint8")]),
        ("float32", [on_cpu(2.0**100, "bfloat16"), on_cpu(1 + 2**-10, "float16")]),
        ("float32", [on_cpu(1, "float8_e5m2"), on_cpu(101, "int8")]),
    ]
    samples = list(zip(*(column for _, column in columns), strict=True))
    (batch,) = io.DataLoader(samples, batch_size=2, num_workers=workers)
    for joined, (dtype, column) in zip(batch, columns, strict=True):
        expected = [each.item() if hasattr(each, "item") else each for each in column]
        assert (joined.dtype.name, joined.tolist()) == (dtype, expected)


class Faulty(io.Dataset):
    def __init__(self, error=ValueError):
        self.error = error

    def __getitem__(self, index):
        if index in (2, 7):
            raise self.error(index)
        return index

    def __len__(self):
        return 10


def outcomes(batches, count):
    """What each `next` gives or raises."""
    seen = []
    for _ in range(count):
        try:
            seen.append(next(batches).tolist())
        except BaseException as error:
            seen.append(type(error))
    return seen


@any_workers
@pytest.mark.parametrize(("error", "seen"), [(KeyError, KeyError), (StopIteration, RuntimeError)])
@pytest.mark.parametrize("in_collate", [False, True])
def test_an_epoch_goes_on_after_a_batch_that_raised(workers, error, seen, in_collate):
    data, collate = Faulty(error), None
    if in_collate:
        data, collate = range(10), lambda batch: np.array([Faulty(error)[i] for i in batch])
    batches = iter(io.DataLoader(data, batch_size=2, collate_fn=collate, num_workers=workers))
    assert outcomes(batches, 6) == [[0, 1], seen, [4, 5], seen, [8, 9], StopIteration]


def test_a_batch_that_was_interrupted_is_read_again():
    interrupts = [KeyboardInterrupt]

    def collate(batch):
        if batch == [1] and interrupts:
            raise interrupts.pop()
        return np.array(batch)

    batches = iter(io.DataLoader(range(3), collate_fn=collate))
    assert outcomes(batches, 5) == [[0], KeyboardInterrupt, [1], [2], StopIteration]


class FaultyStream(io.IterableDataset):
    def __iter__(self):
        return (Faulty()[index] for index in range(10))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stream_or_a_sampler_that_raised_raises_again(workers):
    sampler = io.BatchSampler(sampler=FaultyStream())
    for data, settings in (FaultyStream(), {}), (range(10), {"batch_sampler": sampler}):
        batches = iter(io.DataLoader(data, num_workers=workers, **settings))
        assert outcomes(batches, 5) == [[0], [1], ValueError, ValueError, ValueError]


def test_a_stray_stop_iteration_does_not_end_a_chain():
    class Headless(io.IterableDataset):
        def __iter__(self):
            return next(iter(()))

    with pytest.raises(RuntimeError, match="StopIteration"):
        list(io.DataLoader(io.ChainDataset([Headless(), Shards()])))


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (lambda: iter([[1], [0]]), "used up"),
        (lambda: io.BatchSampler(sampler=iter([1, 0])), "used up"),
        (lambda: io.BatchSampler(None, io.RandomSampler("ab", generator=iter([1, 0, 1]))), "ran"),
    ],
)
def test_indices_that_have_run_out_are_an_error(sampler, message):
    loader = io.DataLoader(range(2), batch_sampler=sampler())
    assert values(loader) == [[1], [0]]
    with pytest.raises(RuntimeError, match=message):
        values(loader)


@any_workers
def test_an_epoch_is_resumed_from_the_random_state_at_its_start(workers):
    loader = io.DataLoader(range(12), batch_size=2, shuffle=True, num_workers=workers)
    at_start, batches = gs.get_rng_state(), iter(loader)
    next(batches), gs.rand([1]), next(batches)
    at_save = gs.get_rng_state()
    expected = values(batches), gs.rand([]).item()
    gs.set_rng_state(at_start)
    batches = iter(loader)
    next(batches), next(batches)
    gs.set_rng_state(at_save)
    assert (values(batches), gs.rand([]).item()) == expected


def test_a_collate_function_keeps_what_is_not_an_array():
    pair = namedtuple("pair", "data rest")
    loader = io.DataLoader([1], places="cpu", collate_fn=lambda x: pair(np.array(x), (3, None)))
    (batch,) = loader
    assert batch.data.place == gs.CPUPlace() and batch.rest == [3, None]


def test_a_batch_is_a_copy_with_no_history():
    data = gs.to_tensor([[1.0]], stop_gradient=False)
    (batch,) = io.DataLoader(data, batch_size=None)
    batch.zero_()
    assert batch.stop_gradient and data.item() == 1


def test_auto_cast_does_not_round_a_batch():
    with gs.amp.auto_cast(level="O2", use_promote=False):
        assert values(io.DataLoader(gs.to_tensor([1 + 2**-20]))) == [[1 + 2**-20]]


def test_shuffling_follows_the_seed_whatever_the_workers():
    def epochs(**settings):
        gs.seed(5)
        loader = io.DataLoader(range(24), batch_size=4, shuffle=True, **settings)
        return [[(batch.tolist(), gs.rand([]).item()) for batch in loader] for _ in range(2)]

    first, second = expected = epochs()
    assert epochs(num_workers=3) == epochs(num_workers=1, persistent_workers=True) == expected
    assert [batch for batch, _ in first] != [batch for batch, _ in second]
    assert sorted(each for batch, _ in first for each in batch) == list(range(24))


@pytest.mark.parametrize(
    ("workers", "drop_last", "batches"),
    [
        (0, False, [[0, 1], [2, 3], [4, 5], [6, 7], [8]]),
        (2, False, [[0, 1], [2, 3], [4, 5], [6, 7], [8]]),
        (2, True, [[0, 1], [2, 3], [4, 5], [6, 7]]),
    ],
)
def test_a_stream_ends_when_every_worker_is_done(workers, drop_last, batches):
    loader = io.DataLoader(
        Shards(), batch_size=2, drop_last=drop_last, num_workers=workers, persistent_workers=True
    )
    assert values(list(loader)) == values(loader) == batches


@pytest.mark.parametrize(
    ("samples", "error", "message"),
    [
        ([(1, np.ones(2)), (1, np.ones(3))], ValueError, r"sample\[1\] has shape \[2\].*\[3\]"),
        ([[1], [1, 2]], ValueError, "length 1.* 2 in sample 1"),
        ([{"a": 1}, {"a": 1, "b": 2}], ValueError, "keys"),
        ([{"a": None}] * 2, TypeError, r"sample\['a'\] is a NoneType"),
        ([1, "2"], TypeError, "mixes numbers with str"),
        ([np.ones(1), np.array(["a"])], TypeError, "mixes float64 and str"),
        ([2**53 + 1, 0.5], ValueError, "would round"),
        ([np.uint64(2**63 + 1), np.int64(1)], ValueError, "would round"),
        ([on_cpu(2**53 + 1), on_cpu(0.5)], ValueError, "would round"),
        ([2**63, 1], ValueError, "does not fit in int64"),
        ([np.ma.array([1, 2], mask=[0, 1])] * 2, ValueError, "masked"),
        ([("a", "b"), {"x": 1, "y": 2}], TypeError, "mixes lists with dict"),
        ([(1, 2), b"ab"], TypeError, "mixes lists with bytes"),
        ([namedtuple("a", "x y")(1, 2), namedtuple("a", "y x")(2, 1)], ValueError, "fields"),
    ],
)
def test_samples_that_do_not_stack_are_refused(samples, error, message):
    with pytest.raises(error, match=message):
        list(io.DataLoader(samples, batch_size=2))


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"dataset": iter([1])}, TypeError),
        ({"batch_size": 0}, ValueError),
        ({"num_workers": -1}, ValueError),
        ({"prefetch_factor": 0}, ValueError),
        ({"timeout": -1}, ValueError),
        ({"collate_fn": 1}, TypeError),
        ({"feed_list": []}, ValueError),
        ({"return_list": False}, ValueError),
        ({"places": ["cpu", "cpu"]}, ValueError),
        ({"shuffle": True, "dataset": Shards()}, ValueError),
        ({"batch_sampler": [[0]], "batch_size": 2}, ValueError),
        ({"drop_last": True, "batch_size": None}, ValueError),
    ],
)
def test_bad_settings_are_refused_by_name(settings, error):
    with pytest.raises(error, match=f"^DataLoader: .*{next(iter(settings))}"):
        io.DataLoader(**{"dataset": [1], **settings})
