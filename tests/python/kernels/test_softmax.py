"""Softmax, logsumexp and cross-entropy on long rows, large values and infinities."""

from math import inf, log, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F


@pytest.mark.parametrize("shape", [(9001, 1), (3001, 10), (37, 2049), (2, 40_001), (7, 33, 19)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_logits_match_numpy_along_each_axis(shape, dtype, rng):
    a = (1000 + 5 * rng.normal(size=shape)).astype(dtype)
    x, wide = gs.to_tensor(a), a.astype(float)
    tolerance = 40 * np.finfo(dtype).eps
    for axis in range(a.ndim):
        peak = wide.max(axis, keepdims=True)
        log_total = np.log(np.exp(wide - peak).sum(axis, keepdims=True))
        expected = wide - peak - log_total
        assert np.allclose(F.softmax(x, axis).numpy(), np.exp(expected), 3 * tolerance, 0)
        assert np.allclose(F.log_softmax(x, axis).numpy(), expected, tolerance, tolerance)
        assert np.allclose(x.logsumexp(axis, True).numpy(), peak + log_total, tolerance, 0)


def test_softmax_reads_and_writes_every_layout(layouts, rng):
    a = rng.normal(size=(5, 19, 11))
    for axis in range(3):
        expected = np.exp(a) / np.exp(a).sum(axis, keepdims=True)
        for x in layouts(a):
            assert_allclose(x.softmax(axis).numpy(), expected, rtol=1e-13)
            assert_allclose(x.softmax_(axis).numpy(), expected, rtol=1e-13)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("row", "value", "gradient"),
    [
        ([-inf] * 3, -inf, [0, 0, 0]),
        ([-inf, 2], 2, [0, 1]),
        ([inf, 2], inf, [1, 0]),
        ([inf, -inf, inf], inf, [0.5, 0, 0.5]),
        ([-inf] * 40 + [3], 3, [0] * 40 + [1]),
        ([nan, inf], nan, [nan, nan]),
    ],
)
def test_logsumexp_takes_the_limit_at_infinities(row, value, gradient, dtype, leaf):
    x = leaf(row, dtype)
    y = x.logsumexp()
    y.backward()
    assert_array_equal(y.numpy(), value)
    assert_array_equal(x.grad.numpy(), gradient)


def test_masked_logits_get_no_weight_and_no_gradient(leaf):
    x = leaf([0, -inf, 0], "float32")
    weights = x.softmax()
    weights.backward(gs.to_tensor([4.0, 5, 0]))
    assert weights.tolist() == [0.5, 0, 0.5]
    assert x.grad.tolist() == [1, 0, -1]
    assert_allclose(F.log_softmax(x).numpy(), [-log(2), -inf, -log(2)], rtol=1e-6)


def test_a_bad_row_affects_no_other_row():
    result = gs.to_tensor([[nan, 0], [1, 1], [-inf, -inf], [2, 2]]).softmax()
    assert_array_equal(result.numpy(), [[nan, nan], [0.5, 0.5], [nan, nan], [0.5, 0.5]])


def test_cross_entropy_of_a_large_batch_matches_its_formula(leaf, rng):
    a, labels = 30 * rng.normal(size=(4001, 13)), rng.integers(0, 13, 4001)
    x = leaf(a)
    loss = F.cross_entropy(x, gs.to_tensor(labels), ignore_index=5)
    loss.backward()
    log_p = a - np.logaddexp.reduce(a, 1, keepdims=True)
    counted = labels != 5
    assert loss.item() == pytest.approx(-log_p[np.arange(4001), labels][counted].mean(), 1e-12)
    expected = (np.exp(log_p) - np.eye(13)[labels]) * counted[:, None] / counted.sum()
    assert_allclose(x.grad.numpy(), expected, atol=1e-15)
