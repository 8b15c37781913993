"""Vector norms, against NumPy and at the edges of the range."""

import numpy as np
import pytest
from array_cases import FLOATS, NARROW
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import to_tensor as T

POWERS = [None, 0.5, 1, 2, 3, np.inf]


@pytest.mark.parametrize("p", POWERS)
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_a_norm_matches_numpy_in_every_layout(p, axis, layouts, rng):
    a = rng.normal(size=(211, 307))
    expected = np.linalg.vector_norm(a, axis=axis, keepdims=True, ord=p or 2)
    for x in layouts(a):
        assert_allclose(gs.norm(x, p, axis, True).numpy(), expected, rtol=1e-12, strict=True)


@pytest.mark.parametrize("p", POWERS)
def test_the_gradient_matches_finite_differences(p, leaf, finite_differences):
    a = np.array([0.5, -2, 1.25])
    x = leaf(a)
    x.norm(p).backward()
    expected = finite_differences(lambda at: np.linalg.norm(at, p), a)
    assert_allclose(x.grad.numpy(), expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("p", POWERS)
def test_a_zero_row_has_norm_and_gradient_zero(p, leaf):
    x = leaf([[0, 0, 0], [0, -2, 0]])
    result = x.norm(p, axis=1)
    result.backward()
    assert_allclose(result.numpy(), [0, 2])
    assert_allclose(x.grad.numpy(), [[0, 0, 0], [0, -1, 0]])


def test_the_hessian_is_the_projection_over_the_norm(leaf):
    a = np.array([3.0, 0, -4])
    x = leaf(a)
    (slope,) = gs.grad(x.norm(), x, create_graph=True)
    rows = [gs.grad(each, x, retain_graph=True)[0].numpy() for each in slope]
    assert_allclose(rows, (np.eye(3) - np.outer(a, a) / 25) / 5, atol=1e-15)


@pytest.mark.parametrize(
    ("dtype", "unit"),
    [
        ("float32", 2.0**120),
        ("float32", 2.0**-120),
        ("float64", 2.0**1000),
        ("float64", 2.0**-1000),
    ],
)
def test_squares_that_leave_the_range_do_no_harm(dtype, unit, leaf):
    x = leaf([3 * unit, -4 * unit], dtype)
    result = x.norm()
    result.backward()
    assert_allclose(result.item(), 5 * unit, rtol=1e-6)
    assert_allclose(x.grad.numpy(), [0.6, -0.8], rtol=1e-6)


@pytest.mark.parametrize("dtype", NARROW)
def test_a_narrow_norm_rounds_only_its_result(dtype):
    result = gs.full([9216], 4, dtype).norm()
    assert result.dtype == dtype and result.item() == 384


@pytest.mark.parametrize("p", POWERS)
def test_infinity_and_nan_pass_through(p):
    result = T([[1, -np.inf], [np.nan, 1], [np.inf, np.nan]]).norm(p, axis=1)
    assert_allclose(result.numpy(), [np.inf, np.nan, np.nan])


@pytest.mark.parametrize("p", POWERS)
@pytest.mark.parametrize("dtype", FLOATS[-2:])
def test_the_norm_of_nothing_is_zero_and_of_a_number_its_size(p, dtype):
    assert gs.zeros([2, 0], dtype).norm(p, axis=1).tolist() == [0, 0]
    assert T(-3, dtype).norm(p).item() == pytest.approx(3)


@pytest.mark.parametrize(("p", "axis"), [(0, None), (-1, None), (np.nan, None), (2, [0, 1])])
def test_other_norms_are_refused(p, axis):
    with pytest.raises(ValueError, match="norm"):
        gs.ones([2, 2]).norm(p, axis)
