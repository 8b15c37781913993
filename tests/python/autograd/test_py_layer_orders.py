"""Higher derivatives through a `PyLayer` are right, or refused."""

import math
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import to_tensor as T
from gradsmith.autograd import gradcheck, hessian, jacobian, jvp


@pytest.fixture(params=["saved", "attribute"])
def exp_keeping(request, custom):
    """Makes a layer for exp from what it keeps of x and y, and a gradient formula over that."""

    def define(select, formula):
        def forward(ctx, x):
            y = x.exp()
            if request.param == "saved":
                ctx.save_for_backward(select(x, y))
            else:
                ctx.kept = [select(x, y)]
            return y

        def backward(ctx, gradient):
            return formula(gradient, *(ctx.kept if hasattr(ctx, "kept") else ctx.saved_tensor()))

        return custom(forward, backward)

    return define


def derivatives(function, x, count):
    y, found = function(x), []
    for _ in range(count):
        (y,) = gs.grad(y, x, create_graph=True)
        found.append(y.item())
    return found


def assigned(y):
    copy = gs.zeros_like(y)
    copy[...] = y
    return copy


def by_set_value(y):
    copy = gs.zeros_like(y)
    copy.set_value(y)
    return copy


def by_set_tensor(y):
    copy = gs.zeros([1])
    copy.set_tensor(y)
    return copy


@pytest.mark.parametrize(
    ("select", "formula"),
    [(lambda x, y: x, lambda gradient, x: gradient * x.exp()), (lambda x, y: y, gs.multiply)],
    ids=["input", "output"],
)
def test_every_order_goes_through_a_kept_input_or_output(select, formula, exp_keeping, leaf):
    exp = exp_keeping(select, formula)
    assert_allclose(derivatives(lambda x: exp(x * 2) * x, leaf(0), 4), [1, 4, 12, 32])
    assert gradcheck(exp, [leaf([0.5, -1])], order=3)


INTERMEDIATES = {
    "op": lambda x, y: x.exp(),
    "composite": lambda x, y: gs.nn.functional.linear(y[None], gs.ones([1, 1], y.dtype))[0],
    "view": lambda x, y: y[:],
    "detach": lambda x, y: y.detach(),
    "in place": lambda x, y: gs.zeros_like(y).add_(y),
    "index": lambda x, y: y[[0]],
    "setitem": lambda x, y: assigned(y),
    "set_value": lambda x, y: by_set_value(y),
    "set_tensor": lambda x, y: by_set_tensor(y),
    "to_tensor": lambda x, y: T(y),
    "numpy": lambda x, y: T(np.exp(x.numpy())),
    "item": lambda x, y: math.exp(x.item()),
}


@pytest.mark.parametrize("select", INTERMEDIATES.values(), ids=INTERMEDIATES)
def test_a_kept_intermediate_is_refused_at_second_order_only(select, exp_keeping, leaf):
    x = leaf([1])
    (slope,) = gs.grad(exp_keeping(select, gs.multiply)(x) * x, x, create_graph=True)
    assert slope.item() == pytest.approx(2 * math.e)
    with pytest.raises(RuntimeError, match=r"Custom at .* no second derivative"):
        gs.grad(slope, x)
    with pytest.raises(RuntimeError, match="no second derivative"):
        slope.backward()
    assert x.grad is None


UNRECORDED = {
    "numpy": lambda gradient, y: T(gradient.numpy() * y.numpy()),
    "numpy factor": lambda gradient, y: gradient * T(y.numpy()),
    "numpy gradient": lambda gradient, y: T(gradient.numpy()) * y,
    "no_grad": gs.no_grad()(lambda gradient, y: gradient * y),
    "no_grad in place": gs.no_grad()(lambda gradient, y: gradient.multiply_(y)),
}


@pytest.mark.parametrize("formula", UNRECORDED.values(), ids=UNRECORDED)
def test_a_backward_that_is_not_recorded_is_refused_at_second_order(formula, exp_keeping, leaf):
    x = leaf([1])
    (slope,) = gs.grad(exp_keeping(lambda x, y: y, formula)(x) * x, x, create_graph=True)
    assert slope.item() == pytest.approx(2 * math.e)
    with pytest.raises(RuntimeError, match=r"Custom at .* no second derivative"):
        gs.grad(slope, x)


@pytest.mark.parametrize("select", [lambda x, y: x.exp(), lambda x, y: y], ids=["other", "output"])
def test_a_tensor_hidden_in_an_object_is_right_or_refused(select, exp_keeping, leaf):
    exp = exp_keeping(
        lambda x, y: types.SimpleNamespace(y=select(x, y)), lambda gradient, kept: gradient * kept.y
    )
    try:
        assert_allclose(derivatives(lambda x: exp(x) * x, leaf(1), 2), [2 * math.e, 3 * math.e])
    except RuntimeError as error:
        assert "no second derivative" in str(error)


def test_a_refusal_concerns_only_the_derivatives_that_need_it(exp_keeping, leaf):
    x, weight = leaf(1), leaf(3)
    exp = exp_keeping(lambda x, y: x.exp(), gs.multiply)
    (slope,) = gs.grad(exp(x) * weight, x, create_graph=True)
    assert gs.grad(slope, weight)[0].item() == pytest.approx(math.e)


@pytest.mark.parametrize(
    "mask",
    [
        lambda ctx, x: x > 0,
        lambda ctx, x: (x > 0).astype(x.dtype),
        lambda ctx, x: gs.ones_like(x).masked_fill_(x < 0, 0),
        lambda ctx, x: gs.where(x > 0, gs.ones_like(x), gs.zeros_like(x)),
        lambda ctx, x: x.sign().clip(min=0),
        lambda ctx, x: ctx.mark_non_differentiable(step := x.relu() / x) or step,
    ],
)
def test_a_saved_mask_allows_every_order(mask, custom, leaf):
    relu = custom(
        lambda ctx, x: ctx.save_for_backward(mask(ctx, x)) or x.relu(),
        lambda ctx, gradient: gradient * ctx.saved_tensor()[0],
    )
    assert hessian(lambda x: (relu(x) ** 3).sum(), leaf([-1, 2])).tolist() == [[0, 0], [0, 12]]


def test_a_tensor_computed_from_constants_allows_every_order(custom, leaf):
    scaled = custom(
        lambda ctx, x, constant: ctx.save_for_backward(constant * 2) or x * constant * 2,
        lambda ctx, gradient: (gradient * ctx.saved_tensor()[0], None),
    )
    assert derivatives(lambda x: scaled(x, T(1.5)) ** 2, leaf(1), 2) == [18, 18]


def test_an_intermediate_that_is_also_returned_allows_every_order(custom, leaf):
    def forward(ctx, x):
        results = x.sin(), x.cos()
        ctx.save_for_backward(*results)
        return results

    def backward(ctx, of_sine, of_cosine):
        sine, cosine = ctx.saved_tensor()
        return of_sine * cosine - of_cosine * sine

    assert derivatives(lambda x: custom(forward, backward)(x)[0], leaf(0), 4) == [1, 0, -1, 0]


def test_an_overwritten_input_that_is_saved_counts_as_the_output(custom, leaf):
    exp_ = custom(
        lambda ctx, x: ctx.save_for_backward(x.exp_()) or x,
        lambda ctx, gradient: gradient.multiply_(*ctx.saved_tensor()),
    )
    assert derivatives(lambda x: exp_(x * 2), leaf(0), 3) == [2, 4, 8]


def test_backward_may_apply_another_layer_that_runs_in_numpy(custom, leaf):
    negate = custom(lambda ctx, x: T(-x.numpy()), lambda ctx, gradient: negate(gradient))
    assert derivatives(lambda x: negate(x) ** 3, leaf(2), 3) == [-12, -12, -6]


def test_jvp_and_jacobian_need_only_a_backward_that_records_its_gradient(exp_keeping, leaf):
    exp, at = exp_keeping(lambda x, y: x.exp(), gs.multiply), np.array([0.0, 1])
    assert_allclose(jvp(exp, leaf(at), T([2.0, 3]))[1].numpy(), [2, 3] * np.exp(at))
    assert_allclose(jacobian(exp, leaf(at)).numpy(), np.diag(np.exp(at)))


def test_a_backward_in_numpy_has_a_jacobian_but_no_jvp(exp_keeping, leaf):
    exp = exp_keeping(lambda x, y: y, UNRECORDED["numpy"])
    assert jacobian(exp, leaf([0, 0])).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(RuntimeError, match=r"no second derivative|not differentiable"):
        jvp(exp, leaf([0, 0]))


def test_gradcheck_finds_a_wrong_backward(exp_keeping, leaf):
    wrong = exp_keeping(lambda x, y: x, gs.multiply)
    assert not gradcheck(wrong, [leaf([0.5])], raise_exception=False)
