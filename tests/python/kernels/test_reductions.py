"""Reductions: every set of axes, accuracy, and independence of the thread count."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs

AXIS_SETS = [axes for count in range(5) for axes in itertools.combinations(range(4), count)]
LARGE = [(140_003,), (3, 40_001), (20_001, 3), (131, 1031), (5, 259, 37)]


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "max", "min", "any", "all"])
def test_every_axis_set_matches_numpy_in_every_layout(name, layouts, rng):
    a = rng.uniform(0.5, 1.6, (3, 9, 2, 11))
    a = a > {"any": 1.55, "all": 0.55}[name] if name in ("any", "all") else a
    for x, axes, keepdim in itertools.product(layouts(a), AXIS_SETS, [False, True]):
        result = getattr(gs, name)(x, axes, keepdim=keepdim).numpy()
        expected = getattr(np, name)(a, axes, keepdims=keepdim)
        assert result.shape == expected.shape
        assert np.allclose(result, expected, rtol=1e-12, atol=0), (axes, x.strides)


@pytest.mark.parametrize("axes", AXIS_SETS)
def test_gradients_follow_every_axis_set(axes, leaf, rng):
    a = rng.uniform(0.5, 1.6, (3, 4, 2, 5))
    count = math.prod(a.shape[axis] for axis in axes)
    kept = {"axis": axes, "keepdims": True}
    slopes = {
        gs.sum: 1,
        gs.mean: 1 / count,
        gs.prod: a.prod(**kept) / a,
        gs.max: a == a.max(**kept),
        gs.logsumexp: np.exp(a) / np.exp(a).sum(**kept),
        lambda x, axes: x.var(axes, False): 2 * (a - a.mean(**kept)) / count,
    }
    seed = rng.normal(size=a.sum(axes).shape)
    for reduce, slope in slopes.items():
        x = leaf(a)
        reduce(x, axes[::-1]).backward(gs.to_tensor(seed))
        expected = np.broadcast_to(np.expand_dims(seed, axes) * slope, a.shape)
        assert_allclose(x.grad.numpy(), expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("shape", LARGE)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_large_shapes_count_each_element_once(shape, dtype, rng):
    a = rng.integers(-99, 99, shape).astype(dtype)
    x = gs.to_tensor(a)
    for axis, name in itertools.product([None, *range(a.ndim)], ["sum", "max", "argmax", "argmin"]):
        assert np.array_equal(getattr(x, name)(axis).numpy(), getattr(a, name)(axis)), (name, axis)


@pytest.mark.parametrize("shape", LARGE)
@pytest.mark.parametrize("name", ["sum", "logsumexp", "var"])
def test_the_thread_count_changes_no_bit(shape, name, rng):
    x = gs.to_tensor(rng.normal(size=shape), "float32")
    for axis in [None, *range(x.ndim)]:
        results = set()
        for threads in (1, 2, 5):
            gs.set_num_threads(threads)
            results.add(getattr(x, name)(axis).numpy().tobytes())
        assert len(results) == 1


@pytest.mark.parametrize(("shape", "axis"), [([2**22], 0), ([2**21, 2], 0), ([2, 2**21], 1)])
def test_long_float32_sums_stay_accurate(shape, axis):
    # A running sum is off by several percent here.
    total = gs.full(shape, 0.1).sum(axis).numpy()
    assert_allclose(total, shape[axis] * float(np.float32(0.1)), rtol=4e-6)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_floats_accumulate_in_float32(dtype):
    assert gs.full([3072], 0.125, dtype).sum().item() == 384
    assert gs.full([3072, 2], 0.125, dtype).sum(0).tolist() == [384, 384]
    assert gs.full([70_000], 3, dtype).mean().item() == 3


def test_a_float16_sum_of_3000_ones_is_3000():
    assert gs.ones([3000], "float16").sum().item() == 3000


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16"])
@pytest.mark.parametrize("shape", [(3, 131, 2100), (2, 40_000, 1), (5, 300, 7)])
def test_small_dtypes_are_widened_piece_by_piece(shape, dtype, rng):
    ones = (rng.random(shape) < 0.002).astype(int)
    x = gs.to_tensor(ones).astype(dtype)
    for axis in (0, 1, 2, (0, 2)):
        assert np.array_equal(x.sum(axis).numpy(), ones.sum(axis))
        assert np.array_equal(x.max(axis).numpy(), ones.max(axis))


def test_small_integers_and_bools_sum_in_int64():
    assert gs.full([70_001], 127, "int8").sum().item() == 70_001 * 127
    assert gs.ones([70_001], "bool").sum().item() == 70_001
    assert gs.to_tensor([2**62, 1, -(2**62)]).sum().item() == 1


def test_the_mean_of_integers_does_not_overflow_a_narrow_default_dtype():
    gs.set_default_dtype("float16")
    assert gs.to_tensor([100_000, -99_000]).mean().item() == 500


def test_variance_survives_a_large_mean(rng):
    a = (1e4 + rng.normal(size=10_001)).astype("float32")
    assert gs.to_tensor(a).var().item() == pytest.approx(a.astype(float).var(ddof=1), rel=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_nan_wins_from_every_position(dtype):
    a = np.where(np.eye(75), np.nan, np.arange(75.0)).astype(dtype)
    x = gs.to_tensor(a)
    for axis in (0, 1):
        assert np.isnan(x.max(axis).numpy()).all()
        assert np.isnan(x.min(axis).numpy()).all()
        assert x.argmax(axis).tolist() == x.argmin(axis).tolist() == list(range(75))


def test_extrema_of_extreme_values_are_those_values():
    assert gs.full([37], -math.inf).max().item() == -math.inf
    assert gs.full([37], -math.inf).argmax().item() == 0
    assert gs.full([37], 2**63 - 1, "int64").min().item() == 2**63 - 1
    assert gs.to_tensor([2**62, 2**62 + 1]).argmax().item() == 1


def test_an_expanded_tensor_reduces_over_its_repeats():
    x = gs.to_tensor([[1.0], [2.0]]).expand([3, 2, 1001])
    assert_array_equal(x.sum([0, 2]).numpy(), [3003, 6006])
    assert_array_equal(x.argmax(1).numpy(), np.ones((3, 1001)))


def test_a_narrow_loss_rounds_only_its_result():
    x = gs.to_tensor([512, 0, 0, 0, 0, 0, 0, 0], "float16")
    loss = gs.nn.functional.mse_loss(x, gs.zeros_like(x))
    assert loss.dtype == "float16" and loss.item() == 512**2 / 8
