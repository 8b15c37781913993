"""The norms at sizes that take the CPU's own kernels, against their float64 formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F


def batch_norm(x, weight, bias):
    mean, variance = gs.zeros([x.shape[1]], x.dtype), gs.ones([x.shape[1]], x.dtype)
    return F.batch_norm(x, mean, variance, weight, bias, training=True)


NORMS = {
    "batch": ((5, 6, 7, 23), 6, batch_norm),
    "group": ((5, 6, 7, 23), 6, lambda x, w, b: F.group_norm(x, 2, weight=w, bias=b)),
    "instance": ((40, 6, 19), 6, lambda x, w, b: F.instance_norm(x, weight=w, bias=b)),
    "layer": ((3, 400, 77), 77, lambda x, w, b: F.layer_norm(x, [77], w, b)),
    "long layer": ((2, 5000), 5000, lambda x, w, b: F.layer_norm(x, [5000], w, b)),
    "groups of features": ((70, 64, 1), 64, lambda x, w, b: F.group_norm(x, 2, weight=w, bias=b)),
}


def derivatives(norm, arrays, seed, dtype, order):
    leaves = [gs.to_tensor(each, dtype, stop_gradient=False) for each in arrays]
    out = norm(*leaves, *[None] * (3 - len(leaves)))
    found = gs.grad(out, leaves, gs.to_tensor(seed, dtype), create_graph=order > 1)
    if order > 1:
        found = [*found, *gs.grad(found[0].square().sum(), leaves[:2])]
    return [each.astype("float64").numpy() for each in (out, *found)]


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize(
    ("dtype", "order", "given", "tolerance"),
    [
        ("float32", 1, 3, 2e-5),
        ("float32", 1, 1, 2e-5),
        ("float32", 2, 3, 2e-5),
        ("bfloat16", 1, 3, 2**-7),
    ],
)
def test_values_and_gradients_match_float64(name, dtype, order, given, tolerance, rng):
    shape, channels, norm = NORMS[name]
    *arrays, seed = (
        gs.to_tensor(rng.normal(size=each)).astype(dtype).astype("float64").numpy()
        for each in [*[shape, channels, channels][:given], shape]
    )
    found, wanted = (derivatives(norm, arrays, seed, each, order) for each in (dtype, "float64"))
    for actual, exact in zip(found, wanted, strict=True):
        assert_allclose(actual, exact, 0, tolerance * np.abs(exact).max())


@pytest.mark.parametrize("name", NORMS)
def test_a_large_mean_does_not_distort_the_variance(name, rng):
    shape, _, norm = NORMS[name]
    x = gs.to_tensor(54321.1 + rng.normal(size=shape) / 8, "float32")
    assert_allclose(norm(x, None, None), norm(x.astype("float64"), None, None), 0, 1e-4)
    for value in (54321.1, 3e30):
        assert_array_equal(norm(gs.full(list(shape), value), None, None), 0)


def test_running_statistics_are_those_of_the_batch(rng):
    a = rng.normal(3, 2, size=(5, 6, 200)).astype("float32")
    mean, variance = gs.zeros([6]), gs.ones([6])
    F.batch_norm(gs.to_tensor(a), mean, variance, training=True, momentum=0)
    assert_allclose(mean, a.mean((0, 2)), 1e-5)
    assert_allclose(variance, a.var((0, 2)), 1e-5)
