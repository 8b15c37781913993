"""Convolutions of random geometry against sums written out, and their transposes as adjoints."""

import numpy as np
import pytest
from convolving import convolved
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F

CONV = {1: F.conv1d, 2: F.conv2d, 3: F.conv3d}
TRANSPOSED = {1: F.conv1d_transpose, 2: F.conv2d_transpose, 3: F.conv3d_transpose}
LAST = {1: "NLC", 2: "NHWC", 3: "NDHWC"}


@st.composite
def problems(draw):
    axes = draw(st.integers(1, 3))

    def each(low, high, count=axes):
        return draw(st.lists(st.integers(low, high), min_size=count, max_size=count))

    batch, groups, inputs, outputs = each(1, 3, 4)
    kernel, stride, dilation, padding = each(1, 3), each(1, 3), each(1, 2), each(0, 3, 2 * axes)
    least = (np.array(kernel) - 1) * dilation + 1 - np.reshape(padding, (-1, 2)).sum(1)
    sizes = np.maximum(least, 1) + each(0, 9 // axes)
    random = np.random.default_rng(0)
    x = random.normal(size=(batch, groups * inputs, *sizes))
    weight = random.normal(size=(groups * outputs, inputs, *kernel))
    return x, weight, {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}


def check(x, weight, options, rng, tolerance=1e-12):
    """A product that is linear in each factor fixes both gradients along any direction."""
    axes = x.ndim - 2
    bias = rng.normal(size=len(weight))
    leaves = [gs.to_tensor(each, stop_gradient=False) for each in (x, weight, bias)]
    y = CONV[axes](*leaves, **options)
    expected = convolved(x, weight, **options) + bias.reshape(-1, *[1] * axes)
    assert_allclose(y.numpy(), expected, tolerance, tolerance)

    seed = rng.normal(size=y.shape)
    dx, dw, db = (each.numpy() for each in gs.grad(y, leaves, gs.to_tensor(seed)))
    u, v = rng.normal(size=x.shape), rng.normal(size=weight.shape)
    assert_allclose((dx * u).sum(), (seed * convolved(u, weight, **options)).sum(), 1e-9, 1e-11)
    assert_allclose((dw * v).sum(), (seed * convolved(x, v, **options)).sum(), 1e-9, 1e-11)
    assert_allclose(db, seed.sum((0, *range(2, x.ndim))), 1e-9, 1e-11)
    back = TRANSPOSED[axes](seed, weight, output_size=x.shape[2:], **options)
    assert_allclose(back.numpy(), dx, tolerance, tolerance)


@settings(max_examples=80)
@given(problems())
def test_any_geometry_matches_the_sums(problem):
    check(*problem, np.random.default_rng(1))


@pytest.mark.parametrize("shape", [(37, 6, 20, 21), (2, 6, 60, 61)])
def test_a_batch_of_several_chunks_matches_the_sums(shape, rng):
    gs.set_num_threads(3)
    options = {"stride": [1, 1], "padding": [1] * 4, "dilation": [1, 1], "groups": 2}
    check(rng.normal(size=shape), rng.normal(size=(4, 3, 3, 3)), options, rng)


@pytest.mark.cpu_only("threads are the CPU's")
def test_the_thread_count_does_not_change_a_weights_gradient(rng):
    x = gs.to_tensor(rng.normal(size=(64, 8, 16, 16)), "float32")
    weight = gs.to_tensor(rng.normal(size=(4, 8, 3, 3)), "float32", stop_gradient=False)
    found = []
    for threads in (1, 3):
        gs.set_num_threads(threads)
        found.append(gs.grad(F.conv2d(x, weight).square().sum(), weight)[0].numpy())
    assert_array_equal(*found)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_channels_may_come_last(axes, rng):
    x, weight = rng.normal(size=(2, 3, *[4] * axes)), rng.normal(size=(3, 3, *[2] * axes))
    for function in (CONV[axes], TRANSPOSED[axes]):
        last = function(np.moveaxis(x, 1, -1), weight, data_format=LAST[axes])
        assert_allclose(last.numpy(), np.moveaxis(function(x, weight).numpy(), 1, -1), 1e-13)


@pytest.mark.parametrize(
    ("size", "kernel", "stride", "dilation", "amounts"),
    [(5, 3, 1, 1, [1, 1]), (6, 3, 2, 1, [0, 1]), (5, 2, 1, 3, [1, 2]), (5, 1, 3, 1, [0, 0])],
)
def test_same_padding_gives_a_window_for_each_stride(size, kernel, stride, dilation, amounts, rng):
    x, weight = rng.normal(size=(1, 2, size)), rng.normal(size=(1, 2, kernel))
    y = F.conv1d(x, weight, None, stride, "same", dilation)
    assert y.shape[2] == -(-size // stride)
    assert_allclose(y.numpy(), convolved(x, weight, [stride], amounts, [dilation], 1), 1e-13)


@pytest.mark.parametrize("values", [[1.0, 2, 3], [1.0, 2, 3, 4]])
def test_output_padding_only_appends_to_a_transposed_convolution(values, leaf):
    x, weight = leaf([[values]]), leaf([[[1, 10, 100]]])
    least = F.conv1d_transpose(x, weight, stride=2, padding="SAME")
    for longer in ({"output_padding": 1}, {"output_size": least.shape[2] + 1}):
        y = F.conv1d_transpose(x, weight, stride=2, padding="SAME", **longer)
        assert y.tolist() == [[[*least[0, 0].tolist(), 100 * values[-1]]]]
        assert gs.grad(y[0, 0, -1], weight)[0].tolist() == [[[0, 0, values[-1]]]]


def test_a_transposed_convolution_promotes_with_a_bias_too():
    x, weight = gs.ones([1, 1, 2], "float16"), gs.ones([1, 1, 2])
    for bias in (None, gs.ones([1], "float16")):
        assert F.conv1d_transpose(x, weight, bias).dtype == gs.float32


def test_output_padding_chooses_among_the_sizes_that_a_stride_leaves():
    x, weight = gs.ones([1, 1, 3, 3]), gs.ones([1, 1, 3, 3])
    assert F.conv2d_transpose(x, weight, stride=2, padding=1).shape == [1, 1, 5, 5]
    assert F.conv2d_transpose(x, weight, None, 2, 1, [1, 0]).shape == [1, 1, 6, 5]
    with pytest.raises(ValueError, match="less than the stride"):
        F.conv2d_transpose(x, weight, None, 2, 1, 2)
    with pytest.raises(ValueError, match=r"sizes \[7, 5\] belongs to an input of \[4, 3\]"):
        F.conv2d_transpose(x, weight, None, 2, 1, output_size=[7, 5])


def test_an_input_with_no_channels_gives_the_bias():
    y = F.conv2d(gs.zeros([2, 0, 3, 3]), gs.zeros([2, 0, 2, 2]), gs.to_tensor([1.0, 2]))
    assert_array_equal(y.numpy(), np.broadcast_to(np.array([1, 2])[:, None, None], (2, 2, 2, 2)))


def test_fold_adds_up_what_unfold_repeats(rng):
    x = gs.to_tensor(rng.normal(size=(2, 3, 5, 6)))
    options = {"kernel_sizes": [2, 3], "strides": [1, 2], "paddings": 1, "dilations": [2, 1]}
    times = F.fold(F.unfold(gs.ones_like(x), **options), [5, 6], **options)
    assert_allclose(F.fold(F.unfold(x, **options), [5, 6], **options).numpy(), (x * times).numpy())
    assert times[0, 0].tolist()[1] == [2, 4, 2, 4, 2, 2]


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"stride": 0}, ValueError, "stride must be from 1"),
        ({"stride": [1, 1, 1]}, ValueError, "one number or 2"),
        ({"padding": -1}, ValueError, "padding must be from 0"),
        ({"padding": 2**62}, ValueError, "padding must be from 0"),
        ({"padding": "full"}, ValueError, "'SAME' or 'VALID', got 'full'"),
        ({"padding": [[0, 0], [1, 1]]}, TypeError, "must hold ints"),
        ({"dilation": 3}, ValueError, "spans 7 does not fit in an axis of 5"),
        ({"groups": 2}, ValueError, "has 4 channels.*takes 8"),
        ({"groups": 0}, ValueError, "'groups' must be positive"),
        ({"bias": np.zeros(3, "float32")}, ValueError, r"bias must have shape \[2\]"),
        ({"data_format": "CHWN"}, ValueError, "'data_format'"),
    ],
)
def test_bad_arguments_are_refused(options, error, text):
    with pytest.raises(error, match=f"conv2d.*{text}"):
        F.conv2d(gs.ones([1, 4, 5, 5]), gs.ones([2, 4, 3, 3]), **options)


@pytest.mark.parametrize(
    ("x_shape", "weight_shape", "stride", "padding", "dilation", "groups"),
    [
        ((2, 2, 9000), (2, 1, 401), [2], [700, 3], [3], 2),
        ((1, 6, 60, 270), (2, 6, 9, 11), [2, 1], [3, 4, 5, 0], [1, 2], 1),
        ((2, 60, 4, 3000), (1, 60, 2, 13), [1, 2], [1, 0, 0, 6], [1, 1], 1),
        ((1, 30, 12, 21, 22), (1, 30, 5, 4, 4), [2, 1, 1], [2, 2, 0, 1, 3, 0], [1, 1, 2], 1),
    ],
)
def test_a_sample_that_is_cut_into_parts_gives_the_same_sums(
    x_shape, weight_shape, stride, padding, dilation, groups, rng, leaf
):
    def whole(shape):
        return rng.integers(-3, 4, shape).astype(float)

    settings = (stride, padding, dilation, groups)
    x, weight = whole(x_shape), whole(weight_shape)
    leaves = [leaf(x), leaf(weight)]
    y = CONV[len(stride)](*leaves, None, *settings)
    assert_array_equal(y.numpy(), convolved(x, weight, *settings))
    seed, other_x, other_weight = whole(y.shape), whole(x_shape), whole(weight_shape)
    by_x, by_weight = gs.grad(y, leaves, gs.to_tensor(seed))
    assert (by_x.numpy() * other_x).sum() == (convolved(other_x, weight, *settings) * seed).sum()
    expected = (convolved(x, other_weight, *settings) * seed).sum()
    assert (by_weight.numpy() * other_weight).sum() == expected


@pytest.mark.parametrize("filters", [1, 8])
def test_the_weight_gradient_of_a_long_signal_is_accurate(filters, leaf):
    count = 2_000_000
    weight = leaf(np.ones((filters, 1, 3)), "float32")
    F.conv1d(gs.full([1, 1, count + 2], 0.1), weight).backward()
    np.testing.assert_allclose(weight.grad.numpy(), 0.1 * count, 1e-5)
