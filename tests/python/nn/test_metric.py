"""Accuracy, against NumPy's ranks."""

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.metric import Accuracy, Metric, accuracy

FORMS = {
    "flat": lambda labels: labels,
    "column": lambda labels: labels[..., None].astype("int32"),
    "one-hot": lambda labels: np.eye(6, dtype="float32")[labels],
}


def share(scores, labels, k):
    return ((scores > np.take_along_axis(scores, labels[..., None], -1)).sum(-1) < k).mean()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(40,), (10, 4)])
def test_accuracy_adds_up_over_uneven_batches(form, shape, rng):
    scores, labels = rng.normal(size=(*shape, 6)), rng.integers(6, size=shape)
    metric = Accuracy((1, 3))
    for part in (slice(3), slice(3, None)):
        x, y = (
            gs.to_tensor(scores[part], stop_gradient=False),
            gs.to_tensor(FORMS[form](labels[part])),
        )
        expected = [share(scores[part], labels[part], k) for k in (1, 3)]
        assert metric.update(metric.compute(x, y)) == pytest.approx(expected)
        assert accuracy(x, y, 3).item() == pytest.approx(expected[1])
    assert metric.accumulate() == pytest.approx([share(scores, labels, k) for k in (1, 3)])
    metric.reset()
    assert metric.accumulate() == [0, 0] and metric.name() == ["acc_top1", "acc_top3"]


def test_one_k_gives_plain_numbers():
    scores, labels = gs.to_tensor([[1.0, 2], [4, 3], [5, 6]]), gs.to_tensor([1, 0, 0])
    metric, counts = Accuracy(), [gs.zeros([1], "int32"), gs.zeros([], "int64")]
    metric.update(metric.compute(scores, labels).numpy())
    assert metric.accumulate() == 2 / 3 and metric.name() == ["acc"]
    result = accuracy(scores, labels, 1, *counts)
    assert (result.shape, result.dtype) == ([], "float32")
    assert [each.item() for each in counts] == [2, 3]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: accuracy(gs.ones([3, 2]), gs.ones([1], "int64")), ValueError, r"got \[1\]"),
        (lambda: accuracy(gs.ones([3, 2]), gs.ones([3], "int64"), 3), ValueError, "2 classes"),
        (lambda: accuracy([[1.0]], [0]), TypeError, "tensors"),
        (lambda: Accuracy(5), TypeError, "topk"),
        (lambda: Accuracy().update(np.array([[0.3, 0.7]])), ValueError, "compute"),
        (Metric, TypeError, "abstract"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
