"""`grad`, and derivatives of higher order."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import to_tensor as T


def test_grad_returns_a_list_and_touches_no_leaf(leaf):
    x, y = leaf(2), leaf(5)
    gradients = gs.grad(x * y, x, T(3.0))
    assert isinstance(gradients, list) and [each.item() for each in gradients] == [15]
    assert gradients[0].stop_gradient and x.grad is None and y.grad is None


def test_inputs_may_be_results_that_depend_on_each_other(leaf):
    x = leaf([2, 3])
    y = x * x
    z = y[1] * y[0]
    results = [each.tolist() for each in gs.grad(z, [x, y, z, y])]
    assert results == [[36, 24], [9, 4], 1, [9, 4]]


def test_results_share_no_memory(leaf):
    x, y, seed = leaf([1]), leaf([1]), T([5], "float64")
    first, second = gs.grad(x + y, [x, y], seed)
    first.zero_()
    assert second.item() == seed.item() == 5


def test_an_unused_input_is_an_error_or_none(leaf):
    x, unused = leaf(0), leaf(1)
    y = x.exp()
    with pytest.raises(ValueError, match=r"input 1.*allow_unused"):
        gs.grad(y, [x, unused])
    assert gs.grad(y, [x, unused], allow_unused=True)[1] is None


def test_a_branch_that_leads_to_no_input_is_left_alone(leaf):
    x, y = leaf(1), leaf(0)
    other = y.exp()
    gs.grad(x + other, x)
    other.backward()
    assert y.grad.item() == 1


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: gs.grad([], x), ValueError),
        (lambda x: gs.grad(x, []), ValueError),
        (lambda x: gs.grad(x, [None]), TypeError),
        (lambda x: gs.grad(x, 3), TypeError),
        (lambda x: gs.grad(x, T(1.0)), RuntimeError),
        (lambda x: gs.grad(x, x, [x, x]), ValueError),
        (lambda x: gs.grad(x, x, only_inputs=False), ValueError),
    ],
)
def test_bad_arguments_are_refused(call, error, leaf):
    with pytest.raises(error, match=r"^grad: "):
        call(leaf(1))


def test_backward_can_leave_a_differentiable_grad(leaf):
    x = leaf(2)
    for _ in range(2):
        (x**3).backward(create_graph=True)
    assert x.grad.item() == 24 and gs.grad(x.grad, x)[0].item() == 24


def test_a_gradient_is_differentiable_in_its_seed(leaf):
    x, seed = leaf([2, 3]), leaf([1, 1])
    (slope,) = gs.grad(x * x, x, seed, create_graph=True)
    assert gs.grad(slope, seed)[0].tolist() == [4, 6]


@pytest.mark.parametrize(
    ("function", "at", "derivatives"),
    [
        (lambda x: x**4, 2, [32, 48, 48, 24, 0]),
        (lambda x: x**2, 0, [0, 2, 0, 0]),
        (gs.log, 2, [1 / 2, -1 / 4, 2 / 8, -6 / 16]),
        (gs.tanh, 0, [1, 0, -2, 0, 16]),
        (gs.sigmoid, 0, [1 / 4, 0, -1 / 8]),
        (F.softplus, 0, [1 / 2, 1 / 4, 0, -1 / 8]),
        (F.silu, 0, [1 / 2, 1 / 2, 0, -1 / 2]),
        (F.log_sigmoid, 0, [1 / 2, -1 / 4, 0, 1 / 8]),
        (F.mish, 0, [0.6, 0.64, -0.096]),
        (F.elu, 1000, [1, 0, 0]),
        (lambda x: x * x.exp(), 0, [1, 2, 3, 4]),
        (lambda x: x.expand([3]).prod(), 0, [0, 0, 6]),
        (lambda x: gs.stack([x, x * 0]).logsumexp(), 0, [1 / 2, 1 / 4, 0, -1 / 8]),
        (lambda x: x.exp().clone().multiply_(x), 0, [1, 2, 3]),
    ],
)
def test_higher_derivatives_match_calculus(function, at, derivatives, leaf):
    x = leaf(at)
    y = function(x)
    for expected in derivatives:
        (y,) = gs.grad(y, x, create_graph=True)
        assert y.item() == pytest.approx(expected, abs=1e-12)


def test_a_gradient_penalty_matches_finite_differences(leaf, rng, finite_differences):
    data, weight = rng.normal(size=(4, 3)), rng.normal(size=(3, 5))
    labels = np.array([0, 4, 2, 2])

    def model(weight):
        hidden = np.tanh(data @ weight)
        shares = np.exp(hidden) / np.exp(hidden).sum(1, keepdims=True)
        return (((shares - np.eye(5)[labels]) * (1 - hidden**2) @ weight.T) ** 2).sum()

    x, w = leaf(data), leaf(weight)
    loss = F.cross_entropy(F.linear(x, w).tanh(), T(labels), reduction="sum")
    gs.grad(loss, x, create_graph=True)[0].square().sum().backward()
    assert_allclose(w.grad.numpy(), finite_differences(model, weight), atol=1e-7)


def test_allow_unused_also_covers_constants(leaf):
    x = leaf(3)
    constant, slope = gs.grad([T(1.0), x * x], [T(1.0), x], allow_unused=True)
    assert constant is None and slope.item() == 6
    assert gs.grad(T(1.0), T(1.0), allow_unused=True) == [None]


def test_grad_frees_the_graph_unless_it_is_retained_or_recorded(leaf):
    x = leaf(0)
    y = x.exp()
    for options in ({"retain_graph": True}, {"create_graph": True}, {}):
        assert gs.grad(y, x, **options)[0].item() == 1
    with pytest.raises(RuntimeError, match=r"exp at .*retain_graph"):
        gs.grad(y, x)


def test_a_recorded_pass_may_free_the_graph_that_it_went_through(leaf):
    x = leaf(2)
    y = x**3
    (slope,) = gs.grad(y, x, create_graph=True, retain_graph=False)
    assert gs.grad(slope, x)[0].item() == 12
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


@pytest.mark.parametrize("given", [lambda h: h, lambda h: [T(1.0), h], lambda h: {h}])
def test_no_gradient_goes_through_no_grad_vars(given, leaf):
    x = leaf(2)
    h = x.square()
    assert gs.grad([h * x, h], x, no_grad_vars=given(h))[0].item() == 4
    assert gs.grad(h, x)[0].item() == 4


def test_no_grad_vars_blocks_one_result_of_an_op_and_its_views(leaf):
    x = leaf([1, 2])
    first, second = x.split(2)
    assert gs.grad(first[0] + first + second, x, no_grad_vars=first)[0].tolist() == [0, 1]


def test_an_input_behind_no_grad_vars_is_unused_and_one_among_them_is_an_error(leaf):
    x = leaf(2)
    h = x * 3
    assert gs.grad(h * 2, x, allow_unused=True, no_grad_vars=h) == [None]
    with pytest.raises(ValueError, match="allow_unused"):
        gs.grad(h * 2, x, no_grad_vars=h)
    with pytest.raises(ValueError, match="no_grad_vars"):
        gs.grad(h, x, no_grad_vars=x)
