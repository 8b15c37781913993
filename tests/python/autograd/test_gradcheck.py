"""`gradcheck` passes right derivatives, and catches planted wrong ones."""

import math
import re

import numpy as np
import pytest

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import to_tensor as T
from gradsmith.autograd import _gradcheck, gradcheck


def with_slope(x, slope):
    """The values of `x`, with a gradient that is `slope` times the true one."""
    return x.detach() + (x - x.detach()) * slope


def square_without_curvature(x):
    return x.detach() ** 2 + 2 * x.detach() * (x - x.detach())


@pytest.mark.parametrize("order", [1, 2, 3])
def test_right_derivatives_pass(leaf, rng, order):
    inputs = [leaf(rng.normal(size=(2, 3))), leaf(rng.normal(size=3))]
    assert gradcheck(lambda a, b: (F.softmax(a * b), (a @ b).sin()), inputs, order=order) is True


def test_a_mismatch_names_the_output_the_input_the_elements_and_both_values(leaf):
    def function(_, a, b):
        wrong = a * 1
        wrong[1, 0] = b[2] * b[2].detach()
        return a.argmax(), b * 2, wrong

    inputs = ["unused", leaf([[1, 2], [3, 4]]), leaf([5, 6, 7])]
    with pytest.raises(RuntimeError) as caught:
        gradcheck(function, inputs, eps=2**-10)
    assert str(caught.value) == (
        "gradcheck: the derivative of output 2 at [1, 0] by input 2 at [2] is 7 from autograd, "
        "but 14 from central differences (1 of 12 derivatives of this pair fail)"
    )
    assert gradcheck(function, inputs, raise_exception=False) is False


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.detach().sin(),
        lambda x: x * x.detach(),
        lambda x: x - x.detach(),
        lambda x: with_slope(x, -1).sum(),
        lambda x: x.detach() + (x - x.detach()).flip(0),
        lambda x: x + gs.rand([3], "float64"),
    ],
    ids=["no history", "half", "spurious", "sign", "permuted", "random"],
)
def test_a_planted_fault_is_caught(leaf, function):
    assert gradcheck(function, leaf([1, 2, 3]), raise_exception=False) is False


def test_a_backward_that_ignores_its_seed_is_caught(leaf, monkeypatch):
    monkeypatch.setattr(_gradcheck, "pull_back", lambda ys, xs, *_, **__: gs.grad(ys, xs))
    assert gradcheck(gs.sin, leaf(1), raise_exception=False) is False


def test_a_wrong_second_derivative_is_caught_only_at_order_2(leaf):
    x = leaf([1, 2])
    assert gradcheck(square_without_curvature, x)
    message = "gradcheck: at order 2, the derivative of the gradient of input 0 at [0] by input 0"
    with pytest.raises(RuntimeError, match=re.escape(f"{message} at [0] is 0 from autograd")):
        gradcheck(square_without_curvature, x, order=2)


def test_order_2_checks_the_first_order_too(leaf):
    with pytest.raises(RuntimeError, match=r"^gradcheck: the derivative of output 0 by input 0 is"):
        gradcheck(lambda x: with_slope(x, 2), leaf(1), order=2)


def test_order_2_checks_the_dependence_on_the_seed(leaf, monkeypatch):
    pull_back = _gradcheck.pull_back

    def without_seed_history(ys, xs, seeds, record):
        return pull_back(ys, xs, [seed.detach() for seed in seeds], record)

    monkeypatch.setattr(_gradcheck, "pull_back", without_seed_history)
    with pytest.raises(RuntimeError, match="by the seed of output 0 is 0 from autograd"):
        gradcheck(gs.sin, leaf(1), order=2)


def test_the_tolerance_is_atol_plus_rtol_times_the_difference(leaf):
    def passes(**settings):
        return gradcheck(
            lambda x: 10 * with_slope(x, 1.01), leaf(1), raise_exception=False, **settings
        )

    assert passes(atol=0.11, rtol=0) and passes(atol=0, rtol=0.011) and passes(atol=0.06, rtol=5e-3)
    assert not passes(atol=0.09, rtol=0) and not passes(atol=0, rtol=0.009) and not passes()


def test_eps_is_the_step_to_each_side(leaf):
    with pytest.raises(RuntimeError, match=r"is 3 from autograd, but 3\.25 from central"):
        gradcheck(lambda x: x**3, leaf(1), eps=0.5)


@pytest.mark.parametrize(
    ("function", "at", "values"),
    [
        (gs.sqrt, -1, "nan from autograd, but nan"),
        (gs.sin, math.nan, "nan from autograd, but nan"),
        (lambda x: gs.where(x > 0, x.sqrt(), 0), -1, "nan from autograd, but 0"),
        (lambda x: x + math.nan, 1, "1 from autograd, but nan"),
        (lambda x: x * math.inf, 0, "inf from autograd, but inf"),
        (lambda x: x, 1e20, "1 from autograd, but nan"),
    ],
)
def test_a_derivative_that_is_not_finite_fails(leaf, function, at, values):
    with pytest.raises(RuntimeError, match=values):
        gradcheck(function, leaf(at), atol=1e9)


@pytest.mark.parametrize("order", [1, 2])
def test_other_arguments_are_passed_through_and_empty_ones_are_harmless(leaf, rng, order):
    def function(logits, labels, reduction, scale, empty, constant, nothing):
        assert nothing is None and constant.stop_gradient
        loss = F.cross_entropy(logits * scale * constant, labels, reduction=reduction)
        return [loss, empty * scale, labels + 1, constant * 2]

    logits, empty = leaf(rng.normal(size=(2, 3))), leaf(np.zeros((2, 0)))
    inputs = (logits, T([2, 0]), "sum", leaf(0.5), empty, T(3.0, "float64"), None)
    assert gradcheck(function, inputs, order=order)


@pytest.mark.parametrize(
    ("view", "strides"),
    [
        (lambda x: x.transpose([2, 0, 1]), [1, 6, 2]),
        (lambda x: x[0, ::-1], [-2, 1]),
        (lambda x: x[0, :, 1], [2]),
        (lambda x: x[0, 0].expand([3, 2]), [1, 3]),
    ],
)
def test_a_strided_input_arrives_strided(leaf, rng, view, strides):
    x = view(leaf(rng.normal(size=(2, 3, 2))))

    def function(a):
        assert a.strides == strides
        np.testing.assert_allclose(a.numpy(), x.numpy(), atol=2e-6)
        return a.sin()

    assert gradcheck(function, x, order=2)
    assert not gradcheck(
        lambda a: a if a.is_contiguous() else with_slope(a, 2), x, raise_exception=False
    )


def test_the_same_tensor_twice_is_two_inputs(leaf):
    x = leaf([1, 2])
    assert gradcheck(lambda a, b: a * b * x, [x, x])
    # The two faults would cancel in the derivative by one shared input.
    assert not gradcheck(lambda a, b: with_slope(a, 2) + b.detach(), [x, x], raise_exception=False)


def test_the_callers_tensors_grads_graph_and_random_stream_are_untouched(leaf):
    x, weight, count = leaf([1, 2]), leaf(3), T([1])
    x.grad = T([5.0, 6.0], "float64")
    h, scale = x * x, weight * weight
    assert gradcheck(lambda a, b, n: a.multiply_(b) * scale * n.add_(1), [x, h, count], order=2)
    assert [each.tolist() for each in (x, h, count, x.grad)] == [[1, 2], [1, 4], [1], [5, 6]]
    assert x.inplace_version == h.inplace_version == 0 and weight.grad is None
    assert gs.grad(h * scale, weight)[0].item() == 30
    drawn = gs.rand([3]).tolist()
    gs.seed(0)
    assert gs.rand([3]).tolist() == drawn


def test_it_works_without_recording_and_on_a_function_that_takes_gradients(leaf):
    with gs.no_grad():
        assert gradcheck(lambda x: gs.grad(x**3, x, create_graph=True), leaf([1, 2]))
        assert not gradcheck(lambda x: gs.grad(x**3, x), leaf([1, 2]), raise_exception=False)
        assert not gs.is_grad_enabled()


ONE = T([1.0], "float64", stop_gradient=False)


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (gs.sin, ONE.detach()),
        (gs.sin, T([1])),
        (gs.sum, ONE[:0]),
        (lambda: ONE, []),
        (gs.argmax, ONE),
        (lambda x: x[:0], ONE),
        (lambda x: (), ONE),
    ],
)
def test_having_nothing_to_check_always_raises(function, inputs):
    with pytest.raises(ValueError, match=r"^gradcheck: there is nothing to check"):
        gradcheck(function, inputs, raise_exception=False)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"inputs": ONE.astype("float32")}, TypeError, "input 0 must be float64, got float32"),
        ({"inputs": np.ones(2)}, TypeError, "inputs must be a tensor or a sequence"),
        ({"inputs": [ONE, [ONE]]}, TypeError, "input 1 is a list that holds a tensor"),
        ({"func": ONE}, TypeError, "func must be callable, got Tensor"),
        ({"func": lambda x: x.astype("float32")}, TypeError, "output 0 must be float64, got"),
        ({"func": lambda x: (x, [x])}, TypeError, "output 1 must be a tensor, got list"),
        ({"func": lambda x: x if x == 1 else x[0]}, ValueError, "the outputs' shapes change"),
        ({"eps": 0}, ValueError, "eps must be finite and above 0, got 0"),
        ({"eps": "1e-6"}, TypeError, "eps must be a number"),
        ({"atol": math.inf}, ValueError, "atol must be finite and at least 0, got inf"),
        ({"rtol": math.nan}, ValueError, "rtol must be finite and at least 0, got nan"),
        ({"order": 0}, ValueError, "order must be at least 1, got 0"),
        ({"order": 2.0}, TypeError, "order must be an int, got 2.0"),
    ],
)
def test_bad_arguments_always_raise(changes, error, message):
    with pytest.raises(error, match=f"^gradcheck: {message}"):
        gradcheck(**{"func": gs.sin, "inputs": ONE, "raise_exception": False, **changes})
