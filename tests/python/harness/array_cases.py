"""Dtypes, layouts and comparisons that tests of several subjects share."""

import math

import ml_dtypes  # noqa: F401 (it teaches NumPy the names of the narrow floats)
import numpy as np
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gradsmith as gs

INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
NARROW = ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16"]
FLOATS = [*NARROW, "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]

# Hypothesis's own choices favour the simplest case, and faults hide in combinations.
RANDOMS = st.randoms(use_true_random=True)


def counting(shape):
    return np.arange(math.prod(shape), dtype=float).reshape(shape)


def every_value(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(256**size, dtype=f"u{size}").view(dtype)


def numpy_generator(random):
    return np.random.default_rng(random.getrandbits(32))


def random_bits(rng, shape, dtype):
    """Any values of the dtype, NaNs with payloads among them."""
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    count = math.prod(shape) * np.dtype(dtype).itemsize
    return rng.integers(0, 256, count, "uint8").view(dtype).reshape(shape)


def random_shape(random, most_axes=4):
    sizes = [0] + [1, 2, 2, 3, 3, 4, 5] * 3
    rank = random.choice([0, *range(1, most_axes + 1), *range(1, most_axes + 1)])
    return tuple(random.choices(sizes, k=rank))


def random_layout(random, shape, expands=False):
    """The shape of a base, and a function that views an array or tensor of it in `shape`."""
    if random.random() < 0.25:
        return shape, lambda base: base
    steps = random.choices([1, 1, -1, 2, -2], k=len(shape))
    stored = [1 if expands and random.random() < 0.2 else size for size in shape]
    margins = random.choices([0, 0, 1], k=len(shape))
    order = random.sample(range(len(shape)), len(shape))
    sizes = [n * abs(step) + extra for n, step, extra in zip(stored, steps, margins, strict=True)]

    def view(base):
        inner = base.transpose(order)[(*(slice(extra, None) for extra in margins), ...)]
        inner = inner[(*(slice(None, None, step) for step in steps), ...)]
        if tuple(stored) == tuple(shape):
            return inner
        return inner.expand(shape) if gs.is_tensor(inner) else np.broadcast_to(inner, shape)

    return tuple(sizes[order.index(axis)] for axis in range(len(shape))), view


def strided_array(random, array):
    """The same values with random strides."""
    shape, view = random_layout(random, array.shape)
    result = view(np.zeros(shape, array.dtype))
    result[...] = array
    return result


def strided_tensor(random, array):
    shape, view = random_layout(random, array.shape)
    base = np.zeros(shape, array.dtype)
    view(base)[...] = array
    return view(gs.to_tensor(base))


def assert_same_bits(tensor, expected):
    assert (tensor.dtype, tensor.shape) == (expected.dtype, list(expected.shape))
    assert tensor.numpy().tobytes() == expected.tobytes(), f"{tensor} is not {expected!r}"


def assert_same(tensor, expected):
    """The same dtype, values and signs of zero. NaNs may differ in their bits."""
    assert tensor.dtype == expected.dtype
    with np.errstate(invalid="ignore"):
        result, expected = tensor.numpy().astype(float), expected.astype(float)
    assert_array_equal(result, expected, strict=True)
    assert (np.signbit(result) == np.signbit(expected))[expected == 0].all()
