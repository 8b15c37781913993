"""The layers that normalise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import nn
from gradsmith import to_tensor as T
from gradsmith.nn.initializer import Normal


@pytest.fixture(autouse=True)
def _float64():
    gs.set_default_dtype("float64")


def standardised(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def others(x, channel):
    return tuple(axis for axis in range(x.ndim) if axis != channel % x.ndim)


def affine(x, weight, bias, channel=1):
    return np.moveaxis(np.moveaxis(x, channel, -1) * weight.numpy() + bias.numpy(), -1, channel)


@pytest.mark.parametrize(
    ("kind", "shape", "layout"),
    [
        (nn.BatchNorm1D, (5, 3), "NCL"),
        (nn.BatchNorm1D, (5, 3, 2), "NCL"),
        (nn.BatchNorm1D, (5, 2, 3), "NLC"),
        (nn.BatchNorm2D, (2, 3, 4, 5), "NCHW"),
        (nn.BatchNorm2D, (2, 4, 5, 3), "NHWC"),
        (nn.BatchNorm3D, (2, 3, 4, 5, 2), "NCDHW"),
    ],
)
def test_batch_norm_trains_on_the_batch_and_evaluates_on_running_statistics(
    kind, shape, layout, rng
):
    layer, x = kind(3, 0.75, 0.1, Normal(), Normal(), layout), rng.normal(2, 3, shape)
    channel = 1 if layout[1] == "C" else -1
    axes, parameters = others(x, channel), (layer.weight, layer.bias, channel)
    assert_allclose(layer(T(x)).numpy(), affine(standardised(x, axes, 0.1), *parameters))
    mean, variance = x.mean(axes, keepdims=True) / 4, 0.75 + x.var(axes, keepdims=True) / 4
    expected = affine((x - mean) / np.sqrt(variance + 0.1), *parameters)
    assert_allclose(layer.eval()(T(x)).numpy(), expected)
    assert_allclose(layer._mean.numpy(), mean.ravel())
    assert_allclose(layer._variance.numpy(), variance.ravel())


@pytest.mark.parametrize(
    ("make", "in_training", "in_eval"),
    [
        (lambda: nn.BatchNorm1D(1, use_global_stats=True), False, False),
        (lambda: nn.BatchNorm1D(1, use_global_stats=False), True, True),
        (lambda: nn.BatchNorm(1), True, False),
        (lambda: nn.BatchNorm(1, is_test=True), False, False),
        (lambda: nn.BatchNorm(1, trainable_statistics=True), True, True),
        (lambda: nn.BatchNorm(1, use_global_stats=True, trainable_statistics=True), False, False),
    ],
)
def test_settings_decide_when_the_batchs_statistics_count(make, in_training, in_eval):
    for layer, uses_batch in (make(), in_training), (make().eval(), in_eval):
        y = layer(T([[1.0], [3.0]])).flatten().tolist()
        assert y == pytest.approx([-1, 1] if uses_batch else [1, 3], abs=1e-4)
        assert layer._mean.item() == pytest.approx(0.2 * uses_batch)


def test_the_plain_batch_norm_applies_its_activation(rng):
    x = rng.normal(size=(4, 2, 3))
    assert_allclose(nn.BatchNorm(2, "tanh")(T(x)).numpy(), np.tanh(standardised(x, (0, 2))))


def test_running_statistics_are_frozen_parameters_that_no_optimizer_updates():
    layer = nn.BatchNorm1D(1)
    assert [each.trainable for each in layer.parameters()] == [True, True, False, False]
    for parameter in layer.parameters():
        parameter.stop_gradient = False
    optimizer = gs.optimizer.SGD(1.0, layer.parameters(), weight_decay=0.5)
    for _ in range(2):
        optimizer.clear_grad()
        (layer(T([[1.0], [3.0]])) + layer(T([[1.0], [3.0]]))).backward()
        optimizer.step()
    assert layer._mean.item() == pytest.approx(2 * (1 - 0.9**4))


def test_batch_norm_stays_float32_under_a_narrow_default():
    gs.set_default_dtype("float16")
    assert {each.dtype.name for each in nn.BatchNorm2D(1).parameters()} == {"float32"}


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_instance_norm_treats_each_channel_of_each_sample(axes, rng):
    layer = getattr(nn, f"InstanceNorm{axes}D")(3, 0.1, weight_attr=Normal(), bias_attr=Normal())
    x = rng.normal(size=(2, 3, *[4] * axes))
    expected = affine(standardised(x, others(x, 1)[1:], 0.1), layer.scale, layer.bias)
    assert_allclose(layer(T(x)).numpy(), expected)
    assert_allclose(layer.eval()(T(x)).numpy(), expected)


@pytest.mark.parametrize("shape", [(2, 6), (2, 6, 3), (2, 6, 3, 2)])
def test_group_norm_treats_each_group_of_each_sample(shape, rng):
    layer, x = nn.GroupNorm(2, 6, 0.1, Normal(), Normal()), rng.normal(size=shape)
    plain = standardised(x.reshape(2, 2, -1), 2, 0.1).reshape(shape)
    assert_allclose(layer(T(x)).numpy(), affine(plain, layer.weight, layer.bias))


def test_layer_norm_and_rms_norm_treat_the_last_axes(rng):
    x = rng.normal(size=(4, 2, 3))
    layer, rows = nn.LayerNorm([2, 3], 0.1, Normal(), Normal()), x.reshape(4, 6)
    expected = affine(standardised(rows, 1, 0.1), layer.weight, layer.bias)
    assert_allclose(layer(T(x)).numpy(), expected.reshape(x.shape))
    layer = nn.RMSNorm(3, 0.1, weight_attr=Normal())
    expected = x / np.sqrt((x * x).mean(2, keepdims=True) + 0.1) * layer.weight.numpy()
    assert_allclose(layer(T(x)).numpy(), expected)


@pytest.mark.parametrize(
    ("layer", "state"),
    [
        (nn.BatchNorm2D(2), {"weight": 1, "bias": 0, "_mean": 0, "_variance": 1}),
        (nn.BatchNorm(2, param_attr=False, bias_attr=False), {"_mean": 0, "_variance": 1}),
        (nn.InstanceNorm2D(2), {"scale": 1, "bias": 0}),
        (nn.GroupNorm(1, 2), {"weight": 1, "bias": 0}),
        (nn.GroupNorm(1, 2, affine=False), {}),
        (nn.LayerNorm([1, 2]), {"weight": 1, "bias": 0}),
        (nn.LayerNorm(2, bias=False), {"weight": 1}),
        (nn.LayerNorm(2, elementwise_affine=False), {}),
        (nn.RMSNorm(2), {"weight": 1}),
    ],
)
def test_the_state_has_paddles_keys_and_initial_values(layer, state):
    found = [(key, value.tolist()) for key, value in layer.state_dict().items()]
    assert found == [(key, [value] * 2) for key, value in state.items()]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.BatchNorm2D(3)(gs.ones([3, 3, 3])), "BatchNorm2D: .*4 axes"),
        (lambda: nn.InstanceNorm1D(3)(gs.ones([3, 3])), "InstanceNorm1D: .*3 axes"),
        (lambda: nn.BatchNorm2D(3, data_format="CHW"), "BatchNorm2D: 'data_format'"),
        (lambda: nn.BatchNorm(3, "rellu"), "BatchNorm: 'act'"),
        (lambda: nn.GroupNorm(2, 3), "GroupNorm: 'num_groups'"),
        (lambda: nn.LayerNorm([]), "LayerNorm: 'normalized_shape'"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        call()


@pytest.mark.parametrize("shape", [[1, 2], [1, 2, 1, 1]])
def test_one_value_for_each_channel_leaves_the_running_statistics(shape):
    layer = nn.BatchNorm(2)
    assert not layer(gs.full(shape, 5)).any()
    assert (layer._mean.tolist(), layer._variance.tolist()) == ([0, 0], [1, 1])
