"""Convolutions and max pools that are large enough for an instruction set's own kernels.

Small whole numbers make every order of summation exact.
"""

import numpy as np
import pytest
from convolving import convolved
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F

pytestmark = pytest.mark.cpu_only("these sizes are where the CPU's kernels change")


def check_convolution(shape, weight_shape, dtype, **options):
    random = np.random.default_rng(0)

    def whole(shape):
        return random.integers(-3, 4, shape).astype(float)

    x, weight, bias = whole(shape), whole(weight_shape), whole(weight_shape[0])
    leaves = [gs.to_tensor(each, dtype, stop_gradient=False) for each in (x, weight, bias)]
    convolve, expected = getattr(F, f"conv{x.ndim - 2}d"), convolved(x, weight, **options)
    assert_array_equal(convolve(*leaves[:2], **options).numpy(), expected)
    y = convolve(*leaves, **options)
    assert_array_equal(y.numpy(), expected + bias.reshape(-1, *[1] * (x.ndim - 2)))

    seed = whole(y.shape)
    dx, dw = (each.numpy() for each in gs.grad(y, leaves[:2], gs.to_tensor(seed, dtype)))
    # No element of these is zero, so that each element of a gradient counts.
    u, v = random.integers(1, 1000, shape), random.integers(1, 1000, weight_shape)
    assert (dx * u).sum() == (seed * convolved(u, weight, **options)).sum()
    assert (dw * v).sum() == (seed * convolved(x, v, **options)).sum()


@settings(max_examples=60)
@given(st.randoms(use_true_random=True), st.sampled_from(["float32", "float64"]))
def test_convolutions_of_any_geometry_are_exact(random, dtype):
    axes = random.choice([1, 2, 2, 3])

    def each(*choices, count=axes):
        return random.choices(choices, k=count)

    kernel, stride, dilation = each(1, 2, 3), each(1, 1, 1, 1, 2, 3), each(1, 1, 2)
    counts = each(*{1: range(30, 150), 2: range(6, 20), 3: range(4, 7)}[axes])
    groups, channels, filters = random.randint(1, 2), random.randint(1, 7), random.randint(4, 20)
    check_convolution(
        (random.randint(1, 7), groups * channels, *np.multiply(counts, stride) + 2),
        (groups * filters, channels, *kernel),
        dtype,
        stride=stride,
        padding=each(0, 1, 2, 3, count=2 * axes),
        dilation=dilation,
        groups=groups,
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "filters"),
    [((2, 50, 12, 13), 70), ((1, 3, 45, 47), 9), ((40, 2, 7, 7), 17), ((1, 300, 17, 17), 8)],
    ids=["many filters", "many windows", "many samples", "many channels"],
)
def test_a_convolution_in_several_parts_is_exact(shape, filters, dtype):
    options = {"stride": [1, 1], "padding": [1] * 4, "dilation": [1, 1], "groups": 1}
    check_convolution(shape, (filters, shape[1], 3, 3), dtype, **options)


def test_a_nan_reaches_only_the_windows_that_hold_it():
    x = gs.ones([1, 2, 12, 12])
    x[0, 1, 5, 11] = np.nan
    weight = gs.ones([8, 2, 1, 3]).requires_grad_()
    y = F.conv2d(x, weight)
    assert y.isnan().nonzero().tolist() == [[0, each, 5, 9] for each in range(8)]
    (slope,) = gs.grad(y, weight)
    assert slope.isnan().nonzero().tolist() == [[each, 1, 0, 2] for each in range(8)]


@pytest.mark.skipif(gs.get_cpu_isa() == "baseline", reason="it convolves by matrix products")
def test_the_thread_count_does_not_change_a_convolution(rng):
    x, weight = (
        gs.to_tensor(rng.normal(size=shape), "float32", stop_gradient=False)
        for shape in [(9, 50, 14, 14), (60, 50, 3, 3)]
    )
    found = []
    for threads in (1, 2, 7):
        gs.set_num_threads(threads)
        y = F.conv2d(x, weight, padding=1)
        found.append([each.numpy().tobytes() for each in (y, *gs.grad(y, [x, weight], y))])
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize("planes", [3, 8, 16, 37])
@pytest.mark.parametrize("window", [(2, 2, 0), (3, 2, 1), ([1, 3], 1, 0)])
def test_planes_pool_together_as_each_does_alone(window, planes, dtype, rng):
    values = rng.choice([-np.inf, -1, 0, 1, 2, np.inf, np.nan], (1, planes, 9, 11))

    def pooled(part):
        x = gs.to_tensor(part, dtype, stop_gradient=False)
        y = F.max_pool2d(x, *window, ceil_mode=True)
        seed = gs.arange(y[0, 0].size).reshape(y.shape[2:]).astype(dtype).expand(y.shape)
        return y.numpy(), gs.grad(y, x, seed)[0].numpy()

    alone = zip(*map(pooled, np.split(values, planes, 1)), strict=True)
    for together, parts in zip(pooled(values), alone, strict=True):
        assert_array_equal(together, np.concatenate(parts, 1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "taps", "stride", "padding", "dilation"),
    [
        ((2, 19, 14, 14), (7, 7), 1, 3, 1),
        ((1, 32, 9, 30), (3, 3), 2, 1, 1),
        ((3, 8, 2, 3), (3, 3), 1, 4, 2),
        ((2, 40, 50), (4,), 3, 0, 1),
        ((1, 17, 4, 5, 6), (3, 1, 2), 1, 1, 1),
    ],
)
def test_depthwise_convolutions_are_exact(shape, taps, stride, padding, dilation, dtype):
    axes = len(taps)
    options = {
        "stride": [stride] * axes,
        "padding": [padding] * 2 * axes,
        "dilation": [dilation] * axes,
    }
    check_convolution(shape, (shape[1], 1, *taps), dtype, **options, groups=shape[1])


def convolution_and_gradients(x, weight, seed, padding, dtype):
    leaves = [
        gs.to_tensor(each, dtype, stop_gradient=False) for each in (x, weight, weight[:, 0, 0, 0])
    ]
    out = F.conv2d(*leaves, padding=padding)
    return [each.numpy() for each in (out, *gs.grad(out, leaves, gs.to_tensor(seed, dtype)))]


@pytest.mark.parametrize(
    ("shape", "filters", "padding"),
    [
        ((3, 32, 9, 11), 48, 1),
        ((1, 48, 40, 70), 32, 0),
        ((20, 400, 4, 4), 32, 1),
        ((2, 32, 8, 9), 80, 3),
    ],
)
def test_winograd_convolutions_of_whole_numbers_are_exact(shape, filters, padding, rng):
    x, weight = rng.integers(-3, 4, shape), rng.choice([-2, -1, 1, 3], (filters, shape[1], 3, 3))
    seed = rng.integers(-3, 4, (shape[0], filters, *(n + 2 * padding - 2 for n in shape[2:])))
    found, exact = (
        convolution_and_gradients(x, weight, seed, padding, f"float{n}") for n in (32, 64)
    )
    for actual, wanted in zip(found, exact, strict=True):
        assert_array_equal(actual, wanted)


def test_an_infinity_stays_one_in_a_large_convolution(rng):
    x, weight, seed = (
        rng.integers(1, 4, each) * 1.0
        for each in [(2, 32, 12, 12), (32, 32, 3, 3), (2, 32, 10, 10)]
    )
    x[0, 3, 5, 6] = seed[1, 2, 4, 4] = np.inf
    found, exact = (convolution_and_gradients(x, weight, seed, 0, f"float{n}") for n in (32, 64))
    for actual, wanted in zip(found, exact, strict=True):
        assert_array_equal(actual, wanted)


def test_a_masked_filter_hides_its_inputs_exactly(rng):
    x, weight = (
        rng.normal(size=(2, 32, 12, 12)).astype("f"),
        rng.normal(size=(32, 32, 3, 3)).astype("f"),
    )
    weight[:, :, 2] = 0
    before = F.conv2d(gs.to_tensor(x), gs.to_tensor(weight), padding=1)
    x[:, :, 7:] = 1e20
    assert_array_equal(
        F.conv2d(gs.to_tensor(x), gs.to_tensor(weight), padding=1)[:, :, :7], before[:, :, :7]
    )


@pytest.mark.parametrize("pool", [F.max_pool2d, F.avg_pool2d])
@pytest.mark.parametrize("channels", [5, 32])
def test_pools_read_channels_last_as_they_read_planes(pool, channels, rng):
    a, seed = (
        rng.normal(size=(2, 9, 10, channels)),
        gs.to_tensor(rng.normal(size=(2, 5, 5, channels))),
    )
    last, first = (gs.to_tensor(each, stop_gradient=False) for each in (a, np.moveaxis(a, 3, 1)))
    pooled, planes = pool(last, 3, 2, 1, data_format="NHWC"), pool(first, 3, 2, 1).moveaxis(1, 3)
    assert_array_equal(pooled.numpy(), planes.numpy())
    assert_array_equal(
        gs.grad(pooled, last, seed)[0], gs.grad(planes, first, seed)[0].moveaxis(1, 3)
    )


def test_an_average_of_huge_values_does_not_overflow():
    assert_array_equal(F.avg_pool2d(gs.full([1, 16, 4, 4], 2.0**127), 2), 2.0**127)


@pytest.mark.parametrize(("groups", "size"), [(16, 7), (1, 7), (1, 40)])
def test_an_infinite_weight_reaches_only_the_gradients_of_the_inputs_that_it_met(groups, size):
    x = gs.ones([1, 16, size, size]).requires_grad_()
    weight = gs.ones([16, 16 // groups, 3, 3])
    weight[0, 0, 0, 0] = np.inf
    F.conv2d(x, weight, groups=groups).sum().backward()
    assert not x.grad.isnan().any()
    assert x.grad[0, 0, -1, -1].item() == 16 // groups
