"""Variances and the norm layers, where a mean cancels or a square overflows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import to_tensor as T


def batch_norm(x, data_format="NCL"):
    statistics = gs.zeros([1], x.dtype), gs.ones([1], x.dtype)
    samples = x.reshape([2, 1, -1] if data_format == "NCL" else [2, -1, 1])
    return F.batch_norm(samples, *statistics, training=True, data_format=data_format).flatten()


# Each gives a vector mean 0 and variance 1.
CENTRING = {
    "layer": lambda x: F.layer_norm(x, x.shape),
    "batch": batch_norm,
    "batch, channels last": lambda x: batch_norm(x, "NLC"),
    "instance": lambda x: F.instance_norm(x.reshape([1, 1, -1])).flatten(),
    "group": lambda x: F.group_norm(x.reshape([1, 2, -1]), 1).flatten(),
}
NORMS = {**CENTRING, "rms": lambda x: F.rms_norm(x, x.shape)}


def by_formula(a, seed, centres=True):
    """The values and the gradient, in float64."""
    a = a.astype("float64")
    a = a - a.mean() * centres
    size = np.sqrt(np.mean(a * a) + 1e-5)
    y = a / size
    return y, (seed - seed.mean() * centres - y * np.mean(seed * y)) / size


@pytest.mark.parametrize(
    "norm", [*CENTRING.values(), gs.std, gs.var], ids=[*CENTRING, "std", "var"]
)
def test_equal_values_have_zero_variance(norm):
    for dtype, value in [("float32", 54321.1), ("float32", -1e30), ("float64", 1.1e17 / 7)]:
        for count in (100, 1006, 70_002):
            assert not norm(gs.full([count], value, dtype)).any()


@pytest.mark.parametrize("name", CENTRING)
def test_a_large_mean_distorts_neither_a_norm_nor_its_gradient(name, leaf, rng):
    a, seed = np.float32(54321.1 + 0.02 * rng.normal(size=300)), np.float32(rng.normal(size=300))
    x = leaf(a, "float32")
    y = CENTRING[name](x)
    values, gradient = by_formula(a, seed)
    assert_allclose(y.numpy(), values, atol=2e-6)
    assert_allclose(gs.grad(y, x, T(seed))[0].numpy(), gradient, atol=1e-4)


@pytest.mark.parametrize("name", NORMS)
def test_the_gradient_of_large_values_keeps_all_its_terms(name, leaf, rng):
    a, seed = np.float32(1e17 * rng.normal(size=6)), np.float32(1e-12 * rng.normal(size=6))
    x = leaf(a, "float32")
    (gradient,) = gs.grad(NORMS[name](x), x, T(seed))
    assert_allclose(gradient.numpy(), by_formula(a, seed, name != "rms")[1], atol=1e-35)


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize(("dtype", "size"), [("float32", 3e19), ("float64", 1e200)])
def test_a_norm_whose_squares_overflow_gives_nan(name, dtype, size, leaf):
    x = leaf([size, -size], dtype)
    y = NORMS[name](x)
    assert y.isnan().all() and gs.grad(y, x)[0].isnan().all()


@pytest.mark.parametrize(
    ("dtype", "size"),
    [("float32", size) for size in (3e19, 3e38, 3e-30)]
    + [("float64", size) for size in (1e200, 1.7e308, 1e-200)],
)
def test_std_holds_over_the_whole_range(dtype, size, leaf):
    x = leaf([size, size, -size, -size], dtype)
    result = x.std(unbiased=False)
    assert_allclose(result.item(), size, 1e-6)
    assert_allclose(gs.grad(result, x)[0].numpy(), [0.25, 0.25, -0.25, -0.25], 1e-6)


def test_a_variance_is_finite_where_only_its_sum_is_not(leaf):
    x = leaf([1e19, -1e19] * 50, "float32")
    result = x.var(unbiased=False)
    assert_allclose(result.item(), 1e38, 1e-6)
    assert_allclose(gs.grad(result, x)[0].numpy(), [2e17, -2e17] * 50, 1e-6)


@pytest.mark.parametrize("axis", [0, 1])
def test_std_and_its_gradient_survive_a_large_mean(axis, leaf, rng):
    a = np.float32(54321.1 + 0.02 * rng.normal(size=(40, 50))).astype("float64")
    x = leaf(a, "float32")
    expected = a.std(axis, ddof=1, keepdims=True)
    result = x.std(axis, keepdim=True)
    assert_allclose(result.numpy(), expected, 1e-6)
    gradient = (a - a.mean(axis, keepdims=True)) / expected / (a.shape[axis] - 1)
    assert_allclose(gs.grad(result, x)[0].numpy(), gradient, atol=1e-7)


def test_running_statistics_survive_a_large_mean():
    mean, variance = gs.zeros([1]), gs.ones([1])
    F.batch_norm(gs.full([100, 1], 54321.1), mean, variance, training=True, momentum=0)
    assert (mean.item(), variance.item()) == (np.float32(54321.1), 0)


@pytest.mark.parametrize("bad", [3e19, np.inf, np.nan])
def test_a_channel_that_gives_nan_leaves_its_running_statistics(bad):
    mean, variance = gs.zeros([2]), gs.ones([2])
    y = F.batch_norm(T([[bad, 0], [-bad, 4]]), mean, variance, training=True, momentum=0.5)
    assert y[:, 0].isnan().all()
    assert (mean.tolist(), variance.tolist()) == ([0, 1], [1, 2.5])


def test_a_running_variance_that_overflowed_does_not_silence_its_channel():
    assert F.batch_norm(gs.ones([2, 1]), gs.zeros([1]), T([np.inf])).isnan().all()


def test_a_cosine_stays_in_its_range(rng):
    x = T(np.float32(rng.normal(size=(500, 37))))
    assert_array_equal(F.cosine_similarity(x, x).numpy(), 1)
    assert F.cosine_similarity(x, -0.3 * x).min() == -1
    assert F.cosine_embedding_loss(x, 3 * x, gs.ones([500]), reduction="none").min() == 0


def test_a_cosine_that_rounded_past_one_keeps_its_curvature(leaf, rng):
    a = rng.normal(size=(200, 2))
    x = leaf(a)
    (slope,) = gs.grad(F.cosine_similarity(x, T(3 * a)), x, create_graph=True)
    curvature = gs.grad(slope[:, 0], x)[0].numpy()[:, 0]
    assert_allclose(curvature, -(a[:, 1] ** 2) / (a * a).sum(1) ** 2, 1e-6)


@pytest.mark.parametrize("size", [1e19, 1e30])
def test_a_cosine_of_large_values_does_not_overflow(size, leaf):
    x = leaf([[3 * size, 4 * size]], "float32")
    result = F.cosine_similarity(x, T([[size, 0]]))
    assert_allclose(result.item(), 0.6, 1e-6)
    assert_allclose(gs.grad(result, x)[0].numpy() * size, [[0.128, -0.096]], 1e-5)


def test_a_cosine_with_zeros_is_zero(leaf):
    x = leaf([[0, 0]])
    result = F.cosine_similarity(x, T([[1, 2]], "float64"), eps=0.5)
    assert result.item() == 0 and gs.grad(result, x)[0].tolist() == [[2, 4]]


def test_std_survives_an_outlier_among_values_whose_sum_overflows():
    a = np.float32([3e38] * 5000 + [-3e38] + [2.9e38] * 5000)
    assert_allclose(T(a).std(unbiased=False).item(), a.astype("float64").std(), 2e-6)


@pytest.mark.parametrize("shape", [(150, 37), (700, 3), (33, 100)])
def test_columns_longer_than_a_piece_keep_their_own_statistics(shape, rng):
    a = rng.normal(size=shape) * np.arange(1, shape[1] + 1) + np.arange(shape[1])
    assert_allclose(T(a).std(0).numpy(), a.std(0, ddof=1), 1e-12)
