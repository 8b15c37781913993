"""Matrix products. Small whole numbers make every order of summation exact."""

import itertools
import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F


@pytest.fixture
def whole(rng):
    return lambda *shape, dtype="float32": rng.integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize(("m", "k", "n"), list(itertools.product([1, 19], [1, 7], [1, 33])))
def test_every_layout_and_transpose_matches_numpy(m, k, n, dtype, whole, layouts):
    a, b = whole(m, k, dtype=dtype), whole(k, n, dtype=dtype)
    for flip_a, flip_b in itertools.product([False, True], repeat=2):
        lefts, rights = layouts(a.T if flip_a else a), layouts(b.T if flip_b else b)
        for x, y in itertools.product(lefts, rights):
            assert np.array_equal(gs.matmul(x, y, flip_a, flip_b).numpy(), a @ b)


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(257, 129, 131), (131, 129, 257), (33, 4001, 17), (1, 1031, 2051), (2051, 1031, 1)],
)
def test_tiles_cover_the_result_at_any_thread_count(m, k, n, whole):
    a, b, bias = whole(m, k), whole(k, n), whole(n)
    expected = a @ b
    x, y, x_by_columns, y_by_columns = (gs.to_tensor(each) for each in (a, b, a.T, b.T))
    for threads in (1, 2, 5):
        gs.set_num_threads(threads)
        assert np.array_equal(F.linear(x, y, gs.to_tensor(bias)).numpy(), expected + bias)
        assert np.array_equal((x_by_columns.T @ y_by_columns.T).numpy(), expected)


@pytest.mark.cpu_only("these sizes are where the CPU's kernels change")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_at_the_edges_of_tiles_and_blocks_are_exact(dtype, whole, rng):
    gs.set_num_threads(1)
    sides = [2, 5, 6, 7, 8, 15, 16, 17, 32, 48, 49, 63, 64, 65, 96, 128, 129, 384, 385, 800]
    for m, k, n in rng.choice(sides, (100, 3)):
        a, b = whole(m, k, dtype=dtype), whole(k, n, dtype=dtype)
        x, y = (
            gs.to_tensor(each) if rng.integers(2) else gs.to_tensor(each.T).T for each in (a, b)
        )
        bias, start, expected = whole(n, dtype=dtype), whole(m, n, dtype=dtype), a @ b
        assert np.array_equal((x @ y).numpy(), expected), (m, k, n)
        assert np.array_equal(F.linear(x, y, gs.to_tensor(bias)).numpy(), expected + bias)
        assert np.array_equal(gs.addmm(gs.to_tensor(start), x, y).numpy(), expected + start)


BATCHES = [
    ((7,), (7,)),
    ((7,), (3, 7, 5)),
    ((3, 5, 7), (7,)),
    ((3, 5, 7), (7, 2)),
    ((5, 7), (2, 3, 7, 2)),
    ((2, 1, 5, 7), (3, 7, 4)),
    ((1, 3, 1, 7), (2, 1, 7, 1)),
    ((701, 9, 17), (701, 17, 11)),
    ((2, 131, 129), (2, 129, 133)),
]


@pytest.mark.parametrize(("left", "right"), BATCHES)
def test_batches_broadcast_in_every_layout(left, right, whole, layouts):
    a, b = whole(*left), whole(*right)
    expected = a @ b
    for x, y in zip(layouts(a), layouts(b)[::-1], strict=True):
        assert np.array_equal((x @ y).numpy(), expected)


@pytest.mark.parametrize(("left", "right"), BATCHES[:-2])
def test_gradients_sum_over_broadcast_batches(left, right, whole, leaf, finite_differences):
    a, b = whole(*left, dtype="float64"), whole(*right, dtype="float64")
    seed = whole(*np.shape(a @ b), dtype="float64")
    x, y = leaf(a), leaf(b)
    (x @ y).backward(gs.to_tensor(seed))
    assert_array_equal(x.grad.numpy(), finite_differences(lambda a: (a @ b * seed).sum(), a, 1))
    assert_array_equal(y.grad.numpy(), finite_differences(lambda b: (a @ b * seed).sum(), b, 1))


@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 5), (5, 1), (4, 5)])
def test_expanded_operands_repeat(m, n):
    x, y = gs.full([1, 1], 2).expand([m, 6]), gs.arange(n * 1.0).expand([6, n])
    assert_array_equal((x @ y).numpy(), np.broadcast_to(12 * np.arange(n), (m, n)))


@pytest.mark.parametrize(
    ("left", "right"),
    [((2, 0), (0, 3)), ((0, 4), (4, 3)), ((0, 2, 4), (4, 3)), ((2, 3, 0), (0, 4)), ((0,), (0,))],
)
def test_empty_products_are_zeros_forward_and_backward(left, right, leaf):
    x, y = leaf(np.ones(left)), leaf(np.ones(right))
    product = x @ y
    assert_array_equal(product.numpy(), np.ones(left) @ np.ones(right), strict=True)
    product.backward()
    assert_array_equal(x.grad.numpy(), np.zeros(left), strict=True)
    assert_array_equal(y.grad.numpy(), np.zeros(right), strict=True)


@pytest.mark.parametrize("shape", [(3, 1), (3, 0, 4), (2, 3, 4)])
def test_linear_keeps_leading_axes_with_no_outputs(shape):
    assert F.linear(gs.ones(shape), gs.ones([shape[-1], 0])).shape == [*shape[:-1], 0]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_integer_products_are_exact_and_wrap(dtype, rng):
    limits = np.iinfo(dtype)
    a, b = rng.integers(limits.min, limits.max, (2, 37, 37), dtype)
    assert_array_equal((gs.to_tensor(a) @ gs.to_tensor(b)).numpy(), a @ b, strict=True)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_narrow_floats_accumulate_in_float32(dtype, whole):
    a, b = np.abs(whole(9, 3001)), np.abs(whole(3001, 11))
    result = gs.to_tensor(a, dtype) @ gs.to_tensor(b, dtype)
    assert result.numpy().tobytes() == (a @ b).astype(dtype).tobytes()


def test_float32_products_are_accurate(rng):
    a, b = rng.normal(size=(2, 200, 200)).astype("float32")
    assert_allclose((gs.to_tensor(a) @ gs.to_tensor(b)).numpy(), a.astype(float) @ b, atol=1e-4)


@pytest.mark.parametrize(("m", "n"), [(1, 9), (9, 1), (9, 9)])
def test_zero_times_nan_is_nan(m, n):
    assert (gs.zeros([m, 5]) @ gs.full([5, n], np.nan)).isnan().all()
    assert (gs.full([m, 5], np.nan) @ gs.zeros([5, n])).isnan().all()


@pytest.mark.parametrize(("m", "n"), [(1, 40), (40, 1), (20, 20)])
def test_what_the_result_memory_held_before_does_not_matter(m, n):
    x, y = gs.ones([m, 3]), gs.ones([3, n])
    gs.full([m, n], np.nan)
    assert ((x @ y) == 3).all()


@pytest.mark.parametrize(("flip_a", "flip_b"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((130, 70), (20, 70, 2)),
        ((20, 2, 70), (1, 70, 130)),
        ((3, 1, 130, 70), (20, 70, 2)),
        ((2, 1, 2, 130, 70), (20, 2, 70, 2)),
        ((20, 2, 1, 1, 70), (2, 3, 70, 130)),
    ],
)
def test_a_large_broadcast_factor_gives_the_same_values_and_gradients(
    left, right, flip_a, flip_b, whole
):
    def flipped(array, flip):
        return array.swapaxes(-1, -2) if flip else array

    def summed_to(array, shape):
        array = array.sum(tuple(range(array.ndim - len(shape))))
        return array.sum(tuple(i for i, size in enumerate(shape) if size == 1), keepdims=True)

    a, b = whole(*left), whole(*right)
    x, y = (
        gs.to_tensor(flipped(*each), stop_gradient=False) for each in ((a, flip_a), (b, flip_b))
    )
    product, seed = gs.matmul(x, y, flip_a, flip_b), whole(*(a @ b).shape)
    assert_array_equal(product.numpy(), a @ b, strict=True)
    assert product.is_contiguous()
    product.backward(gs.to_tensor(seed))
    assert_array_equal(flipped(x.grad.numpy(), flip_a), summed_to(seed @ b.mT, left))
    assert_array_equal(flipped(y.grad.numpy(), flip_b), summed_to(a.mT @ seed, right))


@pytest.mark.cpu_only("cuBLAS chooses the order of its sums")
def test_a_dot_product_does_not_stall_at_a_power_of_two():
    ones = gs.ones([10**8])
    assert gs.dot(ones, ones).item() == 1e8


@pytest.mark.cpu_only("cuBLAS chooses the order of its sums")
@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 3), (3, 1), (2, 2)])
def test_long_float32_products_stay_accurate(m, n):
    k = 2_000_003
    x, y, bias = gs.full([m, k], 0.1), gs.full([k, n], 0.1), gs.full([n], 5000)
    assert_allclose(F.linear(x, y, bias).numpy(), k / 100 + 5000, 2e-5)
    assert_allclose(gs.einsum("ik,jk->ij", x, y.T.clone()).numpy(), k / 100, 2e-5)


@pytest.mark.parametrize(("m", "k", "n"), [(1, 20_001, 5), (5, 20_001, 1), (17, 140_001, 16)])
def test_a_long_product_counts_each_term_once(m, k, n, rng):
    a, b = (np.float32(rng.integers(-2, 3, shape)) for shape in ((m, k), (k, n)))
    assert_array_equal(gs.matmul(a, b).numpy(), a @ b)


FEW_ROWS = [
    (1, 70, 33),
    (2, 129, 5),
    (4, 300, 64),
    (7, 64, 41),
    (13, 501, 70),
    (40, 400, 210),
    (70, 33, 1),
]


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16", "int8", "int64"])
@pytest.mark.parametrize(("m", "k", "n"), FEW_ROWS)
def test_few_rows_meet_a_weight_of_any_dtype_and_layout(m, k, n, dtype, rng):
    a, b, bias = rng.integers(-2, 3, (m, k)), rng.integers(-2, 3, (k, n)), rng.integers(-2, 3, n)
    exact = gs.to_tensor(a @ b + bias).astype(dtype).astype("float64")
    lefts, rights = (
        [gs.to_tensor(x).astype(dtype), gs.to_tensor(x.T).astype(dtype).T] for x in (a, b)
    )
    shifted = gs.to_tensor(np.pad(b, 1)).astype(dtype)[1:-1, 1:-1]
    for x, w in itertools.product(lefts, [*rights, shifted]):
        assert_array_equal(
            F.linear(x, w, gs.to_tensor(bias).astype(dtype)).astype("float64"), exact
        )
        assert_array_equal((x.astype("float32") @ w).astype("float64"), a @ b)


@pytest.mark.cpu_only("it is the CPU's path")
def test_products_of_bfloat16_pairs_pass_the_same_tests_when_emulated():
    """Only with AVX-512 does it run the instruction itself, and there the tests above do so too."""
    isa = [each for each in gs.get_available_cpu_isas() if each != "avx512"][-1]
    chosen = "(few_rows or narrow_floats) and bfloat16 and not emulated"
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen],
        env={**os.environ, "GRADSMITH_EMULATE_BF16": "1", "GRADSMITH_ISA": isa},
        check=True,
    )
