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
