"""`Linear`, the activations and the losses."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import nn
from gradsmith import to_tensor as T

X = np.array([[-7.0, -1.5, -0.25], [0.5, 2.0, 7.0]])
SIGMOID = 1 / (1 + np.exp(-X))
ACTIVATIONS = [
    (nn.CELU(2), np.where(X > 0, X, 2 * np.expm1(X / 2))),
    (nn.ELU(alpha=0.5), np.where(X > 0, X, np.expm1(X) / 2)),
    (nn.GELU(), X * np.vectorize(math.erfc)(-X / math.sqrt(2)) / 2),
    (nn.GELU(True), X * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))) / 2),
    (nn.Hardsigmoid(), np.clip(X / 6 + 0.5, 0, 1)),
    (nn.Hardswish(), X * np.clip(X / 6 + 0.5, 0, 1)),
    (nn.Hardtanh(max=3), np.clip(X, -1, 3)),
    (nn.Identity(), X),
    (nn.LeakyReLU(), np.maximum(X, X / 100)),
    (nn.LogSigmoid(), np.log(SIGMOID)),
    (nn.LogSoftmax(0), X - np.logaddexp(*X)),
    (nn.Mish(), X * np.tanh(np.logaddexp(0, X))),
    (nn.ReLU(name="act"), np.maximum(X, 0)),
    (nn.ReLU6(), np.clip(X, 0, 6)),
    (nn.SELU(), 1.0507009873554805 * np.where(X > 0, X, 1.6732632423543772 * np.expm1(X))),
    (nn.Sigmoid(), SIGMOID),
    (nn.Silu(), X * SIGMOID),
    (nn.Softmax(), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    (nn.Softplus(beta=2), np.logaddexp(0, 2 * X) / 2),
    (nn.Softsign(), X / (1 + abs(X))),
    (nn.Swish(), X * SIGMOID),
    (nn.Tanh(), np.tanh(X)),
    (nn.Tanhshrink(), X - np.tanh(X)),
]


@pytest.mark.parametrize(("layer", "expected"), ACTIVATIONS, ids=[repr(a) for a, _ in ACTIVATIONS])
def test_an_activation_follows_its_formula(layer, expected):
    assert_allclose(layer(T(X)).numpy(), expected, atol=1e-7)
    assert layer.parameters() == []


def test_an_unknown_setting_is_refused_at_once():
    with pytest.raises(TypeError, match=r"ReLU.*inplace"):
        nn.ReLU(inplace=True)
    with pytest.raises(TypeError, match=r"ReLU: too many"):
        nn.ReLU(True)


def test_losses_follow_their_formulas():
    assert nn.MSELoss()(T(X), T(X + 3)).item() == 9
    assert nn.L1Loss("sum")(T(X), T(X + 3)).item() == 18
    assert nn.NLLLoss(reduction="none")(T(X), T([2, 1])).tolist() == [0.25, -2]
    losses = np.logaddexp.reduce(X, 1) - X[[0, 1], [2, 1]]
    for labels in [2, 1], [[2], [1]]:
        loss = nn.CrossEntropyLoss(weight=T([1.0, 2, 3]))(T(X), T(labels))
        assert loss.item() == pytest.approx(np.average(losses, weights=[3, 2]))


@pytest.mark.parametrize("batch", [(), (5,), (2, 5), (0,)])
def test_linear_and_its_gradients_match_numpy(batch, leaf, rng):
    gs.set_default_dtype("float64")
    layer = nn.Linear(3, 4, bias_attr=nn.initializer.Normal())
    a, seed = rng.normal(size=(*batch, 3)), rng.normal(size=(*batch, 4))
    weight, x = layer.weight.numpy(), leaf(a)
    y = layer(x)
    y.backward(T(seed))
    assert_allclose(y.numpy(), a @ weight + layer.bias.numpy(), strict=True)
    assert_allclose(x.grad.numpy(), seed @ weight.T)
    assert_allclose(layer.weight.grad.numpy(), a.reshape(-1, 3).T @ seed.reshape(-1, 4))
    assert_allclose(layer.bias.grad.numpy(), seed.reshape(-1, 4).sum(0))


def test_linear_starts_with_a_zero_bias_or_none():
    assert nn.Linear(2, 3).bias.tolist() == [0, 0, 0]
    assert nn.Linear(2, 3, bias_attr=True).bias.tolist() == [0, 0, 0]
    assert nn.Linear(2, 3, bias_attr=False).bias is None


def test_a_stale_weight_is_reported_at_the_line_that_called_the_layer(leaf):
    layer = nn.Linear(2, 2)
    y = layer(leaf([[1, 2]], "float32"))
    nn.initializer.Constant()(layer.weight)
    with pytest.raises(RuntimeError, match=r"(test_built_in_layers\.py:\d+.*){2}"):
        y.backward()


def test_flatten_keeps_the_batch_axis():
    assert nn.Flatten()(gs.zeros([2, 3, 4])).shape == [2, 12]
    assert nn.Flatten(0, 1)(gs.zeros([2, 3, 4])).shape == [6, 4]
