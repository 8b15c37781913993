"""What the generated tests cannot see of rotary embedding, SwiGLU and the cross-entropies."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F


def tables(length, pairs, dtype="float64"):
    angles = np.outer(np.arange(length), 100.0 ** -(np.arange(pairs) / pairs))
    return gs.to_tensor(np.cos(angles), dtype), gs.to_tensor(np.sin(angles), dtype)


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotated_scores_depend_only_on_the_distance(interleaved, leaf, rng):
    query, key = (
        F.rotary_embedding(
            leaf(rng.normal(size=38)).expand([1, 6, 38]), *tables(6, 19), interleaved=interleaved
        )[0].numpy()
        for _ in range(2)
    )
    scores = query @ key.T
    assert_allclose(scores[1:, 1:], scores[:-1, :-1])
    assert len(set(scores[0].round(6))) == 6


@pytest.mark.parametrize(
    ("interleaved", "expected"), [(False, [-3, -4, 1, 2]), (True, [-2, 1, -4, 3])]
)
def test_a_quarter_turn_shows_which_channels_pair(interleaved, expected):
    x, cos, sin = gs.to_tensor([[[1.0, 2, 3, 4]]]), gs.zeros([1, 2]), gs.ones([1, 2])
    assert F.rotary_embedding(x, cos, sin, interleaved=interleaved).tolist() == [[expected]]


def test_the_heads_may_come_before_or_after_the_length(leaf, rng):
    x, ids = leaf(rng.normal(size=(2, 3, 3, 8))), gs.to_tensor([[0, 1, 2], [6, 4, 5]])
    cos, sin = tables(7, 4)
    expected = F.rotary_embedding(x, cos[ids], sin[ids]).numpy()
    assert_array_equal(F.rotary_embedding(x, cos, sin, ids).numpy(), expected)
    heads_first = F.rotary_embedding(x.swapaxes(1, 2), cos, sin, ids, axis=2)
    assert_array_equal(heads_first.swapaxes(1, 2).numpy(), expected)


def test_half_precision_is_rotated_by_float32_tables(rng):
    x, angles = gs.to_tensor(rng.normal(size=(1, 9, 2, 8)), "bfloat16"), tables(9, 4, "float32")
    expected = F.rotary_embedding(x.astype("float32"), *angles).astype("bfloat16")
    with gs.amp.auto_cast(level="O2", dtype="bfloat16"):
        y = F.rotary_embedding(x, *angles)
    assert y.dtype == "bfloat16" and y.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("table", "options", "error", "words"),
    [
        ([3, 8], {}, ValueError, "one column for each pair"),
        ([1, 4], {}, ValueError, "one row of angles for each position"),
        ([3, 4], {"axis": 2}, ValueError, "one row of angles for each position"),
        ([3, 4], {"axis": -1}, ValueError, "last axis holds the channels"),
        ([4, 3, 4], {}, ValueError, "batch size"),
        ([2, 4], {"position_ids": [0, 1, 2]}, IndexError, "index 2"),
    ],
)
@pytest.mark.cpu_only("a GPU reports a bad index later")
def test_tables_that_do_not_fit_are_refused(table, options, error, words):
    options = {key: gs.to_tensor(v) if key == "position_ids" else v for key, v in options.items()}
    with pytest.raises(error, match=words):
        F.rotary_embedding(gs.ones([1, 3, 5, 8]), gs.ones(table), gs.ones(table), **options)


def test_swiglu_needs_halves():
    with pytest.raises(ValueError, match="even size"):
        F.swiglu(gs.ones([2, 3]))


def test_linear_cross_entropy_over_several_chunks_has_two_derivatives(leaf, rng):
    rows, classes = 260, 16384  # A chunk has 256 rows.
    inputs = [leaf(rng.normal(size=shape)) for shape in ((2, rows // 2, 3), (3, classes), classes)]
    x, matrix, bias = inputs
    label = gs.to_tensor(rng.choice([7, 0, 900, classes - 1], (2, rows // 2)))
    options = {"reduction": "none", "ignore_index": 7, "label_smoothing": 0.1}
    options["weight"] = gs.to_tensor(rng.uniform(1, 2, classes))

    def derivatives(loss):
        first = gs.grad(loss.square().sum(), inputs, retain_graph=True)
        graphs = gs.grad(loss.square().sum(), inputs, create_graph=True)
        second = gs.grad(sum(each.square().sum() for each in graphs), inputs)
        return [each.numpy() for each in (loss, *first, *second)]

    found = derivatives(F.linear_cross_entropy(x, matrix, label, bias, **options))
    expected = derivatives(F.cross_entropy(F.linear(*inputs), label, **options))
    for actual, wanted in zip(found, expected, strict=True):
        assert_allclose(actual, wanted, 1e-9, 1e-11 * np.abs(wanted).max())


def test_linear_cross_entropy_under_auto_cast_is_its_two_steps(rng):
    x, table = (gs.to_tensor(rng.normal(size=(n, 4)), "float32").requires_grad_() for n in (6, 9))
    label = gs.to_tensor(rng.integers(9, size=6))
    with gs.amp.auto_cast(dtype="bfloat16"):
        loss = F.linear_cross_entropy(x, table.T, label)
        expected = F.cross_entropy(F.linear(x, table.T), label)
    assert loss.dtype == "float32" and loss.item() == pytest.approx(expected.item(), 1e-6)
    for actual, wanted in zip(
        gs.grad(loss, [x, table]), gs.grad(expected, [x, table]), strict=True
    ):
        assert_allclose(actual.numpy(), wanted.numpy(), 1e-2, 1e-3)


@pytest.mark.parametrize("labels", [[], [-100, -100]])
def test_linear_cross_entropy_of_no_counted_label_is_zero(labels, leaf):
    x, matrix = leaf(np.ones((len(labels), 2))), leaf(np.ones((2, 3)))
    loss = F.linear_cross_entropy(x, matrix, gs.to_tensor(labels, "int64"))
    loss.backward()
    assert loss.item() == 0 and not x.grad.numpy().any() and matrix.grad.tolist() == [[0] * 3] * 2


@pytest.mark.parametrize("weight", [None, [1.0, 2, 3]])
@pytest.mark.parametrize(
    "loss",
    [F.cross_entropy, F.nll_loss, lambda x, y, **given: F.linear_cross_entropy(x, x, y, **given)],
)
def test_a_label_beyond_the_classes_is_named(loss, weight):
    with pytest.raises(IndexError, match="label 7 is out of range for 3 classes"):
        loss(gs.eye(3), gs.to_tensor([0, 7, -100]), weight=weight and gs.to_tensor(weight)).item()


def test_linear_cross_entropy_explains_a_transposed_weight():
    with pytest.raises(ValueError, match=r"\[features, classes\]"):
        F.linear_cross_entropy(gs.ones([2, 4]), gs.ones([9, 4]), gs.to_tensor([0, 1]))


@pytest.mark.parametrize(("dtype", "classes"), [("bfloat16", 2**21 + 2), ("float32", 2**24 + 2)])
def test_a_label_that_the_logits_dtype_cannot_hold_names_one_class(dtype, classes):
    x = gs.zeros([classes], dtype).requires_grad_()
    loss = F.cross_entropy(x, gs.to_tensor(classes - 1))
    loss.backward()
    assert loss.dtype == dtype and loss.item() == pytest.approx(math.log(classes), 1e-2)
    assert (x.grad[-4:] < 0).tolist() == [False, False, False, True]


@pytest.mark.parametrize(("axis", "weighted"), [(1, False), (0, True)])
def test_many_logits_give_what_log_softmax_and_nll_loss_give(axis, weighted, leaf, rng):
    logits, label = 30 * rng.normal(size=(128, 16384)), rng.integers(1, 16384, 128)
    logits[0, 0] = logits[1] = logits[2] = -math.inf  # A masked class, and two masked rows.
    label[1], logits[3] = -100, logits[3] + 1e12
    weight = gs.to_tensor(rng.uniform(1, 2, 16384)) if weighted else None
    x, label, kept = leaf(logits), gs.to_tensor(label), gs.arange(128) != 2
    found = F.cross_entropy(x if axis else x.T, label, weight, reduction="none", axis=axis)
    expected = F.nll_loss(F.log_softmax(x), label, weight, reduction="none")
    assert_allclose(found.numpy(), expected.numpy(), 1e-12, 1e-12)
    actual, wanted = (gs.grad(each[kept].sum(), x)[0].numpy() for each in (found, expected))
    assert np.abs(actual - wanted).max() < 1e-12 and not actual[1:3].any()


def test_a_label_beyond_many_classes_is_named():
    with pytest.raises(IndexError, match="label -1 is out of range for 2097152 classes"):
        F.cross_entropy(gs.zeros([2**21]), gs.to_tensor(-1)).item()
