"""What the generated tests cannot see of the norms, embeddings, losses and rearrangements."""

import math
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F


@pytest.mark.parametrize(("data_format", "axes"), [("NCHW", (0, 2, 3)), ("NHWC", (0, 1, 2))])
def test_batch_norm_updates_its_running_statistics(data_format, axes, leaf, rng):
    a = 3 + 2 * rng.normal(size=(9, 5, 70, 5))
    mean, variance = gs.ones([5], "float64"), gs.full([5], 2, "float64")
    y = F.batch_norm(leaf(a), mean, variance, training=True, momentum=0.75, data_format=data_format)
    assert_allclose(mean.numpy(), 0.75 + 0.25 * a.mean(axes))
    assert_allclose(variance.numpy(), 1.5 + 0.25 * a.var(axes))
    assert mean.stop_gradient and variance.stop_gradient
    assert_allclose(y.numpy().var(axes), 1, 1e-5)


def test_batch_norm_leaves_them_when_it_does_not_learn():
    mean, variance, x = gs.zeros([2]), gs.ones([2]), gs.randn([4, 2])
    F.batch_norm(x, mean, variance)
    F.batch_norm(x, mean, variance, training=True, use_global_stats=True)
    F.batch_norm(x[:0], mean, variance, training=True)
    with pytest.raises(ValueError, match="one value for each channel"):
        F.batch_norm(x, mean, variance, gs.ones([3]), training=True)
    assert (mean.inplace_version, variance.inplace_version) == (0, 0)


def test_batch_norm_under_auto_cast_updates_the_statistics_themselves():
    mean, variance = gs.zeros([1]), gs.ones([1])
    with gs.amp.auto_cast(level="O2", dtype="bfloat16"):
        y = F.batch_norm(gs.to_tensor([[1.0], [4]], "bfloat16"), mean, variance, training=True)
    assert y.dtype == "bfloat16" and mean.item() == pytest.approx(0.25)


def test_batch_norm_may_learn_between_an_evaluation_and_its_backward(leaf):
    x, weight, statistics = leaf([[1], [3]]), leaf([1]), (gs.ones([1]), gs.ones([1]))
    y = F.batch_norm(x, *statistics, weight, epsilon=0)
    F.batch_norm(x * 10, *statistics, training=True)
    assert gs.grad(y, weight)[0].tolist() == [2]


@pytest.mark.parametrize("soft_label", [False, True])
@pytest.mark.parametrize("label", [[0, 1], [[1.0, 0], [0, 1]]])
def test_smoothed_labels_may_be_indices_or_distributions(label, soft_label):
    x, label = gs.to_tensor([[1.0, 2], [0, 3]]), gs.to_tensor(label)
    loss = F.cross_entropy(x, label, soft_label=soft_label, label_smoothing=0.1)
    expected = -(F.log_softmax(x).numpy() * [[0.95, 0.05], [0.05, 0.95]]).sum() / 2
    assert_allclose(loss.item(), expected, 1e-6)


def test_a_large_mean_does_not_cancel_the_variance():
    x = gs.to_tensor([10_000.0, 10_002]).tile([1, 1, 500])
    assert_allclose(F.instance_norm(x).numpy()[0, 0, :2], [-1, 1], 1e-4)


@pytest.mark.parametrize("bad", [3, -1])
def test_an_id_outside_the_table_is_an_error(bad):
    for call in (lambda ids: F.embedding(ids, gs.ones([3, 2])), lambda ids: F.one_hot(ids, 3)):
        with pytest.raises(IndexError, match=f"index {bad} is out of range"):
            call(gs.to_tensor([0, bad])).numpy()


def test_the_padding_row_of_an_embedding_learns_nothing(leaf):
    weight = leaf(np.ones((3, 1)))
    F.embedding(gs.to_tensor([[2, 0], [2, 1]]), weight, padding_idx=0).backward()
    assert weight.grad.tolist() == [[0], [1], [2]]


def test_binary_losses_are_finite_at_certainty(leaf):
    p, labels = leaf([0, 1, 0, 1]), gs.to_tensor([0, 1, 1, 0])
    loss = F.binary_cross_entropy(p, labels, reduction="none")
    assert loss.tolist() == [0, 0, 100, 100]
    assert gs.grad(loss, p)[0].tolist() == [1, -1, -1e12, 1e12]
    logits = leaf([-inf, inf, -800, 800])
    loss = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    assert loss.tolist() == [0, 0, 800, 800]
    assert gs.grad(loss, logits)[0].tolist() == [0, 0, -1, 1]


def test_kl_div_ignores_what_has_no_probability(leaf):
    log_q = leaf([-inf, 0])
    loss = F.kl_div(log_q, gs.to_tensor([0, 1], "float64"), "sum")
    assert loss.item() == 0 and gs.grad(loss, log_q)[0].tolist() == [0, -1]


@pytest.mark.parametrize("loss", [F.binary_cross_entropy_with_logits, F.smooth_l1_loss, F.kl_div])
def test_a_column_of_outputs_does_not_broadcast_against_a_row_of_labels(loss):
    with pytest.raises(ValueError, match="shape of the input"):
        loss(gs.ones([3, 1]), gs.ones([3]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erfinv_inverts_erf_from_tiny_values_to_the_ends(dtype):
    eps = np.finfo(dtype).eps
    small = np.array([1e-30, 1e-8, 1e-3, 0.3, 0.5], dtype)
    assert_allclose([math.erf(y) for y in gs.erfinv(small).tolist()], small, 8 * eps)
    near = 1 - np.array([0.3, 1e-3, 1e-6, eps], dtype)
    assert_allclose([math.erfc(y) for y in gs.erfinv(near).tolist()], 1 - near, 200 * eps)
    ends = gs.erfinv(np.array([-1, 0, 1, 1.5, nan], dtype))
    assert_array_equal(ends.numpy(), [-inf, 0, inf, nan, nan])


@pytest.mark.parametrize(
    "dtype", ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"]
)
def test_nan_to_num_gives_the_dtypes_extremes(dtype):
    import ml_dtypes

    top = float(ml_dtypes.finfo(np.dtype(dtype)).max)
    values = [nan, top] if dtype == "float8_e4m3fn" else [nan, inf]
    assert gs.to_tensor(values, dtype).nan_to_num().tolist() == [0, top]


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda x: x.tile([1]),
        lambda x: x.roll(0, 0),
        lambda x: F.pad(x, [0, 0]),
        lambda x: F.pixel_shuffle(x, 1),
        lambda x: F.channel_shuffle(x, 1),
        lambda x: F.interpolate(x, [2, 2]),
        lambda x: x.repeat_interleave(1, 0),
        lambda x: gs.meshgrid(x.flatten())[0],
    ],
)
def test_a_rearrangement_that_moves_nothing_is_still_a_copy(rearrange):
    x = gs.ones([1, 1, 2, 2])
    rearrange(x).zero_()
    assert x.all()


@pytest.mark.parametrize(
    ("mode", "numpy_mode"), [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")]
)
def test_every_mode_pads_any_number_of_axes(mode, numpy_mode, rng):
    x = rng.normal(size=(2, 3, 2, 3, 2))
    sides = [(1, 0), (0, 2), (1, 1), (2, 1), (0, 1)]
    padded = F.pad(gs.to_tensor(x), [n for pair in reversed(sides) for n in pair], mode)
    assert_array_equal(padded.numpy(), np.pad(x, sides, numpy_mode))


def test_an_infinite_input_that_prelu_passes_through_leaves_its_slope_a_gradient():
    x, weight = gs.to_tensor([inf, 1.0, -3.0]), gs.to_tensor([0.5], stop_gradient=False)
    assert gs.grad(F.prelu(x, weight).sum(), weight)[0].tolist() == [-3]


def test_negative_padding_cuts():
    x = gs.arange(1, 5)
    assert F.pad(x, [-1, 2]).tolist() == [2, 3, 4, 0, 0]
    assert F.pad(x, [-5, 3], value=7).tolist() == [7, 7]
    assert F.pad(x, [3, -6], value=7).tolist() == [7]
    assert F.pad(x, [-1, 2], "reflect").tolist() == [2, 3, 4, 3, 2]
    with pytest.raises(ValueError, match="pad"):
        F.pad(x, [-3, -3])
    with pytest.raises(ValueError, match="shorter than its axis"):
        F.pad(x, [4, 0], "reflect")


def test_a_write_through_a_diagonal_has_a_gradient(leaf):
    x, v = leaf(np.ones((2, 3))), leaf([5, 6])
    h = x * 2
    h.diagonal(1).copy_(v)
    (h * gs.arange(6).reshape([2, 3])).backward()
    assert (x.grad.tolist(), v.grad.tolist()) == ([[0, 0, 4], [6, 8, 0]], [1, 5])
