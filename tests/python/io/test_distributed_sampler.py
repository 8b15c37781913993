"""The shares that DistributedBatchSampler gives the ranks."""

import itertools

import pytest

import gradsmith as gs
from gradsmith import io


def shares(length, batch_size, count, **options):
    return [
        io.DistributedBatchSampler(range(length), batch_size, count, rank, **options)
        for rank in range(count)
    ]


def test_the_ranks_take_turns_within_a_batch_and_the_first_indices_pad_the_last():
    assert [list(each) for each in shares(9, 2, 2)] == [
        [[0, 1], [4, 5], [8]],
        [[2, 3], [6, 7], [0]],
    ]
    assert list(io.DistributedBatchSampler(range(3), 2)) == [[0, 1], [2]]


@pytest.mark.parametrize("drop_last", [False, True])
def test_the_ranks_have_equal_batches_that_cover_the_data(drop_last):
    for length, batch_size, count in itertools.product(range(14), (1, 3), (1, 2, 5)):
        samplers = shares(length, batch_size, count, shuffle=True, drop_last=drop_last)
        batches = [list(each) for each in samplers]
        (sizes,) = {tuple(map(len, each)) for each in batches}
        assert len(sizes) == len(samplers[0])
        indices = [index for each in batches for batch in each for index in batch]
        assert len(indices) - len(set(indices)) < count
        assert set(sizes) <= {batch_size} if drop_last else set(indices) == set(range(length))


def test_each_pass_has_another_order_and_set_epoch_brings_one_back():
    (sampler,) = shares(20, 20, 1, shuffle=True)
    first, second = list(sampler), list(sampler)
    sampler.set_epoch(1)
    assert first != second == list(sampler)


def test_a_rank_outside_the_replicas_is_refused():
    with pytest.raises(ValueError, match="'rank' must be below 2, got 2"):
        io.DistributedBatchSampler(range(4), 1, 2, 2)
    with pytest.raises(TypeError, match="'dataset' must have a length"):
        io.DistributedBatchSampler(iter([]), 1)


def epochs(samplers, count):
    return [[list(each) for each in samplers] for _ in range(count)]


@pytest.mark.parametrize("made_first", [False, True])
def test_the_random_state_resumes_the_order(made_first, tmp_path):
    unbroken, other = shares(20, 2, 2, shuffle=True), shares(9, 2, 2, shuffle=True)
    epochs(unbroken, 2), epochs(other, 1)
    gs.seed(1)
    gs.save(gs.get_rng_state(), tmp_path / "state")
    expected = epochs(unbroken, 2)
    resumed = shares(20, 2, 2, shuffle=True) if made_first else None
    gs.set_rng_state(gs.load(tmp_path / "state"))
    assert gs.get_rng_state() == gs.load(tmp_path / "state")
    assert epochs(resumed or shares(20, 2, 2, shuffle=True), 2) == expected
    assert shares(20, 2, 2, shuffle=True)[0].epoch == 0
    assert shares(9, 4, 1, shuffle=True)[0].epoch == 1
    gs.seed(0)
    assert shares(9, 4, 1, shuffle=True)[0].epoch == 0


def test_restoring_the_random_state_does_not_move_a_sampler_that_is_in_use():
    running, chosen = shares(20, 2, 2, shuffle=True)
    list(running)
    state = gs.get_rng_state()
    list(running), chosen.set_epoch(7)
    gs.set_rng_state(state)
    assert (running.epoch, chosen.epoch) == (2, 7)
    with pytest.raises(TypeError, match="sampler_epochs"):
        gs.set_rng_state([state[0] | {"sampler_epochs": [[20, 4, 0, -1]]}])


@pytest.mark.parametrize("made_first", [False, True])
def test_samplers_of_the_same_sizes_each_resume_their_own_epoch(made_first):
    def three():
        return [io.DistributedBatchSampler(range(21), 3, shuffle=True) for _ in range(3)]

    unbroken = three()
    epochs(unbroken[1:2], 1), epochs(unbroken[:1], 4)
    state, expected = gs.get_rng_state(), epochs(unbroken, 2)
    resumed = three() if made_first else None
    gs.set_rng_state(state)
    assert epochs(resumed or three(), 2) == expected


def test_a_look_at_one_batch_does_not_keep_a_sampler_from_resuming():
    unbroken = shares(22, 2, 2, shuffle=True)
    epochs(unbroken, 5)
    state, expected = gs.get_rng_state(), epochs(unbroken, 1)
    resumed = shares(22, 2, 2, shuffle=True)
    for each in resumed:
        next(iter(each))
    gs.set_rng_state(state)
    assert epochs(resumed, 1) == expected


def test_a_rank_that_alone_puts_its_state_back_moves_no_sampler():
    first, later = (io.DistributedBatchSampler(range(23), 3, shuffle=True) for _ in range(2))
    epochs([first], 3)
    gs.set_rng_state(gs.get_rng_state())
    assert (first.epoch, later.epoch) == (3, 0)
