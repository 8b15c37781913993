"""The optimizers, against their definitions in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import nn
from gradsmith.optimizer import SGD, Adagrad, Adam, AdamW, Momentum, RMSProp


def sgd(value, gradients, learning_rate=0.001, weight_decay=0):
    for gradient in gradients:
        value = value - learning_rate * (gradient + weight_decay * value)
    return value


def momentum(value, gradients, momentum=0.9, use_nesterov=False, weight_decay=0, rescale_grad=1):
    velocity = 0
    for gradient in gradients:
        gradient = rescale_grad * gradient + weight_decay * value
        velocity = momentum * velocity + gradient
        value = value - 0.001 * (gradient + momentum * velocity if use_nesterov else velocity)
    return value


def adam(
    value,
    gradients,
    learning_rate=0.001,
    weight_decay=0,
    beta1=0.9,
    beta2=0.999,
    epsilon=1e-8,
    amsgrad=False,
    decoupled=0,
):
    first = second = top = 0
    for step, gradient in enumerate(gradients, 1):
        gradient = gradient + weight_decay * value
        first = beta1 * first + (1 - beta1) * gradient
        second = beta2 * second + (1 - beta2) * gradient**2
        top = np.maximum(top, second) if amsgrad else second
        root = np.sqrt(top / (1 - beta2**step))
        value = value * (1 - learning_rate * decoupled)
        value = value - learning_rate * first / (1 - beta1**step) / (root + epsilon)
    return value


def adamw(value, gradients, weight_decay=0.01, **settings):
    return adam(value, gradients, decoupled=weight_decay, **settings)


def rmsprop(
    value,
    gradients,
    learning_rate,
    rho=0.95,
    epsilon=1e-6,
    momentum=0,
    centered=False,
    weight_decay=0,
):
    square = mean = move = 0
    for gradient in gradients:
        gradient = gradient + weight_decay * value
        square = rho * square + (1 - rho) * gradient**2
        mean = rho * mean + (1 - rho) * gradient * centered
        move = momentum * move + learning_rate * gradient / np.sqrt(square - mean**2 + epsilon)
        value = value - move
    return value


def adagrad(
    value, gradients, learning_rate, epsilon=1e-6, weight_decay=0, initial_accumulator_value=0
):
    total = initial_accumulator_value
    for gradient in gradients:
        gradient = gradient + weight_decay * value
        total = total + gradient**2
        value = value - learning_rate * gradient / (np.sqrt(total) + epsilon)
    return value


def train(optimizer, parameter, gradients):
    for gradient in gradients:
        parameter.backward(gs.to_tensor(gradient))
        optimizer.step()
        optimizer.clear_grad()


@pytest.mark.parametrize(
    ("kind", "model", "settings"),
    [
        (SGD, sgd, {}),
        (SGD, sgd, {"learning_rate": 0.1, "weight_decay": 0.3}),
        (Adam, adam, {}),
        (Adam, adam, {"learning_rate": 0.1, "weight_decay": 0.3}),
        (Adam, adam, {"beta1": 0, "beta2": 0.5, "epsilon": 0.1}),
        (Adam, adam, {"beta2": 0.5, "amsgrad": True}),
        (AdamW, adamw, {}),
        (AdamW, adamw, {"learning_rate": 0.1, "weight_decay": 0.3, "beta2": 0.5, "amsgrad": True}),
        (Momentum, momentum, {}),
        (Momentum, momentum, {"use_nesterov": True, "weight_decay": 0.3, "rescale_grad": 4}),
        (RMSProp, rmsprop, {"learning_rate": 0.001}),
        (
            RMSProp,
            rmsprop,
            {
                "learning_rate": 0.01,
                "epsilon": 0.1,
                "momentum": 0.5,
                "centered": True,
                "weight_decay": 0.3,
            },
        ),
        (Adagrad, adagrad, {"learning_rate": 0.01}),
        (
            Adagrad,
            adagrad,
            {"learning_rate": 0.1, "weight_decay": 0.3, "initial_accumulator_value": 2},
        ),
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-6), ("float64", 1e-14)])
@pytest.mark.parametrize("shape", [(), (0, 2), (37, 1001)])
def test_steps_match_the_definition(kind, model, settings, dtype, tolerance, shape, rng):
    start, *gradients = rng.normal(size=(9, *shape)).astype(dtype).astype(float)
    parameter = nn.Parameter(start.astype(dtype))
    train(kind(parameters=[parameter], **settings), parameter, gradients)
    assert_allclose(parameter.numpy(), model(start, gradients, **settings), tolerance, tolerance)
    assert parameter.is_leaf and parameter.dtype == dtype
    assert parameter.inplace_version == (8 if parameter.size else 0)


def test_adam_in_float32_corrects_its_bias_accurately():
    parameter = nn.Parameter([0.0])
    train(Adam(1.0, beta2=0.99999, parameters=[parameter]), parameter, [[1.0]] * 3)
    assert parameter.item() == pytest.approx(-3, rel=1e-6)


@pytest.mark.parametrize(
    ("dtype", "gradient"),
    [("float16", 2**-14), ("bfloat16", 2**-14), ("float8_e5m2", 2**-14), ("float8_e4m3fn", 2**-6)],
)
def test_adam_keeps_squares_that_a_narrow_float_would_lose(dtype, gradient):
    parameter = nn.Parameter(gs.full([1], 2, dtype))
    train(Adam(0.25, epsilon=0, parameters=[parameter]), parameter, [[gradient]] * 4)
    assert parameter.dtype == dtype and parameter.item() == 1


def test_adam_counts_the_steps_of_each_parameter():
    early, late = nn.Parameter(np.zeros(1)), nn.Parameter(np.zeros(1))
    optimizer = Adam(0.1, parameters=[early, late])
    train(optimizer, early, [[1.0]] * 5)
    train(optimizer, late, [[3.0], [-2.0]])
    assert late.item() == pytest.approx(adam(0, [3, -2], 0.1))


def test_a_strided_leaf_is_updated_in_its_own_memory():
    base = gs.zeros([2, 2])
    column = base[:, 1]
    column.stop_gradient = False
    train(Adam(0.5, parameters=[column]), column, [[1.0, -1.0]])
    assert_allclose(base.numpy(), [[0, -0.5], [0, 0.5]], rtol=1e-6)
