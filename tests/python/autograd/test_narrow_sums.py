"""The terms of a narrow float's gradient are summed in float32."""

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
