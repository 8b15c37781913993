"""The distributions of dropout and multinomial. Bounds are five standard deviations."""

from math import inf, nan

import numpy as np
import pytest
from devices import default_device
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F


def test_dropout_drops_independently_and_keeps_the_mean(leaf):
    x = leaf(np.ones(40_001))
    y = F.dropout(x, 0.25)
    dropped = y.numpy() == 0
    assert set(y.tolist()) == {0, 4 / 3}
    assert dropped.mean() == pytest.approx(0.25, abs=0.011)
    for gap in (1, 2, 3, 4):
        assert (dropped[gap:] & dropped[:-gap]).mean() == pytest.approx(1 / 16, abs=0.008)
    y.backward()
    assert_array_equal(x.grad.numpy(), y.numpy())
    assert (F.dropout(x, 0.25) != y).any()


def test_one_seed_drops_the_same_values_on_any_place_and_thread_count():
    here = F.dropout(gs.ones([20_003])).numpy()
    gs.seed(0)
    gs.set_num_threads(3)
    with default_device("cpu"):
        assert_array_equal(F.dropout(gs.ones([20_003])).numpy(), here)


def test_dropout_at_its_limits():
    x = gs.to_tensor([1, inf, nan])
    assert F.dropout(x, 1).tolist() == [0, 0, 0]
    assert_array_equal(F.dropout(x, 0).numpy(), x.numpy())
    assert_array_equal(F.dropout(x, 0.5, training=False).numpy(), x.numpy())
    assert F.dropout(x, 0.25, training=False, mode="downscale_in_infer")[0].item() == 0.75
    assert set(F.dropout(gs.ones([99]), mode="downscale_in_infer").tolist()) == {0, 1}
    assert F.dropout(x, 1, inplace=True).tolist() == x.tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="p must be from 0 to 1"):
        F.dropout(x, 1.5)


@pytest.mark.parametrize(("data_format", "planes"), [("NCHW", (2, 3)), ("NHWC", (1, 2))])
def test_dropout2d_drops_whole_channels(data_format, planes):
    y = F.dropout2d(gs.ones([8, 4, 4, 4]), data_format=data_format).numpy()
    assert_array_equal(y.min(planes), y.max(planes))
    assert len({tuple(sample) for sample in y.min(planes)}) > 2


def test_alpha_dropout_keeps_mean_and_variance():
    y = F.alpha_dropout(gs.randn([50_000]), 0.3)
    assert (y.mean().item(), y.var().item()) == pytest.approx((0, 1), abs=0.035)


@pytest.mark.parametrize(("count", "replacement"), [(1, False), (3, True), (3, False)])
def test_multinomial_draws_in_proportion(count, replacement):
    weights = gs.to_tensor([0.0, 1, 0, 3, 6, 0]).expand([10_000, 6])
    drawn = gs.multinomial(weights, count, replacement).numpy()
    assert set(drawn.ravel()) == {1, 3, 4}
    assert_allclose(np.bincount(drawn[:, 0]) / 10_000, [0, 0.1, 0, 0.3, 0.6], atol=0.025)
    if count > 1:
        after_four = drawn[drawn[:, 0] == 4, 1]
        assert (after_four == 3).mean() == pytest.approx(0.3 if replacement else 0.75, abs=0.03)


@pytest.mark.parametrize(
    ("weights", "count", "text"),
    [
        ([1, -1], 1, "not negative"),
        ([1, nan], 1, "finite"),
        ([0, 0], 1, "too few"),
        ([0, 1], 2, "too few"),
    ],
)
def test_multinomial_refuses_what_is_no_distribution(weights, count, text):
    with pytest.raises(ValueError, match=f"multinomial.*{text}"):
        gs.multinomial(gs.to_tensor(weights, "float32"), count)


def test_a_hard_gumbel_softmax_is_a_draw_with_the_soft_gradient(leaf, rng):
    x = leaf(np.log(np.tile([0.2, 0.8], (10_000, 1))))
    seed = gs.to_tensor(rng.normal(size=x.shape))
    hard = F.gumbel_softmax(x, 0.5, hard=True)
    assert set(hard.flatten().tolist()) == {0, 1}
    assert_allclose(hard.mean(0).numpy(), [0.2, 0.8], atol=0.02)
    gs.seed(0)
    (expected,) = gs.grad(F.gumbel_softmax(x, 0.5), x, seed)
    assert_allclose(gs.grad(hard, x, seed)[0].numpy(), expected.numpy())
