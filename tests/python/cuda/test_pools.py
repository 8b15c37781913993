"""Pools against the CPU's, in each layout and dtype, with and without vectors of channels."""

from functools import partial

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.nn import functional as F

POOLS = {
    "max": partial(F.max_pool2d, kernel_size=3, stride=2, padding=1),
    "max with gaps": partial(F.max_pool2d, kernel_size=[1, 2], stride=3, ceil_mode=True),
    "average": partial(F.avg_pool2d, kernel_size=3, stride=[1, 2], padding=1),
    "with padding": partial(F.avg_pool2d, kernel_size=3, padding=1, exclusive=False),
    "adaptive": partial(F.adaptive_avg_pool2d, output_size=[3, 9]),
    "global": partial(F.adaptive_avg_pool2d, output_size=1),
}


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize(("layout", "channels"), [("NCHW", 3), ("NHWC", 3), ("NHWC", 16)])
@pytest.mark.parametrize("pool", POOLS)
def test_they_give_the_cpus_results(matches_float64, rng, pool, layout, channels, dtype):
    x = rng.integers(-3, 3, (2, 5, 7, channels)).astype(float)  # Most windows have ties.
    x = x if layout == "NHWC" else np.moveaxis(x, -1, 1).copy()
    matches_float64(partial(POOLS[pool], data_format=layout), [x], dtype)


@pytest.mark.parametrize("pool", [F.max_pool3d, F.avg_pool3d])
def test_volumes(matches_float64, rng, pool):
    function = partial(pool, kernel_size=[3, 2, 2], stride=[2, 1, 2], data_format="NDHWC")
    matches_float64(function, [rng.normal(size=(2, 5, 3, 4, 8))], "float16")


VIEWS = {
    "unaligned": lambda x: x.flatten()[1:129].reshape([1, 4, 4, 8]),
    "some channels": lambda x: x[..., 8:],
    "reversed": lambda x: x[:, ::-1],
    "broadcast": lambda x: x[:1].expand([3, -1, -1, -1]),
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("pool", ["max", "average"])
@pytest.mark.parametrize("view", VIEWS)
def test_views_and_a_gradient_in_the_other_layout(matches_float64, rng, view, pool):
    def function(x):
        y = POOLS[pool](VIEWS[view](x), data_format="NHWC")
        return gs.concat([y.transpose([0, 3, 1, 2]).flatten(), x.flatten()[:1]])

    matches_float64(function, [rng.normal(size=(2, 4, 4, 16))], "bfloat16")


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float8_e5m2"])
@pytest.mark.parametrize("channels", [1, 8])
def test_maxima_that_are_not_finite_share_the_gradient(with_gradients, rng, channels, dtype):
    x = rng.choice([np.nan, np.inf, -np.inf, -np.inf, 0.0, 1.0], (1, 12, 12, channels))
    function = partial(F.max_pool2d, kernel_size=[1, 2], data_format="NHWC")
    actual, expected = (with_gradients(function, [x], dtype, on) for on in ("gpu:0", "cpu"))
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("pool", ["max", "average"])
def test_half_precision_takes_no_cast_and_no_transposed_copy(count_launches, gpu, pool, layout):
    x = gs.ones([2, 8, 8, 8], "bfloat16").to(gpu)
    x.stop_gradient = False
    function = partial(POOLS[pool], data_format=layout)
    assert count_launches(function, x) == 1
    y = F.relu(function(F.relu(x)))  # As within a network: the seed itself may be copied.
    assert count_launches(gs.grad, y, x, gs.ones_like(y)) == 1 + 2 + 1
