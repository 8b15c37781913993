"""Results follow their inputs' memory order, which does not change their values."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F

DTYPES = ["bool", "int8", "int16", "int32", "int64", "bfloat16", "float32", "float64"]


def small(rng, shape, dtype):
    values = rng.integers(0, 2 if dtype == "bool" else 9, shape)
    return values.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def stored_as(array, order):
    return gs.to_tensor(array.transpose(order)).transpose(np.argsort(order).tolist())


def test_a_result_lies_as_its_inputs_do():
    x = gs.ones([3, 5]).T
    for result in (x + x, x * gs.ones([3]), x > 0, gs.cast(x, "int8"), F.softmax(x), x.flip(0)):
        assert result.strides == [1, 5]
    for result in (x + gs.ones([5, 3]), x.clone(), x.contiguous(), gs.ones([3]).expand([5, 3]) + 1):
        assert result.is_contiguous()


@pytest.mark.parametrize("dtype", DTYPES)
def test_operands_in_any_two_orders_give_the_same_values(dtype, rng):
    a, b = small(rng, (2, 67, 5, 70), dtype), small(rng, (2, 67, 5, 70), dtype)
    orders = [(0, 1, 2, 3), (0, 2, 3, 1), (3, 2, 1, 0), (1, 0, 3, 2)]
    for first, second in itertools.product(orders, repeat=2):
        x, y = stored_as(a, first), stored_as(b, second)
        assert_array_equal(gs.maximum(x, y).numpy(), np.maximum(a, b))
        assert_array_equal(x.copy_(y).numpy(), b)
        assert_array_equal(x.astype("float64").contiguous().numpy(), b.astype("float64"))


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32"])
@pytest.mark.parametrize("width", [3, 32, 49, 200, 1100])
def test_rows_and_columns_broadcast_at_any_width(dtype, width, rng):
    a = small(rng, (7, 11, width), dtype)
    for shape in [(width,), (11, 1), (7, 1, 1), (7, 1, width)]:
        b, mask = small(rng, shape, dtype), small(rng, shape, "bool")
        x, y = gs.to_tensor(a), gs.to_tensor(b)
        assert_array_equal((x * y + 1).numpy(), a * b + 1)
        assert_array_equal(gs.where(gs.to_tensor(mask), x, y).numpy(), np.where(mask, a, b))
        assert_array_equal(x.add_(y).numpy(), a + b)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_gradients_pass_through_permuted_results_and_their_views(order, rng):
    a, seed = rng.normal(size=(2, 4, 5, 6))
    x = gs.to_tensor(a.transpose(order), stop_gradient=False)
    y = x.transpose(np.argsort(order).tolist()) * 3
    y[1:, 2] *= 2
    (y.flatten() * gs.to_tensor(seed.ravel())).sum().backward()
    seed[1:, 2] *= 2
    assert x.grad.is_contiguous()
    assert_allclose(x.grad.numpy(), 3 * seed.transpose(order))


def test_a_transposed_weight_used_in_a_loop_gets_the_sum_of_its_gradients(rng):
    steps, weight = rng.normal(size=(3, 5, 70)), rng.normal(size=(80, 70))
    w = gs.to_tensor(weight, stop_gradient=False)
    sum((gs.to_tensor(each) @ w.T).square().sum() for each in steps).backward()
    assert w.grad.is_contiguous()
    assert_allclose(w.grad.numpy(), sum(2 * weight @ each.T @ each for each in steps))
