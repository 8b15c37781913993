"""Values and gradients at kinks, ties, zeros, NaN and large inputs."""

from math import inf, log, nan

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import to_tensor as T

GRADIENTS = {
    "relu": (F.relu, [-1, 0, 1], [0, 0, 1]),
    "abs": (gs.abs, [-1, 0, 1], [-1, 0, 1]),
    "clip": (lambda x: x.clip(0, 2), [0, 1, 2], [0, 1, 0]),
    "relu6": (F.relu6, [0, 1, 6], [0, 1, 0]),
    "hardtanh": (F.hardtanh, [-1, 0, 1], [0, 1, 0]),
    "hypot": (lambda x: gs.hypot(x[0], x[1]), [0, 0], [0, 0]),
    "std": (gs.std, [2, 2, 2], [0, 0, 0]),
    "power 0": (lambda x: x**0, [0, 2], [0, 0]),
    "power 1": (lambda x: x**1, [0, -2], [1, 1]),
    "power 3": (lambda x: x**3, [0, -2], [0, 12]),
    "minimum": (lambda x: gs.minimum(x, 2), [1, 2, 3], [1, 0.5, 0]),
    "max": (gs.max, [3, 1, 3], [0.5, 0, 0.5]),
    "min": (gs.min, [-inf, 1, -inf], [0.5, 0, 0.5]),
    "prod with a zero": (gs.prod, [2, 0, 3], [0, 6, 0]),
    "prod with two": (gs.prod, [0, 0, 3], [0, 0, 0]),
    "divisor": (lambda x: 1e30 / x, [1e25], [-1e-20]),
    "asinh": (gs.asinh, [1e30], [1e-30]),
    "acosh": (gs.acosh, [1e30], [1e-30]),
    "atan2": (lambda x: gs.atan2(x[0], x[1]), [1e30, 1e30], [5e-31, -5e-31]),
    "logsumexp": (gs.logsumexp, [1e30, 1e30], [0.5, 0.5]),
    "masked_fill": (lambda x: x.masked_fill(x < 0, -inf).logsumexp(), [-1, 1], [0, 1]),
}
SLOPES_FAR_OUT = {
    gs.sigmoid: [0, 0],
    gs.tanh: [0, 0],
    gs.erf: [0, 0],
    F.softplus: [0, 1],
    F.log_sigmoid: [1, 0],
    F.silu: [0, 1],
    F.mish: [0, 1],
    F.elu: [0, 1],
    F.celu: [0, 1],
    F.gelu: [0, 1],
    lambda x: F.gelu(x, True): [0, 1],
    F.hardswish: [0, 1],
    F.tanhshrink: [1, 1],
}


@pytest.mark.parametrize(("function", "at", "expected"), GRADIENTS.values(), ids=GRADIENTS)
@pytest.mark.parametrize("create_graph", [False, True])
def test_the_gradient_at_a_special_point(function, at, expected, create_graph, leaf):
    x = leaf(at, "float32")
    assert_allclose(gs.grad(function(x), x, create_graph=create_graph)[0].numpy(), expected, 1e-6)


@pytest.mark.parametrize("function", SLOPES_FAR_OUT, ids=lambda function: function.__name__)
@pytest.mark.parametrize("size", [200, 1e15, 1e37])
def test_activations_are_straight_far_from_zero(function, size, leaf):
    x = leaf([-size, size], "float32")
    y = function(x)
    (fused,) = gs.grad(y, x, retain_graph=True)
    (slope,) = gs.grad(y, x, create_graph=True)
    assert y.isfinite().all()
    assert_allclose([fused.tolist(), slope.tolist()], [SLOPES_FAR_OUT[function]] * 2, atol=1e-7)
    assert_allclose(gs.grad(slope, x)[0].numpy(), [0, 0], atol=1e-7)


def test_nan_propagates_through_selections():
    x = T([nan, -1, 2])
    for result in F.relu(x), x.clip(0, 5), gs.maximum(x, 0), gs.maximum(0, x), -gs.minimum(0, -x):
        assert_array_equal(result.numpy(), [nan, 0, 2])
    assert T([1, nan, 3]).max().isnan() and T([1, nan, 3]).min().isnan()


@pytest.mark.parametrize("weight", [None, [1.0, 2.0]])
def test_cross_entropy_with_every_label_ignored_is_zero(weight, leaf):
    x = leaf([[1, 2], [3, 4]])
    loss = F.cross_entropy(x, T([-100, -100]), weight and T(weight))
    loss.backward()
    assert loss.item() == 0 and x.grad.tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(("label", "soft"), [([0], False), ([[1.0, 0, 0]], True)])
def test_cross_entropy_passes_over_a_masked_class(label, soft, leaf):
    x = leaf([[0, -inf, 0]])
    loss = F.cross_entropy(x, T(label), soft_label=soft)
    loss.backward()
    assert loss.item() == pytest.approx(log(2))
    assert_allclose(x.grad.numpy(), [[-0.5, 0, 0.5]])


def test_an_ignored_row_that_is_all_masked_gets_no_gradient(leaf):
    x = leaf([[0, 0], [-inf, -inf]])
    loss = F.cross_entropy(x, T([0, -100]))
    loss.backward()
    assert loss.item() == pytest.approx(log(2))
    assert_allclose(x.grad.numpy(), [[-0.5, 0.5], [0, 0]])


def test_cross_entropy_of_probabilities_passes_over_a_zero(leaf):
    x = leaf([[0.5, 0, 0.5]])
    F.cross_entropy(x, T([0]), use_softmax=False).backward()
    assert x.grad.tolist() == [[-2, 0, 0]]
