"""`PyLayer` at first order: its arguments, its results and its errors."""

import collections

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import to_tensor as T
from gradsmith.autograd import PyLayer


class Product(PyLayer):
    @staticmethod
    def forward(ctx, x, y, factor=1):
        ctx.save_for_backward(x, y)
        ctx.factor = factor
        return x * y * factor

    @staticmethod
    def backward(ctx, gradient):
        x, y = ctx.saved_tensor()
        gradient = gradient * ctx.factor
        return gradient * y, None if y.stop_gradient else gradient * x


def test_backward_gives_a_gradient_for_each_tensor_argument(leaf):
    x, y = leaf([2]), leaf([3])
    Product.apply(x, y, factor=10).backward()
    assert (x.grad.item(), y.grad.item()) == (30, 20)
    assert gs.grad(Product.apply(x, x), x)[0].item() == 4
    assert gs.grad(Product.apply(x, T(5.0)), x)[0].item() == 5


def test_gradients_follow_the_order_of_forward_s_parameters_and_not_of_the_keywords(leaf):
    x, y = leaf([2]), leaf([3])
    Product.apply(y=y, x=x).backward()
    assert (x.grad.item(), y.grad.item()) == (3, 2)


@pytest.mark.parametrize("other", [2, None])
def test_backward_may_give_none_for_arguments_that_are_no_tensors(other, leaf, custom):
    x = leaf(1)
    layer = custom(lambda ctx, a, x, b: x * 3, lambda ctx, gradient: (None, gradient * 3, None))
    layer(other, x, other).backward()
    assert x.grad.item() == 3


def test_one_none_stands_for_a_whole_list_of_tensors(leaf, custom):
    x = leaf(1)
    layer = custom(lambda ctx, constants, x: x * 3, lambda ctx, gradient: (None, gradient * 3))
    layer([T(1.0), T(2.0)], x).backward()
    assert x.grad.item() == 3


def test_a_gradient_is_summed_and_cast_to_fit_its_input(leaf):
    x, y = leaf([2], "float16"), leaf([3, 4])
    Product.apply(x, y).backward()
    assert (x.grad.dtype, x.grad.tolist()) == ("float16", [7])


def test_nothing_is_recorded_inside_forward_or_when_no_gradient_is_needed(leaf, custom):
    seen = []

    def forward(ctx, x, number):
        seen.append((gs.is_grad_enabled(), ctx.needs_input_grad))
        return x * number

    layer = custom(forward, None)
    results = [layer(leaf(1), 2), layer(T(1.0), 2), gs.no_grad()(layer)(leaf(1), 2)]
    assert [each.stop_gradient for each in results] == [False, True, True]
    assert seen == [(False, (True, False)), (False, (False, False)), (False, (False, False))]


def test_a_straight_through_estimator_and_a_gradient_reversal(leaf, custom):
    x = leaf([0.25, 1.75])
    rounded = custom(lambda ctx, x: x.round(), lambda ctx, gradient: gradient)
    reverse = custom(lambda ctx, x: x, lambda ctx, gradient: -gradient)
    reverse(rounded(x)).square().backward()
    assert x.grad.tolist() == [0, -4]


def test_both_directions_may_run_in_numpy(leaf, custom):
    layer = custom(
        lambda ctx, x: T(np.cumsum(x.numpy())),
        lambda ctx, gradient: T(np.cumsum(gradient.numpy()[::-1])[::-1]),
    )
    x = leaf([1, 2, 3])
    layer(x).backward()
    assert x.grad.tolist() == [3, 2, 1]


def test_arguments_and_results_may_be_nested(leaf, custom):
    Pair = collections.namedtuple("Pair", "total note")
    layer = custom(
        lambda ctx, pair, named: {"a": Pair(pair[0] + 2 * pair[1], "hi"), "b": [3 * named["z"]]},
        lambda ctx, a, b: ([a, 2 * a], {"z": 3 * b}),
    )
    x, y, z = leaf(1), leaf(1), leaf(1)
    result = layer([x, y], {"z": z})
    (result["a"].total + 10 * result["b"][0]).backward()
    assert result["a"].note == "hi"
    assert [each.grad.item() for each in (x, y, z)] == [1, 2, 30]


@pytest.mark.parametrize(("zeros", "unused"), [(True, [0, 0]), (False, None)])
def test_an_unused_output_s_gradient_is_zeros_or_none(zeros, unused, leaf, custom):
    seen = []

    def forward(ctx, x):
        ctx.set_materialize_grads(zeros)
        return x * 2, x * 3

    def backward(ctx, first, second):
        seen.append(None if first is None else first.tolist())
        return second * 3

    x = leaf([1, 1])
    custom(forward, backward)(x)[1].backward()
    assert seen == [unused] and x.grad.tolist() == [3, 3]


def test_integer_and_marked_outputs_have_no_history(leaf, custom):
    def forward(ctx, x):
        marked = x * 5
        ctx.mark_non_differentiable(marked)
        return x * 2, x.argmax(), marked

    x = leaf([1])
    results = custom(forward, lambda ctx, gradient, index, marked: gradient * 2 + marked)(x)
    assert [each.stop_gradient for each in results] == [False, True, True]
    (results[0] + results[2]).backward()
    assert x.grad.item() == 2


def test_none_is_a_gradient_of_zero(leaf, custom):
    x = leaf(1)
    (custom(lambda ctx, x: x * 1, lambda ctx, gradient: None)(x.exp()) + x).backward()
    assert x.grad.item() == 1


@pytest.mark.parametrize("same", [lambda x: x, lambda x: x[:], gs.Tensor.detach])
def test_a_write_to_a_returned_input_reaches_neither_the_input_nor_its_twin(same, leaf, custom):
    x = leaf([1])
    h = x * 1
    first, second = custom(lambda ctx, x: (same(x),) * 2, lambda ctx, a, b: a + 10 * b)(h)
    first.scale_(2)
    (first + second + h * 100).backward()
    assert (h.item(), second.item(), x.grad.item()) == (1, 1, 112)


@pytest.mark.parametrize(("part", "expected"), [(lambda h: h, [3, 3]), (lambda h: h[1:], [1, 3])])
def test_an_input_that_is_overwritten_and_returned_takes_the_new_history(
    part, expected, leaf, custom
):
    x = leaf([1, 1])
    h = x * 1
    target = part(h)
    assert custom(lambda ctx, x: x.scale_(3), lambda ctx, gradient: gradient * 3)(target) is target
    h.backward()
    assert h.tolist() == x.grad.tolist() == expected


def test_overwriting_a_leaf_or_an_input_that_is_not_returned_is_an_error(leaf, custom):
    with pytest.raises(RuntimeError, match=r"Custom: .*leaf"):
        custom(lambda ctx, x: x.scale_(3), None)(leaf(1))
    with pytest.raises(RuntimeError, match=r"Custom: .*without returning"):
        custom(lambda ctx, x: x.scale_(3) + 1, None)(leaf(1) * 1)


def test_returning_one_view_does_not_excuse_a_write_to_another(leaf, custom):
    h = leaf([1, 1]) * 1
    with pytest.raises(RuntimeError, match="without returning"):
        custom(lambda ctx, a, b: a.add_(b.scale_(3)), None)(h[:1], h[1:])


def test_forward_may_update_a_buffer(leaf, custom):
    x, calls = leaf(1), T(0.0)
    layer = custom(lambda ctx, x, calls: x + calls.add_(1), lambda ctx, gradient: (gradient, None))
    layer(layer(x, calls), calls).backward()
    assert (calls.item(), calls.stop_gradient, x.grad.item()) == (2, True, 1)


def test_backward_may_edit_its_gradient_and_reuse_a_buffer(leaf, custom):
    buffer = gs.zeros([1], "float64")
    layer = custom(lambda ctx, x: x * 2, lambda ctx, gradient: buffer.copy_(gradient.scale_(2)))
    x, y = leaf([1]), leaf([1])
    a, b = x * 1, y * 1
    (layer(a) * 5 + (layer(b) + b)).backward()
    assert (x.grad.item(), y.grad.item()) == (10, 3)


def test_a_second_pass_needs_retain_graph(leaf):
    x = leaf(3)
    y = Product.apply(x, x)
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match=r"Product at .*retain_graph"):
        y.backward()
    assert x.grad.item() == 12


@pytest.mark.parametrize(
    ("backward", "error", "words"),
    [
        (lambda ctx, gradient: (gradient, gradient), ValueError, "Custom"),
        (lambda ctx, gradient: (), ValueError, "Custom"),
        (lambda ctx, gradient: gradient.numpy(), TypeError, "Custom.*ndarray"),
        (lambda ctx, gradient: gradient.astype("int32"), TypeError, "int32"),
        (lambda ctx, gradient: gradient[:1], RuntimeError, r"\[1\].*\[2\]"),
        (lambda ctx, gradient: {}["missing"], KeyError, "missing"),
    ],
)
def test_a_bad_backward_is_an_error(backward, error, words, leaf, custom):
    x = leaf([1, 2])
    with pytest.raises(error, match=words):
        custom(lambda ctx, x: x * 1, backward)(x).backward()
    assert x.grad is None and gs.is_grad_enabled()


def test_a_bad_forward_is_an_error_that_restores_the_grad_mode(leaf, custom):
    with pytest.raises(NotImplementedError, match="forward"):
        PyLayer.apply(leaf(1))
    with pytest.raises(KeyError):
        custom(lambda ctx, x: {}["missing"], None)(leaf(1))
    assert gs.is_grad_enabled()


def test_auto_cast_applies_to_forward_and_not_to_backward(leaf, custom):
    x, seen = leaf([[2]], "float32"), []

    def backward(ctx, gradient):
        seen.extend([gradient.dtype, (x @ x).dtype])
        return gradient * 2 * x

    with gs.amp.auto_cast(dtype="bfloat16"):
        custom(lambda ctx, x: x @ x, backward)(x).backward()
    assert seen == ["bfloat16", "float32"] and (x.grad.dtype, x.grad.item()) == ("float32", 4)
