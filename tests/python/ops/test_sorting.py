"""Sorts, scans and searches on ties, special values and long lines."""

from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nan_is_the_largest_and_the_zeros_are_equal(dtype):
    x = gs.to_tensor([0.0, nan, -inf, -0.0, inf, -nan, 0.0, -1], dtype)
    assert x.argsort().tolist() == [2, 7, 0, 3, 6, 4, 1, 5]
    assert x.argsort(descending=True).tolist() == [1, 5, 4, 0, 3, 6, 7, 2]


def test_integers_sort_in_all_their_bits():
    values = [2**63 - 1, 2**63 - 2, -(2**63), 0, -1]
    assert gs.to_tensor(values).sort().tolist() == sorted(values)


@pytest.mark.parametrize("k", [0, 1, 5, 150, 300])
@pytest.mark.parametrize("largest", [False, True])
def test_topk_is_the_start_of_a_stable_sort(k, largest, rng):
    a = rng.integers(0, 20, (3, 300, 2))
    order = np.argsort(-a if largest else a, 1, stable=True)[:, :k]
    values, indices = gs.topk(a, k, 1, largest)
    assert_array_equal(indices.numpy(), order)
    assert_array_equal(values.numpy(), np.take_along_axis(a, order, 1))


def test_more_values_than_there_are_is_an_error():
    with pytest.raises(ValueError, match=r"topk.*cannot take 4 of the 3 values"):
        gs.ones([3]).topk(4)


def test_a_long_float32_sum_does_not_drift():
    sums = gs.full([300_000], 0.1).cumsum().numpy()
    assert_allclose(sums, np.arange(1, 300_001) * float(np.float32(0.1)), 1e-7)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_cumsum_keeps_the_sign_of_zero_as_numpy_does(dtype):
    values = np.array([[-0.0, -0.0, 0.0], [0.0, -0.0, -0.0]], dtype)
    sums = gs.to_tensor(values).cumsum(1).numpy()
    assert_array_equal(np.signbit(sums), np.signbit(values.cumsum(1)))


def test_the_gradient_of_cumprod_outlasts_partial_products_beyond_float32(leaf):
    x = leaf([1e-30, 1e-30, 1e30, 1e30], "float32")
    x.cumprod(0)[-1].backward()
    assert_allclose(x.grad.numpy(), [1e30, 1e30, 1e-30, 1e-30], 1e-6)


def test_nan_stays_in_a_running_extreme():
    values, indices = gs.to_tensor([1, 3, 3, 2, nan, 9]).cummax()
    assert_array_equal(values.numpy(), [1, 3, 3, 3, nan, nan])
    assert indices.tolist() == [0, 1, 2, 2, 4, 4]


def test_nan_wins_a_median():
    assert_array_equal(gs.to_tensor([[1, 2, nan], [5, 1, 2]]).median(1).numpy(), [nan, 2])


def test_unique_gives_what_was_asked_for(rng):
    a = rng.integers(-3, 4, 40)
    expected = np.unique(a, True, True, True)
    for actual, wanted in zip(gs.unique(a, True, True, True), expected, strict=True):
        assert_array_equal(actual.numpy(), wanted)
    assert gs.unique(a).tolist() == expected[0].tolist()
    assert gs.unique(a, return_counts=True, dtype="int32")[1].dtype == "int32"


def test_searchsorted_compares_integers_exactly():
    bounds = gs.to_tensor([2**60, 2**60 + 1, 2**60 + 2])
    assert gs.searchsorted(bounds, bounds).tolist() == [0, 1, 2]
    assert gs.searchsorted(bounds, bounds, right=True).tolist() == [1, 2, 3]


@pytest.mark.parametrize("shape", [(2, 6), (0, 6), (2, 0)])
@pytest.mark.parametrize("n", [1, 3, 5, 6, 9])
def test_diff_takes_any_order_and_empty_tensors(shape, n, rng):
    x = rng.integers(-9, 9, shape)
    assert_array_equal(gs.diff(gs.to_tensor(x), n).numpy(), np.diff(x, n), strict=True)


def test_diff_stops_once_its_axis_is_empty():
    assert gs.diff(gs.ones([2, 3]), 2**62).shape == [2, 0]
