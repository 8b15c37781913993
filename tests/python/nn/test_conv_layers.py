"""The convolution layers, against sums over windows in NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import nn
from gradsmith import to_tensor as T
from gradsmith.nn.initializer import Normal

CONVS = {1: nn.Conv1D, 2: nn.Conv2D, 3: nn.Conv3D}
TRANSPOSES = {1: nn.Conv1DTranspose, 2: nn.Conv2DTranspose, 3: nn.Conv3DTranspose}
LAST = {1: "NLC", 2: "NHWC", 3: "NDHWC"}
NUMPY_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@pytest.fixture(autouse=True)
def _float64():
    gs.set_default_dtype("float64")


def convolved(x, weight, sides, mode="constant", stride=1, dilation=1, groups=1):
    x = np.pad(x, [(0, 0), (0, 0), *sides], mode)
    axes = tuple(range(2, x.ndim))
    spans = [dilation * (size - 1) + 1 for size in weight.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, axes)
    windows = windows[:, :, *[np.s_[::stride]] * len(axes), *[np.s_[::dilation]] * len(axes)]
    at, within = "xyz"[: len(axes)], "ijk"[: len(axes)]
    pairs = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    return np.concatenate([np.einsum(f"nc{at}{within},oc{within}->no{at}", *p) for p in pairs], 1)


def per_channel(bias, axes):
    return bias.numpy().reshape(-1, *[1] * axes)


def run(layer, x, last, **keywords):
    if not last:
        return layer(T(x), **keywords).numpy()
    return np.moveaxis(layer(T(np.moveaxis(x, 1, -1)), **keywords).numpy(), -1, 1)


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("mode", NUMPY_MODES)
@pytest.mark.parametrize("last", [False, True])
def test_a_convolution_pads_each_side_and_sums_its_windows(axes, mode, last, rng):
    sides, x = [(1, 2), (0, 1), (2, 0)][:axes], rng.normal(size=(2, 4, *[5, 6, 4][:axes]))
    layout = {"data_format": LAST[axes]} if last else {}
    padding = [side for pair in sides for side in pair]
    layer = CONVS[axes](4, 6, [3, 2, 1][:axes], 2, padding, 2, 2, mode, None, Normal(), **layout)
    expected = convolved(x, layer.weight.numpy(), sides, NUMPY_MODES[mode], 2, 2, 2)
    assert_allclose(run(layer, x, last), expected + per_channel(layer.bias, axes), atol=1e-12)


@pytest.mark.parametrize(
    ("settings", "sides"),
    [
        ({"padding": 2}, [(2, 2), (2, 2)]),
        ({"padding": (1, 2), "padding_mode": "circular"}, [(1, 1), (2, 2)]),
        ({"padding": [[0, 0], [0, 0], [1, 0], [2, 3]]}, [(1, 0), (2, 3)]),
        ({"padding": [[0, 0], [1, 0], [2, 3], [0, 0]], "data_format": "NHWC"}, [(1, 0), (2, 3)]),
        ({"padding": "same"}, [(1, 1), (0, 1)]),
        ({"padding": "VALID"}, [(0, 0), (0, 0)]),
    ],
)
def test_padding_takes_each_of_paddles_forms(settings, sides, rng):
    layer, x = nn.Conv2D(1, 2, (3, 2), bias=False, **settings), rng.normal(size=(1, 1, 4, 5))
    expected = convolved(x, layer.weight.numpy(), sides, NUMPY_MODES[layer._padding_mode])
    assert_allclose(run(layer, x, "data_format" in settings), expected, atol=1e-12)


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("last", [False, True])
def test_a_transpose_is_the_adjoint_of_the_convolution(axes, last, rng):
    layout = {"data_format": LAST[axes]} if last else {}
    layer = TRANSPOSES[axes](6, 3, 2, 2, 1, 1, dilation=2, groups=3, bias_attr=Normal(), **layout)
    x = rng.normal(size=(2, 6, *[3] * axes))
    for size, keywords in (6, {}), (5, {"output_size": [5] * axes}):
        probe = rng.normal(size=(2, 3, *[size] * axes))
        y = run(layer, x, last, **keywords) - per_channel(layer.bias, axes)
        back = convolved(probe, layer.weight.numpy(), [(1, 1)] * axes, "constant", 2, 2, 3)
        assert y.shape == probe.shape and np.vdot(y, probe) == pytest.approx(np.vdot(x, back))


def test_only_the_1d_transpose_takes_groups_before_dilation():
    assert nn.Conv1DTranspose(4, 4, 3, 1, 0, 0, 2).weight.shape == [4, 2, 3]
    assert nn.Conv2DTranspose(4, 4, 3, 1, 0, 0, 2).weight.shape == [4, 4, 3, 3]


def test_weights_start_as_in_paddle():
    conv, transpose = nn.Conv2D(64, 128, 3, groups=4), nn.Conv2DTranspose(32, 64, 3)
    assert conv.weight.std().item() == pytest.approx(math.sqrt(2 / (64 * 9)), rel=0.02)
    assert transpose.weight.max().item() == pytest.approx(math.sqrt(6 / (96 * 9)), rel=0.01)
    assert not conv.bias.numpy().any() and not transpose.bias.numpy().any()


def test_a_layer_can_be_made_with_its_own_dtype_and_place():
    layer = nn.Conv1D(1, 1, 1, device="cpu", dtype="float16")
    assert {(each.dtype.name, str(each.place)) for each in layer.parameters()} == {
        ("float16", "Place(cpu)")
    }


def test_repr_shows_what_is_not_the_default():
    assert repr(nn.Conv2D(2, 4, 3, padding=1, padding_mode="reflect")) == (
        "Conv2D(2, 4, kernel_size=[3, 3], padding=[1, 1], padding_mode='reflect')"
    )


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"groups": 3}, ValueError),
        ({"out_channels": 0}, ValueError),
        ({"kernel_size": 2.0}, TypeError),
        ({"stride": [1, 1, 1]}, ValueError),
        ({"padding": -1}, ValueError),
        ({"padding": "full"}, ValueError),
        ({"padding": [[0, 0], [1, 1], [1, 1], [0, 0]]}, ValueError),
        ({"padding": "same", "padding_mode": "reflect"}, ValueError),
        ({"padding_mode": "mirror"}, ValueError),
        ({"data_format": "NCL"}, ValueError),
    ],
)
def test_bad_settings_are_refused_at_once(settings, error):
    with pytest.raises(error, match=f"^Conv2D: '{next(iter(settings))}'"):
        nn.Conv2D(**{"in_channels": 4, "out_channels": 6, "kernel_size": 3, **settings})
