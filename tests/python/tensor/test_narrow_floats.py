"""float16, bfloat16 and float8 are moved bit for bit, and have gradients of their own dtype."""

import re

import numpy as np
import pytest
from array_cases import NARROW, assert_same_bits, every_value, random_bits

import gradsmith as gs
from gradsmith import to_tensor as T

pytestmark = pytest.mark.parametrize("dtype", NARROW)


@pytest.fixture
def a(dtype):
    return every_value(dtype).reshape(16, -1)


def test_numpy_exchange_keeps_every_bit_pattern(a):
    for convert in T, gs.from_numpy:
        assert_same_bits(convert(a), a)
        assert_same_bits(convert(a.T[::-1]), a.T[::-1])
    assert np.asarray(T(a)).dtype == a.dtype and np.asarray(T(a)).tobytes() == a.tobytes()


@pytest.mark.parametrize("axis", [0, -1])
def test_joining_and_splitting_keep_every_bit_pattern(a, axis):
    x = T(a)
    assert_same_bits(gs.concat([x, x[::-1]], axis), np.concatenate([a, a[::-1]], axis))
    assert_same_bits(gs.stack([x, x[::-1]], axis), np.stack([a, a[::-1]], axis))
    for part, expected in zip(gs.split(x, [3, -1], axis), np.split(a, [3], axis), strict=True):
        assert_same_bits(part, expected)


@pytest.mark.parametrize(
    "index", [np.s_[::-1], np.s_[:, 1::3], [3, 1, 15], np.arange(16) % 3 > 0], ids=str
)
def test_indexing_keeps_every_bit_pattern(a, index):
    x, expected = gs.zeros(a.shape, a.dtype), np.zeros_like(a)
    x[index], expected[index] = T(a)[index], a[index]
    assert_same_bits(x, expected)


def test_the_setters_keep_every_bit_pattern(a):
    x, y = gs.zeros(a.shape, a.dtype), gs.zeros([])
    x.set_value(a)
    y.set_tensor(x.T)
    assert_same_bits(x, a)
    assert_same_bits(y, a.T)


def test_concat_and_stack_hand_each_part_its_gradient(dtype, leaf, rng):
    x, y = leaf(np.ones((2, 3)), dtype), leaf(np.ones((2, 3)), dtype)
    seed = random_bits(rng, (2, 6), dtype)
    slopes = gs.grad(gs.concat([x, y], 1), [x, y], T(seed))
    slopes += gs.grad(gs.stack([x, y], 1), [x, y], T(seed.reshape(2, 2, 3)))
    for slope, expected in zip(slopes, 2 * np.split(seed, 2, 1), strict=True):
        assert_same_bits(slope, expected)


def test_a_part_used_many_times_sums_its_gradients_before_rounding(dtype, leaf):
    x = leaf([1], dtype)
    gs.concat([x] * 3072).backward(gs.full([3072], 1 / 16, dtype))
    assert_same_bits(x.grad, np.array([192], dtype))


def test_an_unused_part_of_a_split_gets_zeros(dtype, leaf):
    x = leaf([1, 2, 3], dtype)
    gs.split(x, [1, 2])[1].backward(T([1.5, -3], dtype))
    assert_same_bits(x.grad, np.array([0, 1.5, -3], dtype))


def test_a_cast_rounds_the_gradient_to_its_input_s_dtype(dtype, leaf):
    narrow, wide, seed = leaf([1, 2], dtype), leaf([1, 2], "float32"), np.float32([0.3, -7.7])
    narrow.astype("float32").backward(T(seed))
    wide.astype(dtype).backward(T(seed, dtype))
    assert_same_bits(narrow.grad, seed.astype(dtype))
    assert_same_bits(wide.grad, seed.astype(dtype).astype("float32"))


@pytest.mark.parametrize("index", [np.s_[::2], [0, 2], np.array([True, False, True])], ids=str)
@pytest.mark.parametrize("value_dtype", [*NARROW, "float64"])
def test_reads_and_writes_have_gradients(dtype, value_dtype, index, leaf):
    x, value = leaf([1, 2, 3], dtype), leaf(4, value_dtype)
    h = x.clone()
    h[index] = value
    gs.concat([h, x[index]]).backward(T([0.5, 3, 1.5, 6, -2], dtype))
    assert_same_bits(x.grad, np.array([6, 3, -2], dtype))
    assert_same_bits(value.grad, np.array(2, value_dtype))


def test_a_broadcast_value_sums_its_gradient_in_its_own_wider_dtype(dtype, leaf):
    for index in ..., range(4097):
        x, value = gs.zeros([4097], dtype), leaf(1, "float32")
        x[index] = value
        x.backward()
        assert value.grad.item() == 4097


def test_printed_values_read_back_as_themselves(a, dtype):
    with np.errstate(invalid="ignore"):
        values = a.ravel()[:: a.size // 256]
        for row in values.reshape(-1, 4):
            body = repr(T(row)).split("\n", 1)[1]
            numbers = [float(each) for each in re.findall(r"[^\s,\[\])]+", body)]
            np.testing.assert_array_equal(
                np.array(numbers).astype(dtype).astype(float), row.astype(float)
            )
