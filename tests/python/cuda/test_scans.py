"""Scans that are parallel along their lines, against the CPU's sequential ones."""

import numpy as np
import pytest

import gradsmith as gs

# One thread, a warp and several warps for a line, and then lines that lie side by side.
SHAPES = [(5, 64, 1), (3, 65, 1), (2, 700, 3), (1, 9001, 1), (2, 300, 9)]


@pytest.mark.parametrize("dtype", ["int64", "float32", "bfloat16"])
@pytest.mark.parametrize("shape", [*SHAPES, (1, 70_000, 1)], ids=str)
def test_sums_count_each_element_once(agrees, rng, shape, dtype):
    agrees(lambda x: x.cumsum(1), rng.integers(-3, 4, shape).astype(dtype))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", ["cumsum", "cumprod", "prod"])
def test_results_and_gradients(matches_float64, rng, name, shape):
    x = rng.choice([-1, 1], shape) * np.exp(rng.normal(0, 0.01, shape))
    x[0, shape[1] // 2] = 0
    matches_float64(lambda x: getattr(x, name)(1), [x], "float64")


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_last_of_equal_extremes_wins_and_a_nan_stays(agrees, rng, shape):
    x = rng.integers(-40, 40, shape).astype("float32")
    x[0, [-20, -9]] = np.nan
    for scan in (gs.cummax, gs.cummin):
        agrees(lambda x, scan=scan: gs.stack([each * 1.0 for each in scan(x, 1)]), x)
    agrees(lambda x: x.cumprod(1), rng.integers(-2, 3, shape) * 2 + 1)


def test_the_product_of_a_part_of_a_line_may_overflow(matches_float64, agrees):
    x = np.ones(5000)
    x[[0, 2600, 2601, 4000]] = 1e-300, 1e300, 1e300, 1e-300
    agrees(lambda x: x.cumprod(0), x, rtol=1e-12)
    x[0] = 0
    agrees(lambda x: x.cumprod(0), x)
    matches_float64(gs.prod, [x], "float64")


def test_an_infinite_element_gives_the_cpus_gradient(matches_float64):
    x = np.ones(100)
    x[40] = np.inf
    matches_float64(lambda x: x.cumprod(0).abs().sum(), [x], "float64")


def test_a_long_line_is_shared_among_threads(emulation, count_launches, gpu):
    x = gs.ones([50_000]).to(gpu)
    assert count_launches(gs.cumsum, x) == 2  # One finds the totals of the chunks.
    assert str((-gs.zeros_like(x)).cumsum()[-1].item()) == "-0.0"
