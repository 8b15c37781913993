"""Casts between all dtypes, against NumPy and ml_dtypes.

GRADSMITH_SWEEP=START:STOP also casts those of the 1024 chunks of all float32 bit patterns.
"""

import itertools
import os

import ml_dtypes
import numpy as np
import pytest
from array_cases import DTYPES, FLOATS, INTEGERS, NARROW, assert_same, every_value
from numpy.testing import assert_array_equal

import gradsmith as gs

CHUNK = 2**22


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


def truncated(values, dtype):
    clipped = np.clip(np.nan_to_num(values.astype(float)), -1e30, 1e30)
    return np.array([min(max(int(each), -(2**63)), 2**63 - 1) for each in clipped]).astype(dtype)


def boundaries(source, target):
    """Each midpoint of two neighbours with the values just beside it, and what they round to."""
    values = finite_values(target)
    beyond = 2 * values[-1] - values[-2]
    middle = ((values + np.append(values[1:], beyond)) / 2).astype(source)
    low, high = values, np.append(values[1:], values[-1] if "float8" in target else np.inf)
    even = np.where(np.arange(len(low)) % 2 == 0, low, high)
    inputs = np.concatenate([np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf)])
    expected = np.concatenate([low, even, high])
    return np.append(inputs, -inputs), np.append(expected, -expected).astype(target)


def assigned(index, value, size, dtype):
    target = gs.zeros([size], dtype)
    target[index] = value
    return target


def array_paths(values, dtype):
    """The result of each way to cast an array."""
    x, size = gs.to_tensor(values), len(values)
    yield x.astype(dtype)
    yield gs.to_tensor(values[::-1])[::-1].astype(dtype)
    yield gs.to_tensor(values, dtype)
    yield gs.to_tensor(x, dtype)
    yield gs.index_put(gs.zeros([size], dtype), [gs.arange(size)], x)
    for index, value in itertools.product([..., np.arange(size), np.ones(size, bool)], [x, values]):
        yield assigned(index, value, size, dtype)


def number_paths(numbers, dtype):
    """The result of each way to cast Python's numbers."""
    size = len(numbers)
    yield gs.to_tensor(numbers, dtype)
    yield assigned(..., numbers, size, dtype)
    yield assigned(range(size), numbers, size, dtype)
    yield gs.stack([gs.full([], number, dtype) for number in numbers])
    basic, picked = gs.zeros([size], dtype), gs.zeros([size], dtype)
    for position, number in enumerate(numbers):
        basic[position] = picked[[position]] = number
    yield from (basic, picked)


@pytest.mark.parametrize("source", DTYPES)
def test_small_whole_numbers_survive_every_cast_and_layout(source, layouts, rng):
    a = rng.integers(0, 8, (35, 67)).astype(source)
    for x, target in itertools.product(layouts(a), DTYPES):
        expected = a.astype(float).astype(target).tobytes()
        assert x.astype(target).numpy().tobytes() == expected, target
        assert gs.zeros([67, 35], target).T.copy_(x).numpy().tobytes() == expected, target


@pytest.mark.parametrize("target", DTYPES)
@pytest.mark.parametrize("source", NARROW)
def test_every_narrow_bit_pattern_casts_correctly_on_every_path(source, target):
    values = every_value(source)
    expected = (truncated if target in INTEGERS else rounded)(values.astype("float32"), target)
    for result in array_paths(values, target):
        if target in INTEGERS:
            assert_array_equal(result.numpy(), expected, strict=True)
        else:
            assert_same(result, expected)


@pytest.mark.parametrize("target", NARROW)
@pytest.mark.parametrize("source", ["int8", "uint8", "int16"])
def test_every_short_integer_rounds_as_in_ml_dtypes(source, target):
    values = every_value(source)
    for result in array_paths(values, target):
        assert_same(result, rounded(values.astype("float32"), target))


@pytest.mark.parametrize("dtype", NARROW)
def test_every_narrow_value_reaches_python_exactly(dtype):
    values = every_value(dtype)
    assert_array_equal(gs.to_tensor(values).tolist(), values.astype(float))


@pytest.mark.parametrize("source", ["float32", "float64"])
@pytest.mark.parametrize("target", NARROW)
def test_every_rounding_boundary_goes_to_the_nearest_and_ties_to_even(source, target):
    inputs, expected = boundaries(source, target)
    for result in array_paths(inputs, target):
        assert_same(result, expected)


# ml_dtypes is no judge of float64, which it may round twice.
@pytest.mark.parametrize("target", NARROW)
def test_every_rounding_boundary_of_float32_matches_ml_dtypes(target):
    inputs, _ = boundaries("float32", target)
    assert_same(gs.to_tensor(inputs).astype(target), rounded(inputs, target))


@pytest.mark.parametrize("target", NARROW)
def test_python_floats_at_every_rounding_boundary_are_rounded_once(target):
    inputs, expected = boundaries("float64", target)
    for result in number_paths(inputs.tolist(), target):
        assert_same(result, expected)


@pytest.mark.skipif("GRADSMITH_SWEEP" not in os.environ, reason="set GRADSMITH_SWEEP=0:1024")
@pytest.mark.parametrize("target", NARROW)
def test_every_float32_bit_pattern_rounds_as_in_ml_dtypes(target):
    bits = f"u{np.dtype(target).itemsize}"
    chunks = range(1024)[slice(*map(int, os.environ["GRADSMITH_SWEEP"].split(":")))]
    assert chunks
    for chunk in chunks:
        values = (np.arange(CHUNK, dtype="uint32") + chunk * CHUNK).view("float32")
        result, expected = gs.to_tensor(values).astype(target), rounded(values, target)
        if not np.array_equal(result.numpy().view(bits), expected.view(bits)):
            assert_same(result, expected)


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
    for result in [*array_paths(np.array(values), dtype), *number_paths(values, dtype)]:
        assert_same(result, np.array(expected).astype(dtype))


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize("target", INTEGERS)
def test_floats_truncate_then_saturate_in_64_bits_then_wrap(source, target):
    values = [2.9, -2.9, -0.5, 300, -200, 7e4, 3e9, 2.0**63, -(2.0**63), 1e30, np.inf, -np.inf]
    a = np.array([*values, np.nan] * 3).astype(source)
    assert_array_equal(gs.to_tensor(a).astype(target).numpy(), truncated(a, target), strict=True)


@pytest.mark.parametrize("source", INTEGERS)
@pytest.mark.parametrize("target", ["bool", *INTEGERS, "float16", "float32", "float64"])
def test_integers_wrap_and_round_as_in_numpy(source, target, rng):
    a = (rng.integers(-(2**63), 2**63 - 1, 2003) >> rng.integers(0, 64, 2003)).astype(source)
    assert_array_equal(gs.to_tensor(a).astype(target).numpy(), a.astype(target), strict=True)


@pytest.mark.parametrize(("target", "bits"), [("bfloat16", 8), ("float32", 24)])
def test_a_large_integer_is_rounded_only_once(target, bits):
    just_above_a_tie = 2**60 + 2 ** (60 - bits) + 1
    numbers = [just_above_a_tie]
    for result in [*array_paths(np.array(numbers), target), *number_paths(numbers, target)]:
        assert result.item() == 2**60 + 2 ** (61 - bits)
