"""Loop nests give on the GPU what they give on the CPU."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs

# Around a warp, a block, a block's strips and a tile, and beyond the shared scratch memory.
ROWS = [(1, 1), (3, 31), (70, 33), (700, 5), (9, 257), (5, 1025), (3, 7000), (0, 4)]
TOLERANCES = {"float64": 1e-11, "float32": 2e-5, "float16": 2e-3, "bfloat16": 2e-2}


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    if gs.device.cuda.device_count() == 0:
        pytest.skip("there is no GPU, and GRADSMITH_CUDA_LIBRARY names no emulation")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADSMITH_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        return gs.load_ops(Path(__file__).with_name("nests.yaml"))


def results_and_gradients(function, arrays, dtype, place, constant=()):
    inputs = [
        gs.to_tensor(array, dtype, place=place, stop_gradient=i in constant)
        if array.dtype.kind == "f"
        else gs.to_tensor(array, place=place)
        for i, array in enumerate(arrays)
    ]
    gs.seed(3)
    results = function(*inputs)
    results = list(results) if isinstance(results, tuple) else [results]
    if roots := [each for each in results if not each.stop_gradient]:
        rng = np.random.default_rng(1)
        seeds = [gs.to_tensor(rng.normal(size=y.shape), y.dtype, place=place) for y in roots]
        results += gs.grad(roots, [x for x in inputs if not x.stop_gradient], seeds)
    assert all(each.place == place for each in results)
    return [each.numpy() for each in results]


@pytest.fixture
def compare(gpu):
    """Compares the results and the gradients. A float may be off by a share of the largest."""

    def check(function, *arrays, dtype="float64", constant=(), exact=False):
        run = partial(results_and_gradients, function, arrays, dtype, constant=constant)
        for got, wanted in zip(run(gpu), run(gs.CPUPlace()), strict=True):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
            if exact or got.dtype.kind == "i":
                assert_array_equal(got, wanted)
                continue
            got, wanted = got.astype(float), wanted.astype(float)
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            assert_allclose(got, wanted, 0, TOLERANCES[dtype] * largest)

    return check


@pytest.fixture
def draw(rng):
    return lambda *shape: rng.normal(size=shape)


@pytest.mark.parametrize(("rows", "length"), ROWS)
def test_reductions_along_rows_and_across_them(ops, compare, draw, rows, length):
    compare(ops.norm, draw(rows, length), draw(length), draw(rows, length) > -1)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_narrower_floats(ops, compare, draw, dtype):
    compare(ops.norm, draw(40, 130), draw(130), draw(40, 130) > -1, dtype=dtype)
    compare(ops.pairs, draw(70, 2), draw(90, 2), dtype=dtype)
    compare(ops.states, draw(2, 50, 9), draw(3, 9), dtype=dtype)
    compare(ops.gate, draw(70, 1), draw(90), dtype=dtype)


def test_strided_and_broadcast_inputs(ops, compare, draw):
    def norm(x, weight, keep):
        return ops.norm(x.transpose([2, 1, 0])[::2], weight[1::3], keep)

    compare(norm, draw(37, 3, 90), draw(111), draw(3, 37) > -1)
    compare(ops.norm, draw(4, 1, 50), draw(50), draw(30, 50) > -1)


def test_a_nan_reaches_its_own_row_only(ops, compare, draw):
    x = draw(3, 700)
    x[1, 650] = np.nan
    compare(ops.norm, x, draw(700), np.ones(x.shape, bool), constant=(0, 1))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ((1,), (1,)),
        ((33,), (300,)),
        ((2100,), (7,)),
        ((5,), (2100,)),
        ((3, 1, 20), (4, 45)),
        ((300, 3), (4,)),
        ((3,), (0,)),
        ((0,), (3,)),
        ((0, 3), (4,)),
    ],
)
@pytest.mark.parametrize("constant", [(), (0,), (1,)])
def test_sums_into_results(ops, compare, draw, x, y, constant):
    compare(ops.pairs, draw(*x, 2), draw(*y, 2), constant=constant)


def test_a_long_float32_sum_does_not_stall(ops, gpu):
    # The first term is 1 and the others are 2^-26, which float32 cannot add to it.
    y = gs.full([1 << 19, 2], 2**12.5).to(gpu)
    y[0] = 0
    total = ops.pairs(gs.zeros([1, 2]).to(gpu), y)
    assert_allclose(total.numpy(), 1 + 2**-7, 1e-5)


@pytest.mark.parametrize(
    ("batch", "time", "states", "channels"),
    [(1, 1, 1, 1), (2, 70, 3, 37), (1, 1100, 2, 3), (3, 5, 2, 300), (2, 0, 2, 3), (2, 3, 0, 3)],
)
def test_scans_between_other_stages(ops, compare, draw, batch, time, states, channels):
    compare(ops.states, draw(batch, time, channels), draw(states, channels))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(1, 1), (37, 130), (2, 2100)])
def test_a_scan_rounds_as_on_the_cpu(compare, draw, shape, axis, reverse):
    scan = partial(gs.row_scan, axis=axis, reverse=reverse)
    compare(scan, draw(*shape), draw(*shape), dtype="float32", exact=True)


def test_a_scan_forms_no_product_of_factors(gpu):
    terms = np.zeros(300, np.float32)
    terms[-2] = 1
    states = gs.row_scan(gs.full([300], 2.0**100).to(gpu), gs.to_tensor(terms, place=gpu))
    assert states.tolist() == [0] * 298 + [1, 2.0**100]


@pytest.mark.parametrize("n", [0, 1, -3, 40, 2**62])
@pytest.mark.parametrize("shape", [(1, 1), (2, 35, 37), (300, 3), (2, 1100), (0, 3)])
def test_shifts(ops, compare, draw, shape, n):
    compare(lambda u: ops.stencil(u, n), draw(*shape))
    for axis, edge in [(-1, "zero"), (-1, "wrap"), (0, "zero")]:
        compare(partial(gs.row_shift, n=n, axis=axis, edge=edge), draw(*shape), exact=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(), (3, 1100)])
def test_random_numbers_equal_the_cpus(ops, compare, draw, shape, dtype):
    compare(ops.noisy, draw(*shape), dtype=dtype, exact=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("rows", "length"), ROWS)
def test_integers_and_positions(ops, compare, draw, rng, rows, length, dtype):
    x = draw(rows, length) * 50
    compare(ops.buckets, x, rng.choice([-7, 3, 2**40 + 1], rows), dtype=dtype, exact=True)
    index = rng.integers(length, size=(rows, 1), dtype=np.int32)
    compare(gs.row_at, x, index, dtype=dtype, exact=True)


def test_many_components(ops, compare, draw):
    compare(ops.mirror, draw(70, 48), exact=True)


@pytest.mark.parametrize("index", [-1, 300])
def test_a_bad_index_is_reported(gpu, index):
    rows = gs.to_tensor([[0]] * 40 + [[index]], place=gpu)
    with pytest.raises(IndexError, match=f"index {index} is out of range .* size 300.*row_at"):
        gs.row_at(gs.ones([41, 300]).to(gpu), rows).numpy()


def test_a_division_by_zero_is_reported(ops, gpu):
    with pytest.raises(ZeroDivisionError, match="buckets"):
        ops.buckets(gs.ones([3, 70]).to(gpu), gs.to_tensor([1, 2, 0], place=gpu))[0].numpy()


def test_an_update_in_place_waits_for_a_pending_fault(ops, gpu, draw):
    values = draw(1500, 2)
    point = gs.to_tensor(values, place=gpu)
    ops.turn_(point, 0.5)
    with pytest.raises(IndexError):
        gs.row_at(point, gs.to_tensor([[2]], place=gpu))
        ops.turn_(point, 9.0)
        gs.device.synchronize(gpu)
    ops.turn_(point, 0.25)
    assert_allclose(point.numpy() @ [1, 1j], values @ [1, 1j] * (1 + 0.5j) * (1 + 0.25j))


@pytest.mark.parametrize("name", ["gate", "weighted"])
@pytest.mark.parametrize(
    ("x", "y"),
    [((70, 130), (70, 1)), ((5, 1, 300), (4, 300)), ((3, 2100), ()), ((900, 1, 3), (2, 3))],
)
@pytest.mark.parametrize("constant", [(), (0,)])
def test_gradients_of_shared_inputs(ops, compare, draw, name, x, y, constant):
    compare(getattr(ops, name), draw(*x), draw(*y), constant=constant)


def test_gradients_of_shared_inputs_of_library_ops(compare, draw):
    for function in (gs.multiply, gs.maximum, gs.nn.functional.cosine_similarity):
        compare(function, draw(9, 40, 1), draw(1, 40, 30))


def test_a_sum_has_the_same_order_each_time(ops, gpu, draw):
    # The emulation runs the threads and blocks of every other launch backwards.
    run = partial(results_and_gradients, ops.pairs, [draw(12, 2), draw(1100, 2)], "float32", gpu)
    first = run()
    for _ in range(2):
        for got, wanted in zip(run(), first, strict=True):
            assert_array_equal(got, wanted)
        gs.ones([1]).to(gpu).exp()


def test_all_stages_take_one_launch(ops, gpu, emulation, draw):
    def launches(function, *inputs):
        gs.device.synchronize(gpu)
        before = emulation.emulation_launches()
        function(*inputs)
        gs.device.synchronize(gpu)
        return emulation.emulation_launches() - before

    x = gs.to_tensor(draw(40, 300), "float16", place=gpu)
    assert launches(ops.norm, x, x[0], x > 0) == 1
    assert launches(ops.stencil, x, 1) == 1
    assert launches(gs.row_scan, x, x) == 1
    # A result that is summed must be zeroed first.
    points = gs.to_tensor(draw(200, 2), place=gpu)
    assert launches(ops.pairs, points[:8], points) == 2


def test_a_block_takes_several_tasks_if_its_scratch_is_global(compare, draw):
    # A row's states exceed the shared memory, and there are more rows than such blocks.
    compare(gs.row_scan, draw(1), draw(520, 3100), constant=(0, 1), exact=True)


def peak_of(function):
    before = gs.device.cuda.memory_allocated()
    gs.device.cuda.reset_max_memory_allocated()
    function()
    gs.device.synchronize("gpu")
    return gs.device.cuda.max_memory_allocated() - before


def test_a_batched_pairwise_sum_never_holds_the_pairs(ops, gpu, draw):
    arrays = [draw(4, 256, 2), draw(512, 2)]
    peak = peak_of(lambda: results_and_gradients(ops.pairs, arrays, "float32", gpu))
    assert 0 < peak < 4 * 256 * 512 * 4 / 4


@pytest.mark.parametrize("name", ["gate", "weighted"])
def test_the_gradient_of_a_shared_input_never_has_the_broadcast_shape(ops, gpu, draw, name):
    x, y = (
        gs.to_tensor(draw(*shape), "float32", place=gpu, stop_gradient=False)
        for shape in [(32, 1, 256), (32, 256)]
    )
    out = getattr(ops, name)(x, y)
    seed = gs.ones_like(out)
    assert 0 < peak_of(lambda: gs.grad([out], [x, y], [seed])) < 32 * 32 * 256 * 4 / 2
