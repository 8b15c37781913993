"""The error of the math functions in units in the last place, over their whole range."""

import math

import numpy as np
import pytest
from devices import ON_GPU
from numpy.testing import assert_allclose

import gradsmith as gs
import gradsmith.nn.functional as F

# CUDA's own bound for a float64 erfc is 5, counted from the rounded result.
ULPS = 6 if ON_GPU else 4


def from_math(function):
    return lambda x: np.array([function(each) for each in x.astype(float)])


def sigmoid(x):
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


SHARED_NAMES = "exp expm1 log log1p log2 log10 sqrt sin cos tan sinh cosh tanh reciprocal"
REFERENCES = {
    **{getattr(gs, name): getattr(np, name) for name in SHARED_NAMES.split()},
    **{
        getattr(gs, f"a{name}"): getattr(np, f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    gs.rsqrt: lambda x: 1 / np.sqrt(x),
    gs.erf: from_math(math.erf),
    gs.erfc: from_math(math.erfc),
    F.log_sigmoid: lambda x: -np.logaddexp(0, -x),
    F.elu: lambda x: np.where(x > 0, x, np.expm1(x)),
}


def inputs(dtype):
    """Every magnitude, the ends of exp's range, and the zeros of the logarithm and the sine."""
    rng = np.random.default_rng(0)
    limits = np.finfo(dtype)
    least, most = math.log(limits.smallest_subnormal), math.log(limits.max)
    magnitudes = [
        np.exp(rng.uniform(least, most, 2000)),
        np.exp(rng.uniform(-8, 16, 2000)),
        rng.uniform(0, 10, 2000),
        rng.uniform(most - 3, 2 - least, 500),
        1 + rng.normal(size=500) * np.exp(rng.uniform(-30, -2, 500)),
        np.arange(1, 500) * np.pi / 2,
        [0, 1, limits.smallest_subnormal, limits.tiny, limits.max, np.inf, np.nan],
    ]
    positive = np.concatenate(magnitudes).astype(dtype)
    return rng.permutation(np.concatenate([positive, -positive]))


def assert_within_ulps(function, a, exact):
    result, nearest = function(gs.to_tensor(a)).numpy(), exact.astype(a.dtype)
    same = (result == nearest) | (np.isnan(result) & np.isnan(nearest))
    errors = np.where(same, 0, np.abs(result - exact) / np.spacing(np.abs(nearest)))
    worst = np.argmax(errors)  # A NaN, from a wrong special value, comes first.
    assert errors[worst] <= ULPS, f"at {a[worst]!r}: {result[worst]!r}, not {nearest[worst]!r}"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", REFERENCES, ids=lambda function: function.__name__)
def test_the_error_is_a_few_ulps_everywhere(function, dtype):
    a = inputs(dtype)
    assert_within_ulps(function, a, REFERENCES[function](a.astype(np.longdouble)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sigmoid_is_accurate_down_to_the_smallest_normal_result(dtype):
    a = inputs(dtype)
    a = a[a > np.log(np.finfo(dtype).tiny)]
    assert_within_ulps(gs.sigmoid, a, sigmoid(a.astype(np.longdouble)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("power", [2, 3, -1, -2, 0.5, -0.5, 1.5, -1.5, -2.5, 37])
def test_powers_are_accurate(power, dtype):
    a = inputs(dtype)
    exact = np.power(a.astype(np.longdouble), np.full(a.shape, power, np.longdouble))
    assert_within_ulps(lambda x: x**power, a, exact)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["floor", "ceil", "round", "trunc", "abs", "negative"])
def test_rounding_is_exact_and_keeps_the_sign_of_zero(name, dtype):
    a = np.concatenate([inputs(dtype), np.arange(-9, 9, dtype=dtype) / 2])
    a = a[~np.isnan(a)]
    assert getattr(gs, name)(gs.to_tensor(a)).numpy().tobytes() == getattr(np, name)(a).tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["sin", "tanh", "atan", "erf", "expm1", "log1p", "sqrt"])
def test_negative_zero_stays_negative(name, dtype):
    assert np.signbit(getattr(gs, name)(gs.to_tensor(-0.0, dtype)).numpy())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "erf"])
def test_a_result_does_not_depend_on_its_neighbours(name, dtype):
    a = inputs(dtype)
    order = np.argsort(a)
    mixed, ordered = (getattr(gs, name)(gs.to_tensor(each)).numpy() for each in (a, a[order]))
    assert np.array_equal(mixed[order], ordered, equal_nan=True)


def test_gelu_and_its_gradient_are_accurate_to_float32(leaf):
    a = np.linspace(-12, 12, 4001, dtype="float32").astype(float)
    below = from_math(math.erfc)(-a / math.sqrt(2)) / 2
    x = leaf(a, "float32")
    y = F.gelu(x)
    y.backward()
    assert_allclose(y.numpy(), a * below, rtol=1e-6, atol=1e-6)
    density = np.exp(-a * a / 2) / math.sqrt(2 * math.pi)
    assert_allclose(x.grad.numpy(), below + a * density, atol=1e-6)


def test_lerp_is_exact_at_both_ends():
    x, y = gs.to_tensor([1e8, 1]), gs.to_tensor([1, 1e8])
    assert gs.lerp(x, y, 0.0).tolist() == x.tolist()
    assert gs.lerp(x, y, 1.0).tolist() == y.tolist()


def pairs(dtype):
    """Pairs of any two of the inputs, and of every two special values."""
    a = inputs(dtype)
    special = np.array([0, -0.0, 0.5, 1, -1, 2, -3, 0.1, np.inf, -np.inf, np.nan], dtype)
    first, second = (each.ravel() for each in np.meshgrid(special, special))
    near = np.random.default_rng(1).normal(0, 5, (2, 4000)).astype(dtype)
    multiples = near[1] * np.round(near[0] * 9)
    return (
        np.concatenate(each)
        for each in [(a, first, near[0], multiples), (a[::-1], second, near[1], near[1])]
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "exact"), [("atan2", np.arctan2), ("hypot", np.hypot), ("pow", np.power)]
)
def test_functions_of_two_arguments_are_accurate(name, exact, dtype):
    a, b = pairs(dtype)
    function = getattr(gs, name)
    assert_within_ulps(
        lambda x: function(x, gs.to_tensor(b)), a, exact(a.astype("g"), b.astype("g"))
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["remainder", "floor_divide"])
def test_remainders_and_floored_quotients_are_exact(name, dtype):
    a, b = pairs(dtype)
    if (
        name == "floor_divide"
    ):  # NumPy rounds a quotient of more digits than the dtype has in its own way.
        a, b = (each[~(np.abs(a / b) > 2**21)] for each in (a, b))
    found, exact = (
        getattr(gs, name)(gs.to_tensor(a), gs.to_tensor(b)).numpy(),
        getattr(np, name)(a, b),
    )
    np.testing.assert_array_equal(found, exact)
    assert np.array_equal(*(np.signbit(each[exact == 0]) for each in (found, exact)))


@pytest.mark.cpu_only("CUDA's functions promise no exact cases")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_results_that_are_whole_numbers_are_exact(dtype):
    counts = gs.arange(10, dtype=dtype)
    assert gs.log10(gs.to_tensor([10**n for n in range(10)], dtype)).tolist() == counts.tolist()
    assert gs.log2(gs.to_tensor([2.0**n for n in range(-60, 60)], dtype)).tolist() == [
        *range(-60, 60)
    ]
    for base in (2, 3, 5, 6, -2):
        assert (base**counts).tolist() == [base**n for n in range(10)]
    assert (counts**7).tolist() == [n**7 for n in range(10)]
    assert gs.hypot(counts * 3, counts * 4).tolist() == (counts * 5).tolist()
    zero, one = gs.zeros([], dtype), gs.ones([], dtype)
    assert [f(zero).item() for f in (gs.cos, gs.cosh, gs.erfc, gs.sin, gs.tan)] == [1, 1, 1, 0, 0]
    assert [f(one).item() for f in (gs.acos, gs.acosh)] == [0, 0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erfinv_inverts_erf_into_the_tails(dtype):
    tails = 1 - np.exp(np.linspace(math.log(np.finfo(dtype).eps), -1, 500))
    a = np.concatenate([np.linspace(1e-3, 0.99, 500), tails]).astype(dtype)
    root = gs.erfinv(gs.to_tensor(a)).numpy().astype(float)
    excess = np.where(a < 0.5, from_math(math.erf)(root) - a, 1 - a - from_math(math.erfc)(root))
    assert np.all(
        np.abs(excess) / (2 / math.pi**0.5 * np.exp(-root * root)) < 6 * np.finfo(dtype).eps * root
    )
