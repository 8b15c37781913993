"""Attention against the CPU's, its launches, and what reaches the tensor cores."""

from functools import partial

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.nn.functional import scaled_dot_product_attention as attend


def tensors(rng, batch, queries, keys, heads, key_heads, depth=4, value_depth=3):
    sizes = [(queries, heads, depth), (keys, key_heads, depth), (keys, key_heads, value_depth)]
    return [rng.normal(size=(batch, *each)) for each in sizes]


def masked(mask, query, key, value, **options):
    mask = gs.to_tensor(mask, place=query.place)
    return attend(query, key, value, mask, **options)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("sizes", [(2, 9, 13, 4, 2), (1, 13, 6, 3, 3), (2, 1, 37, 2, 1)], ids=str)
def test_it_gives_the_cpus_results(matches_float64, rng, sizes, causal, dtype):
    matches_float64(partial(attend, is_causal=causal), tensors(rng, *sizes), dtype)


# Several blocks of queries, which see some of the keys or all, and rows for more than a warp.
@pytest.mark.parametrize(
    ("sizes", "causal", "dtype"),
    [
        ((1, 520, 530, 1, 1), True, "bfloat16"),
        ((2, 515, 5, 2, 1), False, "float32"),
        ((1, 2, 2100, 1, 1), False, "float32"),
    ],
    ids=str,
)
def test_long_sequences_give_the_cpus_results(matches_float64, rng, sizes, causal, dtype):
    matches_float64(partial(attend, is_causal=causal), tensors(rng, *sizes), dtype)


@pytest.mark.parametrize("kind", ["bool", "float32", "bfloat16", "float64"])
@pytest.mark.parametrize("shape", [(2, 4, 6, 7), (2, 1, 1, 7), (4, 6, 1), (7,)], ids=str)
def test_masks_of_any_dtype_broadcast(matches_float64, rng, shape, kind):
    hidden = rng.random(shape) < 0.4
    mask = ~hidden if kind == "bool" else np.where(hidden, -np.inf, rng.integers(-2, 3, shape))
    function = partial(masked, mask.astype(kind), is_causal=True, scale=0.7)
    matches_float64(function, tensors(rng, 2, 6, 7, 4, 2), "float32")


def test_a_masked_key_may_hold_anything_and_a_query_without_keys_gives_zeros(gpu, rng):
    query, key, value = (gs.to_tensor(each, place=gpu) for each in tensors(rng, 1, 2, 3, 1, 1))
    key[:, 2] = np.nan
    result = masked(np.array([[1, 0, 0], [0, 0, 0]], bool), query, key, value)
    assert result[0, :, 0].tolist() == [value[0, 0, 0].tolist(), [0, 0, 0]]


@pytest.mark.parametrize("rate", [0.3, 1.0])
@pytest.mark.parametrize(
    ("sizes", "causal"),
    [((2, 7, 9, 4, 2), False), ((1, 650, 7, 2, 1), False), ((1, 259, 259, 1, 1), True)],
    ids=str,
)
def test_dropout_draws_the_cpus_masks_in_both_passes(matches_float64, rng, sizes, causal, rate):
    def function(*inputs):
        result = attend(*inputs, dropout_p=rate, is_causal=causal)
        return result + gs.rand([1], "float32").to(result.place)  # The stream has moved as far.

    matches_float64(function, tensors(rng, *sizes), "float32")


@pytest.mark.parametrize("dtype", ["bfloat16", "float64"])
@pytest.mark.parametrize("rate", [0.0, 0.3])
def test_second_derivatives_and_a_masks_gradient(matches_float64, rng, rate, dtype):
    def slope(query, key, value):
        result = attend(query, key, value, dropout_p=rate, is_causal=True)
        return gs.grad(result.square().sum(), key, create_graph=True)[0]

    arrays = tensors(rng, 2, 5, 6, 2, 1)
    matches_float64(slope, arrays, dtype)
    matches_float64(partial(attend, dropout_p=rate), [*arrays, rng.normal(size=(2, 5, 6))], dtype)


def test_dropout_is_repeated_under_gradient_checkpointing(matches_float64, rng):
    function = partial(gs.autograd.recompute, partial(attend, dropout_p=0.5))
    matches_float64(function, tensors(rng, 1, 5, 6, 2, 2), "float64")


def test_strided_inputs_and_an_older_gpu(matches_float64, rng):
    def function(packed):
        query, key, value = packed.unbind(2)
        return attend(query[:, ::-1], key[..., ::-1], value[:, :, :1].expand(key.shape))

    last = f"gpu:{gs.device.cuda.device_count() - 1}"
    for batch in (1, 2):
        matches_float64(function, [rng.normal(size=(batch, 5, 3, 2, 8))], "bfloat16", last)


def test_float16_scores_do_not_overflow(gpu):
    big = gs.full([1, 2, 1, 64], 200, "float16").to(gpu)
    assert attend(big, big, gs.ones_like(big)).min().item() == 1


def test_the_scale_does_not_push_float16_gradients_out_of_range(matches_float64, rng):
    query, key, value = tensors(rng, 1, 4, 64, 1, 1)
    matches_float64(partial(attend, scale=2**-14), [query * 128, key * 128, value / 8], "float16")


def train(shape, dtype, trains_mask=False, **options):
    inputs = [gs.ones(shape).cuda() for _ in range(3)]
    inputs += [gs.zeros([shape[1], shape[1]]).cuda()] * trains_mask
    for each in inputs:
        each.stop_gradient = False

    def step():
        with gs.amp.auto_cast(dtype=dtype):
            result = attend(*inputs, is_causal=True, **options)
        assert result.dtype == dtype
        result.sum().backward()

    return step


def test_causal_attention_on_1024_tokens_takes_at_most_40_launches(emulation, run_python):
    """It counts GPT-2's layer, and ends the process before the emulation runs any of it."""
    code = """
        import ctypes, os
        launches = ctypes.CDLL(os.environ["GRADSMITH_CUDA_LIBRARY"]).emulation_launches
        gs.set_device("gpu")
        for batch, rate in [(1, 0.0), (8, 0.0), (8, 0.1)]:
            inputs = [gs.empty([batch, 1024, 12, 64], requires_grad=True) for _ in range(3)]
            seed = gs.empty([batch, 1024, 12, 64], "bfloat16")
            before = launches()
            with gs.amp.auto_cast(dtype="bfloat16"):
                y = gs.nn.functional.scaled_dot_product_attention(*inputs, None, rate, True)
            y.backward(seed)
            print(launches() - before, flush=True)
        os._exit(0)
    """
    counts = list(map(int, run_python(code).stdout.split()))
    assert len(counts) == 3 and max(counts) <= 40, counts


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("options", [{}, {"dropout_p": 0.1}, {"trains_mask": True}], ids=str)
def test_under_amp_no_input_is_widened(count_library_calls, options, dtype):
    assert set(count_library_calls(train([2, 9, 2, 8], dtype, **options))) == {f"gemm {dtype}"}
