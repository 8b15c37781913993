"""The first values of parameters."""

import math

import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.nn import initializer


def drawn(how, shape=(100, 200), dtype="float32"):
    return nn.Layer().create_parameter(shape, how, dtype)


@pytest.mark.parametrize(
    ("how", "shape", "low", "high"),
    [
        (initializer.Uniform(), [100, 200], -1, 1),
        (initializer.Uniform(2, 5), [100, 200], 2, 5),
        (None, [100, 500], -0.1, 0.1),
        (None, [30_000], -0.01, 0.01),
        (initializer.XavierUniform(gain=2), [20, 40, 2, 5], -0.2, 0.2),
        (initializer.XavierUniform(1, 5), [100, 200], -1, 1),
        (initializer.XavierUniform(0, 6), [100, 200], -1, 1),
    ],
)
def test_uniform_values_fill_their_range(how, shape, low, high):
    values = drawn(how, shape)
    assert [values.min().item(), values.max().item()] == pytest.approx([low, high], rel=0.01)
    assert values.std().item() == pytest.approx((high - low) / math.sqrt(12), rel=0.03)


def test_normal_values_have_their_mean_and_deviation():
    values = drawn(initializer.Normal(3, 0.5))
    assert [values.mean().item(), values.std().item()] == pytest.approx([3, 0.5], abs=0.02)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_a_parameter_keeps_its_dtype_and_stays_a_leaf(dtype):
    values = drawn(initializer.Constant(0.5), [2], dtype)
    assert values.tolist() == [0.5, 0.5] and values.dtype == dtype and values.is_leaf


def test_the_seed_decides_the_weights():
    first, second = nn.Linear(3, 3), nn.Linear(3, 3)
    gs.seed(0)
    assert nn.Linear(3, 3).weight.tolist() == first.weight.tolist() != second.weight.tolist()


@pytest.mark.parametrize("shape", [[], [0], [0, 3]])
def test_0d_and_empty_parameters_can_be_made(shape):
    assert drawn(None, shape).shape == shape


def test_an_attr_must_be_an_initializer():
    with pytest.raises(TypeError, match="initializer"):
        nn.Linear(2, 2, weight_attr="zeros")
