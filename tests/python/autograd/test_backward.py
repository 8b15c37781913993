"""What `backward` leaves in `grad`."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gradsmith as gs
from gradsmith import to_tensor as T


def test_the_seed_is_ones_for_any_shape(leaf):
    x = leaf([[1, 2], [3, 4]])
    (x * x).backward()
    assert x.grad.tolist() == [[2, 4], [6, 8]]


def test_gradients_add_up_over_paths_and_passes(leaf):
    x = leaf(3)
    shared = x * x
    (shared * shared + shared).backward()
    x.backward()
    assert x.grad.item() == 4 * 27 + 6 + 1


def test_several_outputs_may_depend_on_each_other(leaf):
    x = leaf(3)
    y = x * x
    gs.autograd.backward([y * 10, y, y], [None, T(2.0), None])
    assert x.grad.item() == 13 * 6


def test_only_leaves_that_need_a_gradient_hold_one(leaf):
    x, constant = leaf(1), T(2.0)
    y = x * constant
    assert x.grad is None
    y.backward()
    assert (x.is_leaf, constant.is_leaf, y.is_leaf) == (True, True, False)
    assert y.grad is None and constant.grad is None and x.grad.stop_gradient


def test_no_gradient_shares_memory_with_a_seed_or_another_gradient(leaf):
    x, y, seed = leaf([1, 2]), leaf([3, 4]), T([5, 6], "float64")
    for _ in range(2):
        (x + y[:]).backward(seed)
    x.grad.zero_()
    assert y.grad.tolist() == [10, 12] and seed.tolist() == [5, 6] and seed.inplace_version == 0


def test_a_write_in_the_graph_does_not_edit_the_seed(leaf):
    h, seed = leaf([1, 2]) * 1, T([5, 6], "float64")
    h[0] = 0
    h.backward(seed)
    assert seed.tolist() == [5, 6]


@pytest.mark.parametrize("last", [lambda a, b: a + b, lambda a, b: gs.stack([a, b])[0] + b])
def test_a_hook_that_writes_to_the_seed_changes_no_gradient(leaf, last):
    x, y, seed = leaf([1, 2]), leaf([1, 2]), T([5, 6], "float64")
    earlier, later = x * 1, y * 1
    later.register_hook(lambda gradient: (seed.zero_(), None)[1])
    last(earlier, later).backward(seed)
    assert x.grad.tolist() == y.grad.tolist() == [5, 6]


def test_a_gradient_may_be_its_own_seed(leaf):
    x = leaf([1, 2])
    x.grad = T([3, 4], "float64")
    y = leaf([1, 1])
    (y * 2 + x).backward(x.grad)
    assert x.grad.tolist() == y.grad.tolist() == [6, 8]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_a_gradient_has_the_shape_and_dtype_of_its_leaf(dtype, leaf):
    x = leaf([[1], [2]], dtype)
    (x * gs.full([4, 1, 1024], 0.25, "float64")).backward()
    assert x.grad.dtype == dtype and x.grad.tolist() == [[1024], [1024]]


def test_a_mean_over_many_float16_values_has_a_gradient(leaf):
    x = leaf(np.ones(2**17), "float16")
    x.mean().backward()
    assert (x.grad == 2**-17).all()


def test_an_unused_part_of_a_split_gets_zeros(leaf):
    x = leaf([1, 2, 3])
    x.unbind()[1].backward()
    assert x.grad.tolist() == [0, 1, 0]


def test_integer_results_and_detach_end_the_history(leaf):
    x = leaf([1, 2])
    assert all(y.stop_gradient for y in (x > 0, x.argmax(), x.astype("int32"), x.detach()))
    (x * x.detach()).backward()
    assert x.grad.tolist() == [1, 2]


def test_stop_gradient_on_a_result_cuts_later_uses(leaf):
    x = leaf(3)
    y = x * x
    y.stop_gradient = True
    (y * x).backward()
    assert x.grad.item() == 9


def test_a_leaf_frozen_after_the_forward_pass_gets_nothing(leaf):
    x, y = leaf(1), leaf(2)
    product = x * y
    x.stop_gradient = True
    product.backward()
    assert x.grad is None and y.grad.item() == 1


def test_clear_grad_reads_as_zeros_or_as_none(leaf):
    x = leaf([1, 2])
    x.backward()
    earlier = x.grad
    x.clear_grad()
    assert_array_equal(x.grad.numpy(), np.zeros(2), strict=True)
    (x * 3).backward()
    assert x.grad.tolist() == [3, 3] and earlier.tolist() == [1, 1]
    x.clear_gradient(set_to_zero=False)
    assert x.grad is None


def test_grad_can_be_assigned_and_edited(leaf):
    x, given = leaf([1, 2]), T([3, 4], "float64")
    x.grad = given
    x.grad *= 2
    x.backward()
    assert x.grad.tolist() == [7, 9] and given.tolist() == [3, 4]
    with pytest.raises(ValueError, match="shape"):
        x.grad = given[:1]
    with pytest.raises(TypeError, match="float32"):
        x.grad = gs.ones([2])


def test_a_second_pass_needs_retain_graph(leaf):
    x = leaf(1)
    y = x.exp()
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()
    assert x.grad.item() == pytest.approx(2 * math.e)


def test_a_tensor_with_no_history_has_no_backward():
    with pytest.raises(RuntimeError, match="stop_gradient"):
        T(1.0).backward()


def test_a_bad_seed_is_refused_and_frees_nothing(leaf):
    x = leaf([0, 0])
    y = x.exp()
    with pytest.raises(ValueError, match=r"\[2\].*\[1\]"):
        y.backward(gs.ones([1]))
    with pytest.raises(TypeError, match="grad_tensor"):
        y.backward(1.0)
    y.backward()
    assert x.grad.tolist() == [1, 1]


def overwritten_elsewhere(w):
    copy = w.clone()
    uses = []
    for _ in range(320):
        uses.append(copy[:1].clone())
        copy[1] = 0
    return gs.concat(uses)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize(
    ("uses", "expected"),
    [
        (lambda w: gs.concat([w] * 320), [320, 320]),
        (lambda w: gs.concat([w[:1] for _ in range(320)]), [320, 0]),
        (overwritten_elsewhere, [320, 0]),
    ],
)
def test_the_uses_of_a_narrow_float_add_up_in_float32(leaf, dtype, uses, expected):
    # Each dtype holds 320, but a running sum of ones would stop at 256 or before.
    w = leaf([1, 1], dtype)
    (gradient,) = gs.grad(uses(w), w)
    uses(w).backward()
    assert (gradient.dtype, gradient.tolist()) == (dtype, expected)
    assert (w.grad.dtype, w.grad.tolist()) == (dtype, expected)
