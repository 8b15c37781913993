"""`nn.utils`."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import nn
from gradsmith import to_tensor as T
from gradsmith.nn import utils


def with_gradients(*gradients, dtype="float32"):
    parameters = [nn.Parameter(gs.zeros_like(T(each, dtype))) for each in gradients]
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = T(gradient, dtype)
    return parameters


def flat(parameters):
    return np.concatenate([each.grad.numpy().ravel() for each in parameters])


@pytest.mark.parametrize(
    ("order", "norm"), [(2, 13), (1, 19), (math.inf, 12), (3, 1819 ** (1 / 3))]
)
@pytest.mark.parametrize("limit", [1, 100, math.inf])
def test_gradients_are_scaled_by_their_joint_norm(order, norm, limit):
    parameters = with_gradients([[3, 0], [0, -4]], 12, [])
    given = iter([*parameters, parameters[0], nn.Parameter([1.0])])
    assert utils.clip_grad_norm_(given, limit, order).item() == pytest.approx(norm)
    assert_allclose(flat(parameters), np.array([3, 0, 0, -4, 12]) * min(1, limit / norm), rtol=1e-6)


def test_a_norm_that_float16_cannot_hold_still_clips():
    (parameter,) = with_gradients([60000] * 4, dtype="float16")
    with gs.amp.auto_cast(level="O2", use_promote=False):
        assert utils.clip_grad_norm_(parameter, 2**-10).item() == 120000
    assert parameter.grad.tolist() == [2**-11] * 4


def test_parameters_that_got_the_same_gradient_are_each_clipped_once():
    a, b = nn.Parameter([1.0, 1.0]), nn.Parameter([1.0, 1.0])
    (a + b).backward()
    utils.clip_grad_norm_([a, b], 1)
    assert_allclose(flat([a, b]), 0.5, rtol=1e-5)


def test_a_norm_that_is_not_finite_can_be_an_error():
    parameters = with_gradients([5], [math.inf])
    with pytest.raises(RuntimeError, match=r"^clip_grad_norm_: .*inf"):
        utils.clip_grad_norm_(parameters, 1, error_if_nonfinite=True)
    assert parameters[0].grad.item() == 5
    assert utils.clip_grad_norm_([], 1).item() == 0


def test_gradients_are_clipped_by_value():
    parameters = with_gradients([-3, 0.5], [4])
    utils.clip_grad_value_(parameters, 2)
    assert flat(parameters).tolist() == [-2, 0.5, 2]


def test_parameters_become_a_vector_and_back():
    layer = nn.Linear(2, 2)
    utils.vector_to_parameters(gs.arange(6.0, dtype="float64"), layer.parameters())
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[0, 1], [2, 3]], [4, 5])
    vector = utils.parameters_to_vector(layer.parameters())
    vector.square().backward()
    assert vector.tolist() == [0, 1, 2, 3, 4, 5] and layer.bias.grad.tolist() == [8, 10]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda each: utils.clip_grad_norm_(each, -1), ValueError),
        (lambda each: utils.clip_grad_norm_(each, 1, 0), ValueError),
        (lambda each: utils.clip_grad_value_(each, "1"), TypeError),
        (lambda each: utils.clip_grad_value_([*each, None], 1), TypeError),
        (lambda each: utils.vector_to_parameters(gs.ones([2]), each), ValueError),
    ],
)
def test_a_refused_call_changes_nothing(call, error):
    parameters = with_gradients([5])
    with pytest.raises(error, match=r"^(clip_grad|vector_to)"):
        call(parameters)
    assert (parameters[0].item(), parameters[0].grad.item()) == (0, 5)


@pytest.mark.parametrize(("dim", "over"), [(0, 1), (1, 0), (-2, 1), (None, None), (-1, None)])
def test_weight_norm_learns_size_and_direction(dim, over, rng, finite_differences):
    gs.set_default_dtype("float64")
    layer, x = nn.Linear(2, 3), rng.normal(size=(4, 2))
    start = layer.weight.numpy()
    assert utils.weight_norm(layer, dim=dim) is layer
    assert list(layer.state_dict()) == ["bias", "weight_v", "weight_g"]
    assert_allclose(layer.weight_g.numpy(), np.linalg.norm(start, axis=over), strict=True)
    layer.weight_g.set_value(layer.weight_g * 2)
    size = 2 * np.linalg.norm(start, axis=over, keepdims=True)

    def loss(v):
        return np.sin(x @ (size * v / np.linalg.norm(v, axis=over, keepdims=True))).sum()

    for _ in range(2):
        layer(T(x)).sin().backward()
    assert_allclose(layer.weight_v.grad.numpy() / 2, finite_differences(loss, start), atol=1e-7)
    utils.remove_weight_norm(layer)
    assert sorted(layer.state_dict()) == ["bias", "weight"]
    assert_allclose(layer(T(x)).numpy(), 2 * x @ start)


def test_weight_norm_keeps_a_row_of_zeros():
    layer = utils.weight_norm(nn.Linear(2, 1, nn.initializer.Assign([0.0, 3.0])))
    assert layer(gs.ones([2])).item() == 3


def test_weight_norm_needs_a_parameter_and_removal_a_weight_norm():
    layer = utils.weight_norm(nn.Linear(1, 1))
    with pytest.raises(ValueError, match=r"^weight_norm: 'weight' is no parameter of Linear"):
        utils.weight_norm(layer)
    with pytest.raises(IndexError, match=r"^weight_norm: 'dim' 1"):
        utils.weight_norm(layer, "bias", 1)
    with pytest.raises(ValueError, match=r"^remove_weight_norm: 'bias'"):
        utils.remove_weight_norm(layer, "bias")
