"""Attention over more queries than one block holds, against the formula written out."""

from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F

attention = F.scaled_dot_product_attention


def written_out(query, key, value, mask=None, is_causal=False):
    scores = gs.einsum("bqhd,bkhd->bhqk", query, key) / query.shape[3] ** 0.5
    terms = scores.exp()
    if mask is not None:
        terms = terms * (mask if mask.dtype == "bool" else mask.exp())
    if is_causal:
        terms = terms.tril()
    weights = terms / terms.sum(-1, keepdim=True).clip(1e-100)
    return gs.einsum("bhqk,bkhd->bqhd", weights, value)


@pytest.mark.parametrize(
    ("keys", "mask", "is_causal"),
    [(270, None, True), (280, "float", True), (100, "bool", True), (7, "row", False)],
)
def test_blocks_give_the_formulas_values_and_two_orders_of_gradients(
    keys, mask, is_causal, leaf, rng
):
    inputs = [leaf(rng.normal(size=(1, length, 2, 3))) for length in (270, keys, keys)]
    masks = {
        None: None,
        "bool": gs.to_tensor(rng.random((270, keys)) < 0.7),
        "float": leaf(rng.normal(size=(270, keys))),
        "row": leaf(rng.normal(size=(1, 2, 1, keys))),
    }
    varied = [*inputs, masks[mask]] if mask in ("float", "row") else inputs

    def derivatives(y):
        first = gs.grad(y.sin().sum(), varied, create_graph=True)
        return [y, *first, *gs.grad(sum(each.square().sum() for each in first), varied)]

    actual = derivatives(attention(*inputs, masks[mask], is_causal=is_causal))
    expected = derivatives(written_out(*inputs, masks[mask], is_causal))
    for a, b in zip(actual, expected, strict=True):
        assert_allclose(a.numpy(), b.numpy(), 1e-9, 1e-9)


def test_backward_drops_the_weights_that_forward_dropped(leaf, rng):
    """With the identity for values, the result is the weights themselves."""
    query, key = leaf(rng.normal(size=(1, 300, 1, 2))), leaf(rng.normal(size=(1, 5, 1, 2)))
    value = leaf(np.eye(5).reshape(1, 5, 1, 5))
    weights = attention(query, key, value, dropout_p=0.25)
    assert 0.2 < (weights == 0).mean().item() < 0.3
    gs.rand([9])
    seed = rng.normal(size=weights.shape)
    (found,) = gs.grad(weights, value, gs.to_tensor(seed))
    assert_allclose(found.numpy()[0, :, 0], weights.numpy()[0, :, 0].T @ seed[0, :, 0], 1e-12)
    assert (attention(query, key, value, dropout_p=0.25, training=False) > 0).all()


@pytest.mark.parametrize("hidden", [False, -inf])
def test_a_query_that_sees_nothing_gives_zeros_and_no_gradient(hidden, leaf):
    query, key, value = (leaf(np.ones((1, 2, 1, 2))) for _ in range(3))
    shown = True if hidden is False else 0.0
    y = attention(query, key, value, gs.to_tensor([[hidden, hidden], [shown, hidden]]))
    assert y[0, :, 0].tolist() == [[0, 0], [1, 1]]
    y.backward()
    assert not query.grad.any() and not key.grad.any()
    assert value.grad[0, :, 0].tolist() == [[1, 1], [0, 0]]


def test_a_masked_key_may_hold_anything():
    key = gs.to_tensor([1.0, nan]).reshape([1, 2, 1, 1])
    y = attention(gs.ones([1, 2, 1, 1]), key, gs.ones_like(key), is_causal=True)
    assert_array_equal(y.numpy().ravel(), [1, nan])


def test_a_cache_of_keys_continues_a_causal_sequence_through_a_mask(rng):
    query, key, value = (gs.to_tensor(rng.normal(size=(2, 6, 2, 3))) for _ in range(3))
    whole = attention(query, key, value, is_causal=True)
    rest = attention(query[:, 4:], key, value, gs.ones([2, 6], "bool").tril(4))
    assert_allclose(rest.numpy(), whole[:, 4:].numpy(), 1e-13)


def test_a_mask_that_changes_before_backward_is_an_error(leaf):
    x, mask = leaf(np.ones((1, 300, 1, 1))), gs.zeros([300], "float64")
    y = attention(x, x, x, mask)
    mask[0] = -1
    with pytest.raises(RuntimeError, match=r"test_attention\.py"):
        y.backward()


def test_it_can_itself_be_recomputed(leaf, rng):
    x = leaf(rng.normal(size=(1, 260, 1, 2)))

    def block(x):
        return attention(x.sin(), x, x, is_causal=True).tanh()

    (expected,) = gs.grad(block(x), x)
    assert_allclose(gs.grad(gs.autograd.recompute(block, x), x)[0].numpy(), expected.numpy())


@pytest.mark.cpu_only("it measures the host's memory")
@pytest.mark.unsanitized("it measures resident memory")
def test_memory_is_linear_in_the_length(run_python):
    """The weights of 8,192 queries and keys would take 268 MB, and so would their gradient."""
    run_python("""
        def peak():
            (line,) = [each for each in open("/proc/self/status") if each.startswith("VmHWM")]
            return int(line.split()[1]) / 1024

        def step(length):
            x = gs.randn([1, length, 1, 4])
            x.stop_gradient = False
            gs.nn.functional.scaled_dot_product_attention(x, x, x).sum().backward()

        step(300)
        before = peak()
        step(8192)
        assert peak() - before < 60, peak() - before
    """)


@pytest.mark.parametrize(
    ("shapes", "text"),
    [
        ([[2, 1, 3]] * 3, "batch, length, heads, depth"),
        ([[1, 2, 1, 3], [1, 2, 1, 4], [1, 2, 1, 4]], "must agree"),
        ([[1, 2, 3, 3], [1, 2, 2, 3], [1, 2, 2, 3]], "must divide"),
        ([[1, 2, 1, 3]] * 3 + [[2, 1, 2, 2]], r"\[2, 1, 2, 2\]"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(shapes, text):
    with pytest.raises(ValueError, match=text):
        attention(*map(gs.ones, shapes))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_left_padding_and_causality_together_may_mask_every_key(dtype, leaf, rng):
    inputs = [leaf(each, dtype) for each in rng.normal(size=(3, 1, 300, 1, 2))]
    y = attention(*inputs, gs.arange(300) >= 140, is_causal=True)
    assert not y[:, :140].any() and y[:, 140].any()
    for gradient in gs.grad(y, inputs):
        assert gradient.isfinite().all() and not gradient[:, :140].any()


@pytest.mark.cpu_only("the CPU's kernel keeps a float copy of a bool mask")
def test_a_bool_mask_that_changes_before_backward_leaves_the_gradient_as_it_was(leaf, rng):
    x, mask = leaf(rng.normal(size=(1, 300, 1, 2))), gs.ones([300], "bool")
    (expected,) = gs.grad(attention(x, x, x, mask).sum(), [x])
    y = attention(x, x, x, mask)
    mask[:150] = False
    (found,) = gs.grad(y.sum(), [x])
    assert_allclose(found.numpy(), expected.numpy(), 1e-13)
