"""The terms of a narrow float's gradient are summed in float32."""

import contextlib
import math

import numpy as np
import pytest

import gradsmith as gs


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    ("dtype", "values", "seed"), [("float16", [400, -399], 256), ("bfloat16", [255, -254], 129)]
)
def test_the_gradient_of_a_broadcast_input_is_rounded_once(leaf, dtype, values, seed, create_graph):
    x, w = leaf([[value] * 40 for value in values], dtype), leaf([1] * 40, dtype)
    seeds = gs.full([2, 40], seed, dtype)
    for y, expected in ((x * w, seed), (x / w, -seed), (gs.lerp(0, x, w), seed)):
        of_x, of_w = gs.grad(y, [x, w], seeds, create_graph=create_graph)
        assert (of_x.tolist(), of_w.tolist()) == (seeds.tolist(), [expected] * 40)


def uses(x, factors):
    return sum((x * factor).astype("float32").sum() for factor in factors)


@pytest.mark.parametrize("watch", ["nothing", "hook", "retain_grads", "detect_nan", "target"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("terms", [2, 3, 4])
def test_a_few_terms_are_rounded_once_whatever_reads_their_sum(leaf, terms, dtype, watch):
    factors = gs.to_tensor(np.random.default_rng(0).normal(size=(terms, 200)), dtype)
    expected = sum(factors.astype("float32").flip(0).unbind()).astype(dtype).tolist()
    x = leaf([1] * 200, dtype)
    h, seen = x.clone(), []
    if watch == "hook":
        h.register_hook(lambda gradient: seen.append(gradient.clone()))
    if watch == "retain_grads":
        h.retain_grads()
    with gs.autograd.detect_nan() if watch == "detect_nan" else contextlib.nullcontext():
        loss = uses(h, factors)
        if watch == "target":
            seen += gs.grad(loss, [h, x], retain_graph=True)
        loss.backward()
    seen += [x.grad, h.grad] if watch == "retain_grads" else [x.grad]
    assert [each.tolist() for each in seen] == [expected] * len(seen)


def test_two_terms_keep_their_sum_in_float32_through_a_write(leaf):
    # Each step adds a one to what the next step's write passes back.
    x = leaf([1, 1], "bfloat16")
    h, reads = x.clone(), []
    for _ in range(320):
        reads.append(h * 1)
        h[1] = 0
    gs.stack(reads).sum().backward()
    assert x.grad.tolist() == [320, 1]


def test_a_seed_that_is_a_second_term_is_read_before_the_pass_changes_it(leaf):
    x, w = leaf([1, 1], "bfloat16"), leaf([1, 1], "bfloat16")
    w.grad = gs.ones_like(w)
    h = x.clone()
    h.register_hook(lambda gradient: None)
    ((h + w) + h).backward(w.grad)
    assert (x.grad.tolist(), w.grad.tolist()) == ([2, 2], [2, 2])
    h = x.clone()
    (h + h).backward(x.grad)
    assert x.grad.tolist() == [6, 6]


def test_detect_nan_names_the_op_whose_term_made_the_sum_a_nan(leaf):
    x = leaf([1], "bfloat16")
    with gs.autograd.detect_nan():
        h = x.clone()
        first, second = gs.scale(h, -1.0), h * 1
        with pytest.raises(RuntimeError, match="NaN in the gradient of scale"):
            gs.autograd.backward([first, second], [gs.full([1], math.inf, "bfloat16")] * 2)
