"""Rowwise kernels at the sizes where they change their way of working, through the norms."""

from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F

# Rows shorter than a vector, around the length that gets a loop of its own, and beyond the cache.
SHAPES = [(1, 5), (3001, 2), (700, 17), (130, 255), (67, 256), (41, 1031), (3, 40_001)]
ROWS_ACROSS_LANES = [(2, 16), (3, 70, 37), (200, 1000), (5, 3, 2, 50), (4, 300, 3), (999, 11)]


def layer_norm_and_gradients(x, weight, bias, seed):
    size = np.sqrt(x.var(-1, keepdims=True) + 0.5)
    y, g = (x - x.mean(-1, keepdims=True)) / size, seed * weight
    dx = (g - g.mean(-1, keepdims=True) - y * (g * y).mean(-1, keepdims=True)) / size
    return y * weight + bias, dx, (seed * y).sum(0), seed.sum(0)


def run_layer_norm(x, weight, bias, seed):
    y = F.layer_norm(x, x.shape[-1], weight, bias, 0.5)
    return [each.numpy() for each in (y, *gs.grad(y, [x, weight, bias], seed))]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("bfloat16", 1e-2), ("float32", 3e-6), ("float64", 1e-13)]
)
def test_layer_norm_and_its_gradients(leaf, rng, shape, dtype, tolerance):
    tensors = [leaf(rng.normal(size=each), dtype) for each in (shape, shape[1], shape[1], shape)]
    expected = layer_norm_and_gradients(*(each.numpy().astype(float) for each in tensors))
    for found, wanted in zip(run_layer_norm(*tensors), expected, strict=True):
        assert found.dtype.name == dtype
        assert_allclose(found.astype(float), wanted, 0, tolerance * np.abs(wanted).max())


@pytest.mark.parametrize("shape", [(9001, 10), (300, 1031)], ids=str)
def test_the_thread_count_changes_no_bit(leaf, rng, shape):
    tensors = [leaf(rng.normal(size=s), "float32") for s in (shape, shape[1], shape[1], shape)]
    several = run_layer_norm(*tensors)
    gs.set_num_threads(1)
    for found, wanted in zip(run_layer_norm(*tensors), several, strict=True):
        assert_array_equal(found, wanted)


@pytest.mark.parametrize("length", [7, 300])
@pytest.mark.parametrize("weights", [(), (1,), (4, 1, 1), (5, 1), (5, -1), (-1,), (2, 1, 1, -1)])
def test_a_weight_of_any_shape_that_broadcasts(leaf, rng, length, weights):
    shape = [length if size < 0 else size for size in weights]
    inputs = [leaf(rng.normal(size=each)) for each in ((4, 5, length), shape)]
    x, weight = inputs
    fused = gs._C._op_function("_rms_norm")(x, weight, 1e-6)
    stepwise = x * gs.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * weight
    seed = gs.randn(stepwise.shape, "float64")
    assert_allclose(fused.numpy(), stepwise.numpy(), 1e-12)
    for found, wanted in zip(*(gs.grad(y, inputs, seed) for y in (fused, stepwise)), strict=True):
        assert_allclose(found.numpy(), wanted.numpy(), 1e-10, 1e-11, strict=True)


@pytest.mark.parametrize("shape", ROWS_ACROSS_LANES, ids=str)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-3), ("float64", 1e-13)])
def test_rows_that_lie_side_by_side(leaf, rng, shape, dtype, tolerance):
    for axis in ([-2], list(range(len(shape) - 1))[::2]):
        x = leaf(rng.normal(size=(*shape[:-1], shape[-1] + 3)), dtype)[..., 3:]
        y = x.logsumexp(axis, True)
        seed = gs.rand(y.shape).astype(dtype)
        terms = np.exp(x.numpy().astype(float))
        total = terms.sum(tuple(axis), keepdims=True)
        assert_allclose(y.numpy(), np.log(total), tolerance, tolerance)
        expected = terms / total * seed.numpy()
        assert_allclose(gs.grad(y, x, seed)[0].numpy(), expected, tolerance, tolerance / 100)
        least = x.numpy().min(tuple(axis), keepdims=True)
        assert_array_equal(gs.row_min(x.clone(), axis).numpy(), least)


@pytest.mark.parametrize("shape", [(3, 5, 4, 4), (3, 5, 9, 11), (9, 40, 16, 16), (300, 3, 1, 1)])
@pytest.mark.parametrize("last", [False, True])
def test_a_weight_for_each_row_gets_the_sum_along_that_row(leaf, rng, shape, last):
    count, order = shape[1], [0, 2, 3, 1] if last else [0, 1, 2, 3]
    inputs = [leaf(rng.normal(size=each)) for each in (shape, count, count)]
    x, weight, bias = inputs
    running = gs.zeros([count], "float64"), gs.ones([count], "float64")
    layout = "NHWC" if last else "NCHW"
    given = x.transpose(order).contiguous()
    fused = F.batch_norm(given, *running, weight, bias, True, epsilon=0.5, data_format=layout)
    centred = x - x.mean([0, 2, 3], keepdim=True)
    scaled = centred * gs.rsqrt((centred * centred).mean([0, 2, 3], keepdim=True) + 0.5)
    stepwise = (scaled * weight[:, None, None] + bias[:, None, None]).transpose(order)
    seed = gs.randn(stepwise.shape, "float64")
    assert_allclose(fused.numpy(), stepwise.numpy(), 1e-10, 1e-12)
    for found, wanted in zip(*(gs.grad(y, inputs, seed) for y in (fused, stepwise)), strict=True):
        assert_allclose(found.numpy(), wanted.numpy(), 1e-10, 1e-11, strict=True)


def test_every_layout_of_each_input(layouts, rng):
    a, w = rng.normal(size=(2, 9, 5, 300))
    expected = a / np.sqrt((a * a).mean(-1, keepdims=True) + 1e-6) * w
    for x in layouts(a):
        for weight in layouts(w):
            assert_allclose(
                gs._C._op_function("_rms_norm")(x, weight, 1e-6).numpy(), expected, 1e-13
            )


def test_a_large_mean_cancels_no_digits_of_the_variance(rng):
    a = (1000 + rng.normal(size=(3, 500))).astype("float32")
    wide = a.astype(float)
    expected = (wide - wide.mean(-1, keepdims=True)) / wide.std(-1, keepdims=True)
    assert_allclose(F.layer_norm(gs.to_tensor(a), 500).numpy(), expected, atol=3e-4)


def test_a_long_row_adds_up_without_drift():
    assert gs.row_mean(gs.full([1, 3_000_000], 0.1)).item() == pytest.approx(0.1, 1e-6)
    assert F.rms_norm(gs.full([1, 3_000_000], 0.1), 3_000_000, eps=0)[
        0, -1
    ].item() == pytest.approx(1, 1e-6)


@pytest.mark.parametrize("length", [3, 16, 37, 300, 5000])
def test_an_extreme_is_found_in_each_position_and_nan_wins(length):
    for planted, function in (
        (7, gs.row_max),
        (-7, gs.row_min),
        (nan, gs.row_max),
        (nan, gs.row_min),
    ):
        rows = np.where(np.eye(length, dtype=bool)[:: 1 + length // 400], planted, 1.0)
        assert_array_equal(function(gs.to_tensor(rows, "float32")).numpy(), planted)


def test_a_long_column_adds_up_without_drift():
    assert_allclose(gs.row_mean(gs.full([200_000, 19], 0.1), 0).numpy(), 0.1, 1e-6)


def test_ties_share_the_gradient_and_empty_rows_give_the_identity(leaf):
    x = leaf([[1, 3, 3], [2, 2, 0]])
    assert gs.grad(gs.row_max(x).sum(), x)[0].tolist() == [[0, 0.5, 0.5], [0.5, 0.5, 0]]
    found = [f(gs.zeros([1, 0])).tolist() for f in (gs.row_sum, gs.row_max, gs.row_min)]
    assert found == [[[0]], [[-inf]], [[inf]]]


@pytest.mark.parametrize("p", [1, 2, 3, inf])
def test_normalize_neither_overflows_nor_has_a_nan_at_zero(leaf, p):
    x = leaf([[3e30, -4e30], [0, 0]], "float32")
    y = F.normalize(x, p, epsilon=0.5)
    y.sum().backward()
    assert_allclose(y.numpy(), [np.array([3, -4]) / np.linalg.norm([3, 4], p), [0, 0]], 1e-6)
    assert x.grad[1].tolist() == [2, 2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.layer_norm(x, [2]), ValueError, "must end in normalized_shape"),
        (lambda x: F.layer_norm(x, 3, gs.ones([1])), ValueError, "weight must have"),
        (lambda x: F.rms_norm(x, 2), ValueError, "must end in normalized_shape"),
        (lambda x: F.rms_norm(x, 3, gs.ones([2, 3])), ValueError, "weight must have"),
        (lambda x: F.normalize(x, 0), ValueError, "p must be positive"),
        (lambda x: F.normalize(x, axis=2), (ValueError, IndexError), "axis"),
        (lambda x: gs.row_sum(x.astype("int32")), TypeError, "int32"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(gs.ones([2, 3]))
