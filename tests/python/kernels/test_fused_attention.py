"""Attention in one kernel, against NumPy and against the same attention op by op."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
import gradsmith.nn.functional as F
from codegen.reference import attention


def operands(rng, queries, keys, heads=(4, 2), depths=(20, 9), dtype="float64"):
    shapes = [
        (queries, heads[0], depths[0]),
        (keys, heads[1], depths[0]),
        (keys, heads[1], depths[1]),
    ]
    return [rng.normal(size=(2, *each)).astype(dtype) for each in shapes]


def with_gradients(arrays, seed, mask=None, **options):
    leaves = [gs.to_tensor(each, stop_gradient=False) for each in arrays]
    out = F.scaled_dot_product_attention(
        *leaves, None if mask is None else gs.to_tensor(mask), **options
    )
    return [each.numpy() for each in (out, *gs.grad(out, leaves, gs.to_tensor(seed)))]


def expected(arrays, seed, mask, causal):
    scale = arrays[0].shape[3] ** -0.5
    out, statistics = attention.with_statistics(*arrays, mask, causal, scale)
    return [out, *attention.gradients(seed, *arrays, mask, out, statistics, causal, scale)]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 3e-5)])
@pytest.mark.parametrize(("queries", "keys"), [(1, 70), (8, 1), (65, 49), (70, 200), (300, 97)])
def test_values_and_gradients_match_numpy(queries, keys, dtype, tolerance, causal, rng):
    arrays = operands(rng, queries, keys, dtype=dtype)
    seed = rng.normal(size=(2, queries, 4, 9)).astype(dtype)
    wide = [each.astype("float64") for each in arrays]
    found = with_gradients(arrays, seed, is_causal=causal)
    for actual, wanted in zip(found, expected(wide, seed, None, causal), strict=True):
        assert_allclose(actual, wanted, tolerance, tolerance)


@pytest.mark.parametrize("shape", [(2, 1, 1, 60), (2, 4, 70, 60), (70, 60), (1, 4, 70, 1), (1,)])
@pytest.mark.parametrize("kind", ["bool", "float", "huge"])
def test_masks_broadcast_and_may_hide_every_key(shape, kind, rng):
    arrays, seed = operands(rng, 70, 60), rng.normal(size=(2, 70, 4, 9))
    mask = rng.random(shape) < 0.6
    mask[0] = False
    if kind != "bool":
        mask = np.where(mask, rng.normal(size=shape), -np.inf if kind == "float" else -1e300)
    found = with_gradients(arrays, seed, mask)
    for actual, wanted in zip(found, expected(arrays, seed, mask, False), strict=True):
        assert_allclose(actual, wanted, 1e-10, 1e-10)


def test_a_depth_longer_than_a_tile_is_summed_whole(rng):
    arrays = operands(rng, 9, 5, heads=(1, 1), depths=(400, 390))
    seed = rng.normal(size=(2, 9, 1, 390))
    for actual, wanted in zip(
        with_gradients(arrays, seed), expected(arrays, seed, None, False), strict=True
    ):
        assert_allclose(actual, wanted, 1e-10, 1e-10)


def test_second_derivatives_hold_when_one_tensor_is_all_three(rng):
    x = gs.to_tensor(rng.normal(size=(1, 9, 1, 2)), stop_gradient=False)
    assert gs.autograd.gradcheck(
        lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True), [x], order=2
    )


def test_the_result_may_be_written_to_before_the_backward_pass(rng):
    arrays, seed = operands(rng, 20, 20), rng.normal(size=(2, 20, 4, 9))
    leaves = [gs.to_tensor(each, stop_gradient=False) for each in arrays]
    out = F.scaled_dot_product_attention(*leaves)
    out += 1
    assert_allclose(gs.grad(out, leaves[0], gs.to_tensor(seed))[0], with_gradients(arrays, seed)[1])


@pytest.mark.parametrize("queries", [1, 30])
@pytest.mark.cpu_only("a GPU also rounds the weights to bfloat16")
def test_a_bfloat16_cache_is_read_as_its_float32_values(queries, rng):
    q, k, v = (gs.to_tensor(each).astype("bfloat16") for each in operands(rng, queries, 90))
    narrow = F.scaled_dot_product_attention(q, k[:, :77], v[:, :77])
    wide = F.scaled_dot_product_attention(*(x.astype("float32") for x in (q, k[:, :77], v[:, :77])))
    assert narrow.dtype == "bfloat16"
    assert_allclose(narrow.astype("float32").numpy(), wide.numpy(), 2**-8, 1e-6)
