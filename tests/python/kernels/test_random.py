"""The distributions of the random ops, and their seeding."""

import collections
import math

import numpy as np
import pytest

import gradsmith as gs

COUNT = 50_001
DRAWS = {
    "rand": lambda: gs.rand([COUNT]),
    "randn": lambda: gs.randn([COUNT]),
    "randint": lambda: gs.randint(0, 1000, [COUNT]),
    "randperm": lambda: gs.randperm(COUNT),
    "bernoulli": lambda: gs.bernoulli(gs.full([COUNT], 0.5)),
}


def assert_uniform(values):
    """The Kolmogorov-Smirnov test, at a level of about one in a million."""
    distance = np.abs(np.sort(values) - (np.arange(len(values)) + 0.5) / len(values)).max()
    assert distance < 2.7 / math.sqrt(len(values))


def assert_share(count, total, probability):
    assert abs(count - total * probability) <= 5 * math.sqrt(total * probability)


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_seed_repeats_the_stream_at_any_thread_count(draw):
    def stream(seed, threads):
        gs.set_num_threads(threads)
        gs.seed(seed)
        return [draw().numpy().tobytes() for _ in range(2)]

    first = stream(7, 1)
    assert first == stream(7, 4)
    assert len({*first, *stream(8, 2), *stream(7 + 2**32, 2)}) == 6


def test_draws_share_no_numbers_across_calls_or_seeds():
    values = []
    for seed in (1, 2):
        gs.seed(seed)
        values += gs.rand([1001], "float64").tolist() + gs.rand([1001], "float64").tolist()
    assert len(set(values)) == len(values)


def test_a_seed_argument_leaves_the_global_stream_alone():
    expected = gs.rand([5]).tolist()
    gs.seed(0)
    assert gs.uniform([5], seed=3).tolist() == gs.uniform([5], seed=3).tolist() != expected
    assert gs.rand([5]).tolist() == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_uniform_is_uniform_and_uncorrelated(dtype):
    values = (gs.uniform([COUNT], dtype, -3, 5).numpy() + 3) / 8
    assert_uniform(values)
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 5 / math.sqrt(COUNT)


def test_uniform_starts_at_zero_by_default():
    assert_uniform(gs.uniform([COUNT]).numpy())


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16"])
def test_narrow_uniform_values_stay_below_the_open_end(dtype):
    values = gs.rand([COUNT], dtype)
    assert 0 <= values.min().item() < values.max().item() < 1


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "bfloat16"])
def test_narrow_uniform_values_do_not_pile_up_at_the_low_end(dtype):
    values = gs.rand([COUNT], dtype).astype("float32")
    # Rounding may move up to an eighth of a value, and so of this share.
    assert (values < 2**-7).sum().item() <= 1.125 * COUNT * 2**-7 + 5 * math.sqrt(COUNT * 2**-7)
    assert (values == 0).sum().item() < COUNT * (0.003 if dtype == "float8_e4m3fn" else 0.0005)


def test_normal_values_follow_the_normal_distribution():
    for values in gs.randn([COUNT]), (gs.normal(3, 0.5, [COUNT]) - 3) * 2:
        assert_uniform([math.erfc(-each / math.sqrt(2)) / 2 for each in values.tolist()])
        assert_share((values.abs() > 3).sum().item(), COUNT, math.erfc(3 / math.sqrt(2)))


def test_randint_gives_each_integer_equally_often():
    counts = collections.Counter(gs.randint(-2, 5, [COUNT], "int8").tolist())
    assert sorted(counts) == list(range(-2, 5))
    for count in counts.values():
        assert_share(count, COUNT, 1 / 7)


def test_randint_is_unbiased_over_a_range_wider_than_63_bits():
    low, high = -(2**63), 2**62
    assert_uniform((gs.randint(low, high, [COUNT]).numpy().astype(float) - low) / (high - low))


def test_randperm_gives_each_order_equally_often():
    assert sorted(gs.randperm(COUNT, "int32").tolist()) == list(range(COUNT))
    counts = collections.Counter(tuple(gs.randperm(3).tolist()) for _ in range(12_000))
    assert len(counts) == 6
    for count in counts.values():
        assert_share(count, 12_000, 1 / 6)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_bernoulli_follows_each_probability(dtype):
    draws = gs.to_tensor([0, 2**-9, 0.25, 1], dtype).expand([COUNT, 4]).bernoulli()
    never, rare, often, always = draws.sum(0, "int64").tolist()
    assert (never, always) == (0, COUNT)
    assert_share(rare, COUNT, 2**-9)
    assert_share(often, COUNT, 0.25)


def test_random_integers_refuse_a_float_that_would_round_them():
    assert sorted(gs.randperm(257, "bfloat16").tolist()) == list(range(257))
    for call in (
        lambda: gs.randperm(259, "bfloat16"),
        lambda: gs.randint(0, 1000, [1], "bfloat16"),
        lambda: gs.randint(-4096, 0, [1], "float16"),
    ):
        with pytest.raises(ValueError, match="cannot hold every integer"):
            call()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_uniform_values_do_not_round_below_the_low_end(dtype):
    assert gs.uniform([9999], dtype, 1.0001, 1.1).min().item() >= 1.0001
