"""The layers that pool, pad, resize or rearrange."""

import inspect

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
from gradsmith import nn
from gradsmith import to_tensor as T

X = np.arange(2.0 * 4 * 4 * 6).reshape(2, 4, 4, 6) ** 2 % 101


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize(("kind", "reduce"), [("Max", np.max), ("Avg", np.mean)])
def test_a_pool_reduces_its_windows(axes, kind, reduce, rng):
    x = rng.normal(size=(2, 3, *[6] * axes))
    windows = sliding_window_view(x, [2] * axes, tuple(range(2, 2 + axes)))
    every = reduce(windows, tuple(range(-axes, 0)))
    apart = every[:, :, *[np.s_[::2]] * axes]
    pool = getattr(nn, f"{kind}Pool{axes}D")
    assert_allclose(pool(2, 1)(T(x)).numpy(), every)
    assert_allclose(pool(2)(T(x)).numpy(), apart)
    assert_allclose(getattr(nn, f"Adaptive{kind}Pool{axes}D")(3)(T(x)).numpy(), apart)


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize(("mode", "numpy_mode"), [("constant", "constant"), ("reflect", "reflect")])
def test_padding_starts_at_the_last_axis(axes, mode, numpy_mode, rng):
    x, sides = rng.normal(size=(2, 2, *[4] * axes)), [(1, 2), (0, 3), (2, 1)][:axes]
    layer = getattr(nn, f"Pad{axes}D")([side for pair in sides for side in pair], mode)
    assert_array_equal(layer(T(x)).numpy(), np.pad(x, [(0, 0), (0, 0), *sides[::-1]], numpy_mode))


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.ZeroPad2D(1), np.pad(X, [(0, 0), (0, 0), (1, 1), (1, 1)])),
        (
            nn.Pad2D([1, 0, 0, 2], value=7, data_format="NHWC"),
            np.pad(X, [(0, 0), (0, 2), (1, 0), (0, 0)], constant_values=7),
        ),
        (nn.Upsample([8, 6]), X.repeat(2, 2)),
        (nn.UpsamplingNearest2D(None, 2, "NHWC"), X.repeat(2, 1).repeat(2, 2)),
        (
            nn.UpsamplingBilinear2D([7, 6]),
            (X[:, :, [0, 0, 1, 1, 2, 2, 3]] + X[:, :, [0, 1, 1, 2, 2, 3, 3]]) / 2,
        ),
        (nn.ChannelShuffle(2), X[:, [0, 2, 1, 3]]),
        (
            nn.PixelShuffle(2),
            X.reshape(2, 2, 2, 4, 6).transpose(0, 3, 1, 4, 2).reshape(2, 1, 8, 12),
        ),
        (nn.Sequential(nn.PixelShuffle(2), nn.PixelUnshuffle(2)), X),
        (nn.Unflatten(-1, [-1, 2]), X.reshape(2, 4, 4, 3, 2)),
        (nn.Unfold(1, 1, 0, 2), X[:, :, ::2, ::2].reshape(2, 4, 6)),
        (nn.Sequential(nn.Unfold(2, strides=2), nn.Fold([4, 6], 2, 1, 0, 2)), X),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_layer_rearranges_as_numpy_does(layer, expected):
    assert_allclose(layer(T(X)).numpy(), expected, strict=True)


def test_a_setting_is_an_attribute_that_can_be_changed():
    layer = nn.MaxPool1D(2)
    layer.stride = 1
    assert layer(T([[[1.0, 2, 3]]])).tolist() == [[[2, 3]]] and layer.kernel_size == 2
    assert repr(layer) == "MaxPool1D(kernel_size=2, stride=1)"


def test_help_shows_the_constructors_arguments():
    class Halve(nn.AvgPool2D):
        def __init__(self, quietly):
            super().__init__(2)

    assert str(inspect.signature(nn.Unfold)) == (
        "(kernel_sizes, dilations=1, paddings=0, strides=1, *, name=None)"
    )
    assert str(inspect.signature(Halve)) == "(quietly)"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.MaxPool2D(), TypeError, "MaxPool2D: .*'kernel_size'"),
        (lambda: nn.UpsamplingNearest2D(mode="bilinear"), TypeError, "UpsamplingNearest2D: .*mode"),
        (lambda: nn.Pad2D([1, 1]), ValueError, "Pad2D: 'padding'"),
        (lambda: nn.Pad2D(1)(gs.ones([2, 2])), ValueError, "Pad2D: .*4 axes"),
        (lambda: nn.Unflatten(1, [4, -1])(gs.ones([0, 6])), ValueError, "Unflatten: axis 1"),
        (lambda: nn.Unflatten(2, [1])(gs.ones([1, 1])), IndexError, "Unflatten: 'axis'"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call()
