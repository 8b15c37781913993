"""The elementwise loops, across the ends of vectors, blocks and tasks."""

import operator

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs

SIZES = [*range(35), 63, 65, 255, 256, 257, 511, 513, 1023, 1025, 4099, 32767, 32769, 140_003]
INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 3.0, -3.0, 7.5, 1e30, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "int64"])
def test_every_size_gives_every_element(dtype, rng):
    a, b = rng.integers(-30, 30, (2, max(SIZES))).astype(dtype)
    for size in SIZES:
        x, y = gs.to_tensor(a[:size]), gs.to_tensor(b[:size])
        assert np.array_equal((x * y + 2).numpy(), a[:size] * b[:size] + 2), size
        assert np.array_equal((x < y).numpy(), a[:size] < b[:size]), size


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int8"])
@pytest.mark.parametrize("step", [1, 3])
def test_a_write_leaves_its_neighbours_alone(dtype, step):
    for size in SIZES[:-1]:
        expected = np.ones(size * step + 40, dtype)
        x = gs.to_tensor(expected)
        region = slice(3, 3 + size * step, step)
        x[region].add_(4)
        expected[region] += 4
        assert np.array_equal(x.numpy(), expected), size


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((301, 257), (257,)),
        ((301, 257), (301, 1)),
        ((1, 1031), (67, 1)),
        ((9001, 3), (3,)),
        ((5, 1, 2051), (7, 1)),
        ((3, 1, 5, 1, 7), (2, 1, 11, 1)),
        ((40_001,), (1,)),
    ],
)
def test_broadcasting_matches_numpy_in_every_layout(left, right, layouts, rng):
    a, b = rng.normal(size=left).astype("float32"), rng.normal(size=right).astype("float32")
    for x in layouts(a):
        for y in layouts(b)[::2]:
            assert np.array_equal((x - y).numpy(), a - b)
            assert np.array_equal((y - x).numpy(), b - a)


def test_in_place_writes_reach_every_layout(layouts, rng):
    a, b = rng.normal(size=(2, 67, 5, 131))
    for index in range(5):
        for y in layouts(b):
            assert np.array_equal(layouts(a)[index].multiply_(y).numpy(), a * b)
            assert np.array_equal(layouts(a)[index].copy_(y).numpy(), b)
        assert (layouts(a)[index].fill_(3).numpy() == 3).all()


def test_sixteen_axes_are_walked_in_order():
    a = np.arange(2**16, dtype="float32").reshape([2] * 16)
    x = gs.to_tensor(a)
    assert np.array_equal((x.T + x).numpy(), a.T + a)


def test_three_operands_broadcast_with_mixed_dtypes(rng):
    mask = rng.random((33, 1, 67)) < 0.5
    a, b = rng.integers(-9, 9, (41, 1), "int8"), rng.normal(size=67)
    result = gs.where(gs.to_tensor(mask), gs.to_tensor(a), gs.to_tensor(b))
    assert_array_equal(result.numpy(), np.where(mask, a, b), strict=True)


def test_gradients_of_broadcast_operands_are_summed(leaf, rng):
    a, b, seed = (rng.normal(size=shape) for shape in [(37, 1, 53), (41, 1), (37, 41, 53)])
    x, y = leaf(a), leaf(b)
    (x * y).backward(gs.to_tensor(seed))
    assert_allclose(x.grad.numpy(), (seed * b).sum(1, keepdims=True), atol=1e-12)
    assert_allclose(y.grad.numpy(), (seed * a).sum((0, 2))[:, None], atol=1e-11)


@pytest.mark.parametrize(
    "dtype",
    [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2],
)
def test_narrow_floats_compute_in_float32_and_round_once(dtype, rng):
    a = rng.normal(size=5003).astype(dtype)
    expected = ((a.astype("float32") + np.float32(0.3)) * np.float32(1.7)).astype(dtype)
    assert gs.to_tensor(a).scale(1.7, 0.3, False).numpy().tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("op", ["add", "sub", "mul", "floordiv", "mod", "and_", "xor", "lt"])
def test_integers_wrap_and_divide_as_in_numpy(dtype, op):
    limits = np.iinfo(dtype)
    a = np.array([limits.min, limits.min + 1, -7, -1, 0, 1, 3, limits.max - 1, limits.max])
    a = a.astype(dtype)
    function = getattr(operator, op)
    result = function(gs.to_tensor(a[:, None]), gs.to_tensor(a[a != 0]))
    assert_array_equal(result.numpy(), function(a[:, None], a[a != 0]), strict=True)


def test_integer_powers_wrap():
    base, power = np.array([[-3], [0], [2], [7]]), np.array([0, 1, 5, 63, 64, 1001])
    assert_array_equal((gs.to_tensor(base) ** gs.to_tensor(power)).numpy(), base**power)


@pytest.mark.parametrize("op", [operator.floordiv, operator.mod])
def test_a_zero_divisor_in_the_last_task_raises(op):
    divisor = gs.ones([140_003], "int32")
    divisor[-1] = 0
    with pytest.raises(ZeroDivisionError):
        op(divisor, divisor)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("divide", np.divide),
        ("floor_divide", np.floor_divide),
        ("remainder", np.remainder),
        ("pow", np.float_power),
        ("maximum", np.maximum),
        ("minimum", np.minimum),
        ("atan2", np.arctan2),
        ("hypot", np.hypot),
        ("equal", np.equal),
        ("not_equal", np.not_equal),
        ("less_equal", np.less_equal),
        ("greater_than", np.greater),
        ("logical_xor", np.logical_xor),
        ("isclose", np.isclose),
    ],
)
def test_pairs_of_special_values_match_numpy(name, reference, dtype):
    a = np.array(SPECIAL, dtype)
    result = getattr(gs, name)(gs.to_tensor(a[:, None]), gs.to_tensor(a)).numpy()
    assert_allclose(result, reference(a[:, None], a).astype(result.dtype), rtol=1e-6)


@pytest.mark.parametrize("power", [0, 1, 2, 3, -1, -2, 0.5, -0.5, 2.5])
def test_a_scalar_power_follows_the_c_library(power):
    a = np.array(SPECIAL)
    assert_allclose((gs.to_tensor(a) ** power).numpy(), np.power(a, np.full_like(a, power)), 1e-15)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_large_tensors_join_and_split_in_every_layout(axis, layouts, rng):
    a = rng.normal(size=(15, 35, 65)).astype("float32")
    parts = layouts(a)
    assert np.array_equal(gs.concat(parts, axis).numpy(), np.concatenate([a] * 5, axis))
    assert np.array_equal(gs.stack(parts, axis).numpy(), np.stack([a] * 5, axis))
    for x in parts:
        for piece, expected in zip(x.split(5, axis), np.split(a, 5, axis), strict=True):
            assert np.array_equal(piece.numpy(), expected)
