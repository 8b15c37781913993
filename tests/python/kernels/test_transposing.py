"""Copies that turn the axes, which move squares of elements at a time."""

import itertools

import numpy as np
import pytest

import gradsmith as gs


@pytest.mark.parametrize("dtype", ["float32", "int64", "int8"])
@pytest.mark.parametrize("shape", [(4, 4), (5, 7), (16, 33), (131, 259), (3, 17, 2, 19)])
def test_a_copy_in_any_order_of_the_axes_keeps_every_bit(shape, dtype, rng, layouts):
    # Among these are NaNs of every kind.
    array = np.frombuffer(rng.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(
        shape
    )
    for order, x in itertools.product(itertools.permutations(range(len(shape))), layouts(array)):
        assert x.transpose(order).contiguous().numpy().tobytes() == array.transpose(order).tobytes()


def test_a_write_into_a_transposed_part_leaves_the_rest():
    x, expected = gs.zeros([40, 50]), np.zeros([40, 50], "float32")
    values = np.arange(23 * 19, dtype="float32").reshape(23, 19)
    x.T[30:7:-1, 2:21] = gs.to_tensor(values)
    expected.T[30:7:-1, 2:21] = values
    assert np.array_equal(x.numpy(), expected)


def test_a_matrix_can_be_assigned_its_own_transpose():
    values = np.arange(40 * 40, dtype="float32").reshape(40, 40)
    x = gs.to_tensor(values)
    x[...] = x.T
    assert np.array_equal(x.numpy(), values.T)
