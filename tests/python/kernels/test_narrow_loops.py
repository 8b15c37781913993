"""Loops on narrow integers and on bfloat16 give what int64 and float32 would."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gradsmith as gs

INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
BINARY = "add subtract multiply maximum minimum floor_divide remainder bitwise_xor"


def whole_range(rng, dtype, count=1003):
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.max, 1, 2, -1, -2]).astype(dtype)
    values = rng.integers(limits.min, limits.max, count, dtype, endpoint=True)
    return np.where(rng.random(count) < 0.4, rng.choice(edges, count), values)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("name", [*BINARY.split(), "less_equal", "not_equal"])
def test_integer_ops_wrap_as_numpy_does(name, dtype, rng):
    a, b = whole_range(rng, dtype), whole_range(rng, dtype)
    b[b == 0] = 3
    assert_array_equal(getattr(gs, name)(*map(gs.to_tensor, (a, b))), getattr(np, name)(a, b))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_powers_and_magnitudes_wrap(dtype, rng):
    a, b = whole_range(rng, dtype), rng.integers(0, 100, 1003).astype(dtype)
    x = gs.to_tensor(a)
    assert_array_equal(x ** gs.to_tensor(b), a**b)
    assert_array_equal(x.abs(), np.abs(a))
    assert_array_equal(x.sign(), np.sign(a))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("number", [-129, -1, 128, 255, 256, 2**15, 2**31, 2**40])
def test_a_number_beyond_the_dtype_is_compared_as_it_is(dtype, number, rng):
    a = whole_range(rng, dtype)
    assert_array_equal(gs.to_tensor(a) < number, a.astype("int64") < number)
    assert_array_equal(gs.to_tensor(a) == number, a.astype("int64") == number)


def test_mixed_signs_meet_in_a_wider_dtype(rng):
    a, b = whole_range(rng, "int8"), whole_range(rng, "uint8")
    x, y = gs.to_tensor(a), gs.to_tensor(b)
    assert_array_equal(x < y, a < b)
    assert_array_equal(x * y, a * b)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("count", [1, 77, 128])
def test_only_a_real_zero_divisor_raises(dtype, count):
    ones = gs.ones([count], dtype)
    assert (ones // ones).tolist() == [1] * count
    divisor = ones.clone()
    divisor[-1] = 0
    with pytest.raises(ZeroDivisionError):
        (ones % divisor).tolist()


@pytest.mark.cpu_only("it shares memory with NumPy")
def test_any_nonzero_byte_is_true(rng):
    a, b = rng.choice(np.array([0, 1, 2, 128, 255], "uint8"), (2, 300))
    x, y = (gs.from_numpy(each.view(bool)) for each in (a, b))
    for result, expected in [
        (x & y, (a > 0) & (b > 0)),
        (x ^ y, (a > 0) ^ (b > 0)),
        (x + y, (a > 0) | (b > 0)),
        (x == y, (a > 0) == (b > 0)),
        (x.clone(), a > 0),
        (x.reshape([-1, 2]).all(1), (a > 0).reshape(-1, 2).all(1)),
    ]:
        assert_array_equal(result.numpy().view("uint8"), expected)
    assert x.sum().item() == np.count_nonzero(a)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: x + y,
        lambda x, y: x / y,
        lambda x, y: x * 0.1234567,
        lambda x, y: gs.where(x > y, x, 1e-3),
        lambda x, y: gs.maximum(x, y),
    ],
)
def test_bfloat16_is_computed_in_float32_and_rounded_once(formula, rng):
    every = np.arange(2**16, dtype="uint16")[:-5].view(ml_dtypes.bfloat16)
    x, y = gs.to_tensor(every), gs.to_tensor(rng.permutation(every))
    wide = formula(x.astype("float32"), y.astype("float32")).numpy()
    narrow = formula(x, y).astype("float32").numpy()
    assert_array_equal(narrow, wide.astype(ml_dtypes.bfloat16).astype("float32"))
