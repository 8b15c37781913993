"""The norms over channels against the CPU's, in each layout and at the sizes that are cut up."""

from functools import partial

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.nn import functional as F


def batch_norm(x, weight, bias, data_format, training=True):
    mean = gs.linspace(-1, 1, weight.size, "float32").to(x.place)
    return F.batch_norm(x, mean, mean + 2, weight, bias, training, data_format=data_format)


NORMS = {
    "batch": batch_norm,
    "frozen": partial(batch_norm, training=False),
    "instance": lambda x, w, b, layout: F.instance_norm(x, None, None, w, b, data_format=layout),
    "group": lambda x, w, b, layout: F.group_norm(x, 2, 1e-5, w, b, layout),
}


def arrays_for(rng, shape, layout):
    x = rng.normal(3, 2, shape)
    x = np.moveaxis(x, 1, -1).copy() if layout == "NHWC" else x
    return [x, *rng.normal(size=(2, shape[1]))]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("shape", [(3, 16, 4, 8), (2, 10, 7, 7)], ids=str)
def test_they_give_the_cpus_results(matches_float64, rng, shape, norm, layout, dtype):
    function = NORMS[norm]
    matches_float64(lambda *all: function(*all, layout), arrays_for(rng, shape, layout), dtype)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("norm", ["batch", "group"])
@pytest.mark.parametrize("shape", [(2, 2, 91, 93), (70, 6, 1, 1), (300, 4, 1, 2)], ids=str)
def test_long_planes_and_single_positions(matches_float64, rng, shape, norm, layout):
    function = NORMS[norm]
    matches_float64(lambda *all: function(*all, layout), arrays_for(rng, shape, layout), "float32")


def test_strided_inputs_and_second_derivatives(matches_float64, rng):
    def slope(x, weight, bias):
        y = batch_norm(x[:, ::-1, :, 1:], weight[::-1], bias, "NCHW")
        return gs.grad(y.sin().sum(), x, create_graph=True)[0]

    matches_float64(slope, arrays_for(rng, (3, 4, 2, 5), "NCHW"), "float32")


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_large_close_values_and_an_outlier_keep_their_precision(matches_float64, rng, layout):
    x, weight, bias = arrays_for(rng, (4, 2, 30, 30), layout)
    function = partial(batch_norm, data_format=layout)
    matches_float64(function, [x + 1e7, weight, bias], "float32")
    x.flat[0] = 1e6
    matches_float64(function, [x, weight, bias], "float32")


@pytest.mark.parametrize("layout", ["NCL", "NLC"])
def test_running_statistics_and_channels_that_are_not_finite(agrees, rng, layout):
    x = rng.normal(5, 2, (4, 4, 4)).astype("float32")
    x[1, 1, 1], x[2, 2, 2], x[3, 3, 3] = np.inf, np.nan, 3e30

    def function(x):
        mean, variance = gs.zeros_like(x[0, 0]), gs.ones_like(x[0, 0])
        y = F.batch_norm(x, mean, variance, training=True, data_format=layout)
        return gs.concat([y.flatten(), mean, variance])

    agrees(function, x, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("norm", NORMS)
def test_half_precision_takes_no_cast_and_no_transposed_copy(emulation, gpu, rng, norm, layout):
    x, weight, bias = arrays_for(rng, (8, 16, 16, 16), layout)
    x = gs.to_tensor(x, "bfloat16", place=gpu, stop_gradient=False)
    weight, bias = (
        gs.to_tensor(each, "float32", place=gpu, stop_gradient=norm == "frozen")
        for each in (weight, bias)
    )
    seed = gs.ones_like(x)
    gs.device.reset_max_memory_allocated(gpu)
    before, size = gs.device.memory_allocated(gpu), x.size * 2

    y = NORMS[norm](x, weight, bias, layout)
    assert y.dtype == "bfloat16" and y.is_contiguous()
    assert gs.device.max_memory_allocated(gpu) - before < 1.9 * size
    launches = emulation.emulation_launches()
    (gradient,) = gs.grad(y * 2, x, seed)
    assert emulation.emulation_launches() - launches <= 2 + 3 and gradient.is_contiguous()


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_a_block_of_resnet_copies_no_activation_in_either_layout(count_launches, gpu, layout):
    gs.set_device(gpu)
    convolution = gs.nn.Conv2D(8, 8, 1, bias_attr=False, data_format=layout)
    norm = gs.nn.BatchNorm2D(8, data_format=layout)

    def step(depth):
        x = gs.ones([2, 8, 8, 8])
        with gs.amp.auto_cast(dtype="bfloat16"):
            for _ in range(depth):
                x = F.relu(norm(convolution(x)))
        gs.grad(x.sum(), [convolution.weight])

    # Forward: the weight's cast, the convolution, 3 + 4 for the norm, and relu. Backward: relu, 3
    # for the norm, two convolutions, and the cast and the sum of the weight's gradient.
    assert count_launches(step, 3) - count_launches(step, 2) == 10 + 8


def test_the_two_gradients_of_a_residual_blocks_input_take_one_addition(count_launches, gpu):
    def backward(depth):
        x = first = gs.to_tensor([1.0] * 8, "bfloat16", place=gpu, stop_gradient=False)
        for _ in range(depth):
            x = x + F.relu(x)
        return count_launches(gs.grad, x, first)

    assert backward(3) - backward(2) == 2  # The other is relu's gradient.
