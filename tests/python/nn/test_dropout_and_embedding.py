"""The dropouts, and `Embedding`."""

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith import to_tensor as T


@pytest.mark.parametrize(
    ("layer", "shape", "together", "kept", "in_eval"),
    [
        (nn.Dropout(0.75), [4000], (), 4, 1),
        (nn.Dropout(0.75, mode="downscale_in_infer"), [4000], (), 1, 0.25),
        (nn.Dropout(0.75, axis=1), [3, 4000], 0, 4, 1),
        (nn.Dropout2D(0.75), [40, 100, 2, 2], (2, 3), 4, 1),
        (nn.Dropout2D(0.75, "NHWC"), [40, 2, 2, 100], (1, 2), 4, 1),
        (nn.Dropout3D(0.75), [40, 100, 2, 1, 2], (2, 3, 4), 4, 1),
    ],
)
def test_values_are_dropped_only_in_training(layer, shape, together, kept, in_eval):
    y = layer.train()(gs.ones(shape)).numpy()
    assert set(y.ravel()) == {0, kept} and (y == 0).mean() == pytest.approx(0.75, abs=0.03)
    assert (y.min(together) == y.max(together)).all()
    assert (layer.eval()(gs.ones(shape)) == in_eval).all()


def test_alpha_dropout_keeps_mean_and_variance():
    layer, x = nn.AlphaDropout(0.3), gs.randn([20_000])
    y = layer(x).numpy()
    assert [y.mean(), y.std()] == pytest.approx([0, 1], abs=0.03)
    assert np.unique(y, return_counts=True)[1].max() / y.size == pytest.approx(0.3, abs=0.02)
    assert layer.eval()(x).tolist() == x.tolist()


def test_the_probability_can_be_changed():
    layer = nn.Dropout(0)
    layer.p = 1
    assert layer(gs.ones([3])).tolist() == [0, 0, 0]


def test_dropout_can_overwrite_its_input():
    x = gs.ones([2])
    assert nn.Dropout(1, inplace=True)(x).tolist() == x.tolist() == [0, 0]


def test_an_embedding_looks_up_rows_and_its_padding_row_never_learns():
    layer = nn.Embedding(3, 2, -1, weight_attr=nn.initializer.Assign([[1, 2], [3, 4], [5, 6]]))
    y = layer(T([[1, 2], [1, 0]]))
    y.backward()
    assert y.tolist() == [[[3, 4], [0, 0]], [[3, 4], [1, 2]]]
    assert layer.weight[2].tolist() == [0, 0]
    assert layer.weight.grad.tolist() == [[1, 1], [2, 2], [0, 0]]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: nn.Dropout(1.5), ValueError, "Dropout: 'p'"),
        (lambda: nn.Dropout2D("0.5"), TypeError, "Dropout2D: 'p'"),
        (lambda: nn.Dropout(0.5, 0), TypeError, "Dropout: 'inplace'"),
        (lambda: nn.Dropout(mode="up"), ValueError, "Dropout: 'mode'"),
        (lambda: nn.Embedding(3, 2, 3), ValueError, "Embedding: 'padding_idx'"),
        (lambda: nn.Embedding(3, 2, max_norm=1), ValueError, "Embedding: 'max_norm'"),
    ],
)
def test_bad_settings_are_refused_at_once(make, error, message):
    with pytest.raises(error, match=f"^{message}"):
        make()
