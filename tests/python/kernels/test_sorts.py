"""Sorts and selections at the lengths where the CPU changes its method."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gradsmith as gs

VALUES = {
    "floats": lambda rng, n: rng.normal(size=n).astype("float32"),
    "doubles": lambda rng, n: rng.normal(size=n),
    "close doubles": lambda rng, n: np.where(
        rng.random(n) < 0.1, -1e300, 1 + rng.random(n) * 1e-12
    ),
    "specials": lambda rng, n: rng.choice([0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1], n).astype(
        "f"
    ),
    "few integers": lambda rng, n: rng.integers(-3, 4, n) * 1024,
    "all integers": lambda rng, n: rng.integers(-(2**63), 2**63, n),
    "equal": lambda rng, n: np.ones(n, "int8"),
}


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("length", [1, 39, 40, 700, 4096, 20_001])
def test_sorts_and_selections_are_stable(kind, length, rng):
    a = VALUES[kind](rng, 2 * length).reshape(2, length)
    x, order = gs.to_tensor(a), np.argsort(a, stable=True)
    backwards = length - 1 - np.argsort(a[:, ::-1], stable=True)[:, ::-1]
    assert_array_equal(x.argsort(), order)
    assert_array_equal(x.argsort(descending=True), backwards)
    for k in {1, (length + 19) // 20, (length + 1) // 2, length}:
        assert_array_equal(x.topk(k)[1], backwards[:, :k])
        assert_array_equal(x.topk(k, largest=False)[1], order[:, :k])
        assert_array_equal(x.kthvalue(k)[1], order[:, k - 1])
    assert_array_equal(x.argmax(1), a.argmax(1))
    assert_array_equal(x.T.argmin(0), a.argmin(1))
    if a.dtype.kind == "f":
        assert_array_equal(x.median(1), np.median(a, 1))


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("side", ["left", "right"])
def test_searches_match_numpy(kind, side, rng):
    for length in (0, 1, 2, 37):
        bounds, values = np.sort(VALUES[kind](rng, length)), VALUES[kind](rng, 50)
        found = gs.searchsorted(gs.to_tensor(bounds), gs.to_tensor(values), right=side == "right")
        assert_array_equal(found, np.searchsorted(bounds, values, side))
