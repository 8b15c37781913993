"""Casts between all dtypes, against NumPy and ml_dtypes."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gradsmith as gs

INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
NARROW = ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16"]
FLOATS = [*NARROW, "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]


def every_value(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(256**size, dtype=f"u{size}").view(dtype)


def finite_values(dtype):
    """Those from zero up, in order, as float64."""
    values = every_value(dtype).astype(float)
    values = values[: len(values) // 2]
    return values[np.isfinite(values)]


def rounded(values, dtype):
    """As ml_dtypes rounds, except that finite values saturate in float8."""
    if dtype.startswith("float8"):
        largest = float(ml_dtypes.finfo(dtype).max)
        values = np.where(np.isfinite(values), np.clip(values, -largest, largest), values)
    return values.astype(dtype)


def assert_same(tensor, expected):
    """The same dtype, values and signs of zero. NaNs may differ in their bits."""
    assert tensor.dtype == expected.dtype
    result, expected = tensor.numpy().astype(float), expected.astype(float)
    assert_array_equal(result, expected)
    assert (np.signbit(result) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize("source", DTYPES)
def test_small_whole_numbers_survive_every_cast_and_layout(source, layouts, rng):
    a = rng.integers(0, 8, (35, 67)).astype(source)
    for x, target in itertools.product(layouts(a), DTYPES):
        expected = a.astype(float).astype(target).tobytes()
        assert x.astype(target).numpy().tobytes() == expected, target
        assert gs.zeros([67, 35], target).T.copy_(x).numpy().tobytes() == expected, target


@pytest.mark.parametrize("target", ["bool", *FLOATS])
@pytest.mark.parametrize("source", NARROW)
def test_every_narrow_bit_pattern_casts_correctly(source, target):
    values = every_value(source)
    assert_same(gs.to_tensor(values).astype(target), rounded(values.astype("float32"), target))


@pytest.mark.parametrize("dtype", NARROW)
def test_every_narrow_value_reaches_python_exactly(dtype):
    values = every_value(dtype)
    assert_array_equal(gs.to_tensor(values).tolist(), values.astype(float))


@pytest.mark.parametrize("source", ["float32", "float64"])
@pytest.mark.parametrize("target", NARROW)
def test_every_rounding_boundary_goes_to_the_nearest_and_ties_to_even(source, target):
    values = finite_values(target)
    low, high = values[:-1], values[1:]
    middle = ((low + high) / 2).astype(source)
    even = np.where(np.arange(len(low)) % 2 == 0, low, high)
    inputs = np.concatenate([np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf)])
    expected = np.concatenate([low, even, high]).astype(target)
    assert_same(gs.to_tensor(inputs).astype(target), expected)
    assert_same(gs.to_tensor(-inputs)[::-1].astype(target), -expected[::-1])


@pytest.mark.parametrize("target", NARROW)
def test_random_float32_bits_round_as_in_ml_dtypes(target, rng):
    values = rng.integers(0, 2**32, 140_003, "uint32").view("float32")
    assert_same(gs.to_tensor(values).astype(target), rounded(values, target))


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("float8_e4m3fn", [448, 448, 448, -448, np.nan, np.nan, -0.0]),
        ("float8_e5m2", [448, 448, 57344, -57344, np.inf, np.nan, -0.0]),
        ("float16", [440, 464, np.inf, -np.inf, np.inf, np.nan, -0.0]),
    ],
)
def test_overflow_is_the_same_on_every_path(dtype, expected):
    values = [440, 464, 1e6, -1e300, np.inf, np.nan, -0.0]
    wide = gs.to_tensor(values, "float64")
    from_tensor, from_list, one_by_one = (gs.zeros([7], dtype) for _ in range(3))
    from_tensor[:] = wide
    from_list[:] = values
    for index, value in enumerate(values):
        one_by_one[index] = value
    filled = gs.stack([gs.full([], value, dtype) for value in values])
    made = [wide.astype(dtype), gs.to_tensor(values, dtype), gs.to_tensor(np.array(values), dtype)]
    for result in [*made, filled, from_tensor, from_list, one_by_one]:
        assert_same(result, np.array(expected).astype(dtype))


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize("target", INTEGERS)
def test_floats_truncate_then_saturate_in_64_bits_then_wrap(source, target):
    values = [2.9, -2.9, -0.5, 300, -200, 7e4, 3e9, 2.0**63, -(2.0**63), 1e30, np.inf, -np.inf]
    a = np.array([*values, np.nan] * 3).astype(source)
    clipped = np.clip(np.nan_to_num(a.astype(float)), -1e30, 1e30)
    whole = np.array([min(max(int(each), -(2**63)), 2**63 - 1) for each in clipped])
    assert_array_equal(gs.to_tensor(a).astype(target).numpy(), whole.astype(target), strict=True)


@pytest.mark.parametrize("source", INTEGERS)
@pytest.mark.parametrize("target", ["bool", *INTEGERS, "float16", "float32", "float64"])
def test_integers_wrap_and_round_as_in_numpy(source, target, rng):
    a = (rng.integers(-(2**63), 2**63 - 1, 2003) >> rng.integers(0, 64, 2003)).astype(source)
    assert_array_equal(gs.to_tensor(a).astype(target).numpy(), a.astype(target), strict=True)


@pytest.mark.parametrize(("target", "bits"), [("bfloat16", 8), ("float32", 24)])
def test_a_large_integer_is_rounded_only_once(target, bits):
    just_above_a_tie = 2**60 + 2 ** (60 - bits) + 1
    assert gs.to_tensor([just_above_a_tie]).astype(target).item() == 2**60 + 2 ** (61 - bits)
