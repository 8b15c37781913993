"""Pools of random geometry against their windows written out, and resizing."""

import itertools
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F


def sliding(size, kernel, stride, before, after, ceil_mode):
    """The start and stop of each window, which stops at the end of the padding."""
    starts = list(range(-before, size + after - kernel + 1, stride))
    if ceil_mode and starts[-1] + kernel < size + after and starts[-1] + stride < size:
        starts.append(starts[-1] + stride)
    return [(start, min(start + kernel, size + after)) for start in starts]


@st.composite
def problems(draw):
    axes = draw(st.integers(1, 3))
    sizes, spans = [], []
    if draw(st.booleans()):
        prefix, options = "adaptive_", {"output_size": []}
        for _ in range(axes):
            size, count = draw(st.integers(1, 7)), draw(st.integers(1, 4))
            sizes.append(size)
            options["output_size"].append(count)
            spans.append([(i * size // count, -(-(i + 1) * size // count)) for i in range(count)])
    else:
        prefix, options = "", {"kernel_size": [], "stride": [], "padding": []}
        options["ceil_mode"] = draw(st.booleans())
        for _ in range(axes):
            kernel, stride = draw(st.integers(1, 3)), draw(st.integers(1, 4))
            pads = [draw(st.integers(0, kernel - 1)) for _ in range(2)]
            sizes.append(max(kernel - sum(pads), 1) + draw(st.integers(0, 9 // axes)))
            options["kernel_size"].append(kernel)
            options["stride"].append(stride)
            options["padding"] += pads
            spans.append(sliding(sizes[-1], kernel, stride, *pads, options["ceil_mode"]))
    return f"{prefix}{{}}_pool{axes}d", sizes, spans, options


def windows(spans):
    """For each window its place in the result, its part of the input, and its size with padding."""
    for at in np.ndindex(*map(len, spans)):
        box = [axis[i] for axis, i in zip(spans, at, strict=True)]
        part = (..., *(slice(max(start, 0), stop) for start, stop in box))
        yield (..., *at), part, np.prod(np.diff(box))


@settings(max_examples=80)
@given(problems())
def test_max_pools_find_each_maximum_and_share_its_gradient(problem):
    name, sizes, spans, options = problem
    random = np.random.default_rng(0)
    a = random.integers(-3, 3, (2, 2, *sizes)).astype(float)
    x = gs.to_tensor(a, stop_gradient=False)
    y, mask = getattr(F, name.format("max"))(x, return_mask=True, **options)
    assert y.shape == mask.shape == [2, 2, *map(len, spans)]
    seed, expected = random.normal(size=y.shape), np.zeros_like(a)
    spatial, grow = tuple(range(2, a.ndim)), (..., *[None] * len(sizes))
    positions = np.arange(a[0, 0].size).reshape(sizes)
    values, mask = y.numpy(), mask.numpy()
    for at, part, _ in windows(spans):
        assert_array_equal(values[at], a[part].max(spatial))
        tied = a[part] == values[at][grow]
        assert_array_equal(mask[at], np.where(tied, positions[part], a.size).min(spatial))
        expected[part] += tied * (seed[at] / tied.sum(spatial))[grow]
    assert_allclose(gs.grad(y, x, gs.to_tensor(seed))[0].numpy(), expected, atol=1e-14)


@settings(max_examples=80)
@given(problems(), st.booleans())
def test_average_pools_divide_by_each_window(problem, exclusive):
    name, sizes, spans, options = problem
    if "adaptive" not in name:
        options["exclusive"] = exclusive
    random = np.random.default_rng(0)
    a = random.normal(size=(2, 2, *sizes))
    x = gs.to_tensor(a, stop_gradient=False)
    y = getattr(F, name.format("avg"))(x, **options)
    assert y.shape == [2, 2, *map(len, spans)]
    seed, expected, values = random.normal(size=y.shape), np.zeros_like(a), y.numpy()
    for at, part, padded in windows(spans):
        count = a[0, 0][part].size if exclusive else padded
        assert_allclose(values[at], a[part].sum(tuple(range(2, a.ndim))) / count, atol=1e-14)
        expected[part] += seed[at][(..., *[None] * len(sizes))] / count
    assert_allclose(gs.grad(y, x, gs.to_tensor(seed))[0].numpy(), expected, atol=1e-14)


def test_nan_wins_a_max_pool_and_padding_never_does(leaf):
    x = leaf([[[-inf, -inf, 1, nan, -5, -6]]])
    y = F.max_pool1d(x, 2)
    assert_array_equal(y.numpy(), [[[-inf, nan, -5]]])
    y.backward()
    assert x.grad.tolist() == [[[0.5, 0.5, 0, 1, 1, 0]]]
    assert F.max_pool1d(gs.to_tensor([[[-7.0]]]), 3, padding=1).item() == -7


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda x: F.max_pool2d(x, 2, padding=2), "less than the kernel size"),
        (lambda x: F.avg_pool2d(x, 5), "does not fit"),
        (lambda x: F.avg_pool2d(x, 2, divisor_override=0), "must be positive"),
        (lambda x: F.adaptive_avg_pool2d(x, 0), "output size must be from 1"),
        (lambda x: F.max_pool1d(x, 2), "spatial axes"),
        (lambda x: F.max_pool2d(x[..., :0], 2, padding=1), "cannot pool"),
        (lambda x: F.interpolate(x), "size or scale_factor"),
        (lambda x: F.interpolate(x, 2, 2.0), "size or scale_factor"),
        (lambda x: F.interpolate(x, scale_factor=0.1), "must be positive"),
        (lambda x: F.interpolate(x, scale_factor=nan), "does not fit in an integer"),
        (lambda x: F.interpolate(x, 2, mode="trilinear"), "this many spatial axes"),
        (lambda x: F.interpolate(x, 2, align_corners=True), "no align_corners"),
    ],
)
def test_bad_arguments_are_refused(call, text):
    with pytest.raises(ValueError, match=text):
        call(gs.ones([1, 1, 4, 4]))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"size": 5}, [0, 0, 1, 1, 2]),
        ({"scale_factor": 1.7}, [0, 0, 1, 1, 2]),
        ({"size": 2, "mode": "area"}, [0.5, 1.5]),
        ({"size": 6, "mode": "linear"}, [0, 0.25, 0.75, 1.25, 1.75, 2]),
        ({"size": 6, "mode": "linear", "align_mode": 1}, [0, 0.5, 1, 1.5, 2, 2]),
        ({"size": 5, "mode": "linear", "align_corners": True}, [0, 0.5, 1, 1.5, 2]),
        ({"size": 1, "mode": "linear"}, [1]),
        # The factor places the samples, and not the size that it rounds down to.
        ({"scale_factor": 0.8, "mode": "linear"}, [0.125, 1.375]),
        ({"scale_factor": 1.3}, [0, 1, 2]),
        ({"scale_factor": 1.3, "mode": "linear"}, [0, 1, 2]),
    ],
)
def test_a_ramp_shows_where_each_mode_samples(options, expected):
    ramp = gs.arange(3, dtype="float64").reshape([1, 1, 3])
    assert_allclose(F.interpolate(ramp, **options).numpy()[0, 0], expected)
    last = F.upsample(ramp.reshape([1, 3, 1]), data_format="NLC", **options)
    assert_allclose(last.numpy()[0, :, 0], expected)


def test_bicubic_weights_are_those_of_keys_kernel():
    """Halfway between samples they are -3/32, 19/32, 19/32 and -3/32."""
    spike = gs.to_tensor([[[[0.0, 0, 32, 0, 0]]]])
    y = F.interpolate(spike, [1, 9], mode="bicubic", align_corners=True)
    assert_allclose(y.numpy().ravel(), [0, -3, 0, 19, 32, 19, 0, -3, 0], atol=1e-5)


def test_resizing_to_the_same_size_keeps_special_values_in_their_places():
    a = np.array([[[[1, inf, 2, nan, 3]]]])
    for mode in ("bilinear", "bicubic"):
        assert_array_equal(F.interpolate(a, [1, 5], mode=mode).numpy(), a)


@pytest.mark.parametrize("factor", ["1.1", "0.55", "1.35", "2.2", "0.07", "3"])
def test_nearest_resizing_picks_the_index_of_exact_arithmetic(factor):
    y = F.interpolate(gs.arange(100.0).reshape([1, 1, -1]), scale_factor=float(factor))
    assert y.flatten().tolist() == [i // Fraction(factor) for i in range(y.size)]


def test_a_sample_that_falls_on_an_element_takes_nothing_of_its_neighbour():
    x = gs.to_tensor([[[nan, 7]]])
    for size in range(2, 110):
        assert F.interpolate(x, [size], mode="linear", align_corners=True)[0, 0, -1] == 7


def test_linear_resizing_stays_between_its_samples():
    y = F.interpolate(gs.full([1, 1, 7, 9], 255), [100, 101], mode="bilinear")
    assert_array_equal(y.numpy(), 255)


def test_the_gradient_from_many_windows_adds_up_accurately(leaf):
    x = leaf([[[1]]], "float32")
    y = F.adaptive_avg_pool1d(x, 50_000)
    assert gs.grad(y, x, gs.full_like(y, 0.1))[0].item() == 5000


@pytest.mark.parametrize("factors", list(itertools.product([0.6, 1.7], repeat=3)))
def test_resizing_several_axes_is_resizing_each_in_turn(factors, rng):
    x = expected = gs.to_tensor(rng.normal(size=(1, 1, 4, 5, 6)))
    for axis, factor in enumerate(factors, 2):
        lines = expected.moveaxis(axis, -1)
        resized = F.interpolate(lines.flatten(1, 3), scale_factor=factor, mode="linear")
        expected = resized.reshape([*lines.shape[:-1], -1]).moveaxis(-1, axis)
    result = F.interpolate(x, scale_factor=factors, mode="trilinear")
    np.testing.assert_allclose(result.numpy(), expected.numpy(), atol=1e-14)


def test_nearest_resizes_any_number_of_axes(rng):
    x = rng.normal(size=(1, 2, 4, 2, 6, 3))
    expected = x[:, :, ::2, :, ::3].repeat(2, 3).repeat(3, 5)
    assert_array_equal(F.interpolate(gs.to_tensor(x), [2, 4, 2, 9]).numpy(), expected)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_resizing_works_where_auto_cast_lowers_every_op(mode):
    with gs.amp.auto_cast(dtype="bfloat16", level="O2", use_promote=False):
        y = F.interpolate(gs.full([1, 1, 2, 3], 3.0), [4, 5], mode=mode)
    assert_allclose(y.numpy(), np.full((1, 1, 4, 5), 3), rtol=0.03)
