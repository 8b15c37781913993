"""The kernels against the CPU's, at the sizes where they change their way of working."""

import itertools

import ml_dtypes  # noqa: F401
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gradsmith as gs

FLOATS = ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"]
DTYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", *FLOATS]
WIDE = ["float16", "bfloat16", "float32", "float64", "int32", "int64", "bool"]


def whole_numbers(rng, shape, dtype):
    """Sums of these are exact in any order."""
    return rng.integers(0 if dtype in ("bool", "uint8") else -3, 4, shape).astype(dtype)


@pytest.mark.parametrize("dtype", WIDE)
def test_elementwise_takes_every_tail_and_alignment(agrees, rng, dtype):
    for size, start in itertools.product([1, 2, 15, 16, 17, 1023, 4101], [0, 1, 4, 16]):
        x, y = whole_numbers(rng, (2, size + start), dtype)
        agrees(lambda x, y, s=start, n=size: x[s:] * y[:n], x, y)
        agrees(lambda x, y, s=start: gs.where(x[s:] > y[s:], x[s:], y[-1]), x, y)
        agrees(lambda x, y, s=start: (x[s:].maximum_(y[s:]), x)[1], x, y)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("columns", [16, 18, 48])
def test_elementwise_broadcasts_rows_and_columns(agrees, rng, dtype, columns):
    x = whole_numbers(rng, (3, 37, columns), dtype)
    for other in (x[0, 0], x[..., :1], x[0], x[:, :1], x[:1, :1, :1]):
        agrees(gs.multiply, x, other)
    agrees(lambda x: x[..., :16] * x[::-1, :, -16:], x)
    agrees(lambda x: (x[..., :16].multiply_(x[0, 0, -16:]), x)[1], x)
    agrees(lambda x: (x[..., :15].multiply_(x[0, 0, :15].clone()), x)[1], x)


@pytest.mark.parametrize("source", DTYPES)
def test_every_cast_agrees_with_the_cpu(agrees, rng, source):
    """On every value of a narrow dtype. A wide one has those, and what lies between them."""
    size = np.dtype(source).itemsize
    if size <= 2:
        values = np.arange(2 if source == "bool" else 256**size).astype(f"u{size}").view(source)
    else:
        halves = np.arange(0, 1 << 16, 5, "uint16").view("float16").astype(float)
        random_bits = rng.integers(256, size=8000, dtype="uint8").view(source)
        values = np.concatenate(
            [halves.astype(source), (halves * (1 + 2**-11)).astype(source), random_bits]
        )
    for target in DTYPES:
        agrees(lambda x, t=target: x.astype(t), values)
        agrees(lambda x, t=target: x[::-3].astype(t), values)


def test_a_bool_from_numpy_may_have_any_byte_for_true(gpu):
    mask = gs.from_numpy(np.array([2, 0, 128, 255] * 16, "uint8").view(bool)).cuda()
    assert mask.sum().item() == 48 and (mask == mask[0]).tolist() == [True, False, True, True] * 16
    assert gs.arange(64).cuda()[mask].tolist() == [i for i in range(64) if i % 4 != 1]


# A group has up to 32 or 256 threads. A round takes 32 packs for each, or 32 rows.
ROWS = [
    (700, 1),
    (70, 3),
    (9, 31),
    (9, 128),
    (5, 133),
    (3, 1024),
    (3, 4100),
    (2, 33000),
    (1, 140001),
]
COLUMNS = [(1, 2, 700), (3, 9, 8), (2, 70, 33), (1, 300, 264), (2, 9000, 2), (1, 70000, 8)]


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "int64", "float8_e5m2", "bfloat16", "float32", "float64"]
)
@pytest.mark.parametrize("shape", ROWS + COLUMNS)
def test_reductions_count_each_element_once(agrees, rng, dtype, shape):
    x = whole_numbers(rng, shape, dtype)
    for name in ("sum", "max", "argmax", "argmin"):
        agrees(lambda x, name=name: getattr(x, name)(1), x)


@pytest.mark.parametrize("shape", [(3, 4100), (1, 140001), (2, 9000, 2)])
def test_an_extreme_or_a_nan_is_found_anywhere(agrees, rng, shape):
    for position, value in itertools.product([0, 1777, -1], [9, -9, np.nan]):
        x = rng.normal(size=shape).astype("float32")
        x[:, position] = value
        agrees(lambda x: gs.stack([x.max(1), x.min(1), x.argmax(1) * 1.0, x.argmin(1) * 1.0]), x)


@pytest.mark.parametrize("shape", [(1 << 20,), (5000, 16)])
def test_a_sum_is_accurate_and_does_not_depend_on_the_alignment(rng, shape):
    values = rng.uniform(1, 2, shape).astype("float32")
    shifted = gs.to_tensor(np.append(np.float32(0), values), place="gpu")[1:].reshape(shape)
    total = gs.to_tensor(values, place="gpu").sum(0).numpy()
    np.testing.assert_array_equal(shifted.sum(0).numpy(), total)
    np.testing.assert_allclose(total, values.sum(0, dtype=float), rtol=3e-7)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float16", 2e-3), ("float32", 1e-5), ("float64", 1e-13)]
)
@pytest.mark.parametrize("shape", [*ROWS[:-1], (2, 70, 33)])
def test_softmax_and_its_relatives(agrees, rng, dtype, tolerance, shape):
    x = np.sort(rng.normal(100, 3, shape), 1).astype(dtype)
    x[0] = rng.permutation(x[0])
    for function in (gs.nn.functional.softmax, gs.nn.functional.log_softmax, gs.logsumexp):
        agrees(lambda x, f=function: f(x, 1), x, rtol=tolerance, atol=tolerance / 100)


def test_softmax_and_its_relatives_on_rows_that_are_not_finite(agrees):
    rows = np.array(list(itertools.product([0, np.inf, -np.inf, np.nan], repeat=3)), "float32")
    functional = gs.nn.functional

    def weights(x, axis):
        x.stop_gradient = False
        return gs.grad(gs.logsumexp(x, axis).sum(), x)[0]

    for function in (functional.softmax, functional.log_softmax, gs.logsumexp, weights):
        for x in (rows, rows.repeat(100, 1)):
            agrees(lambda x, f=function: f(x, 1), x, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32"])
@pytest.mark.parametrize("places", [3, 5000])
def test_repeated_indices_give_the_cpus_result_to_the_bit(agrees, rng, dtype, places):
    x, value = (rng.normal(0, 9, (2, size, 5)).astype(dtype) for size in (places, 3000))
    index = rng.integers(-places, places, 3000)
    agrees(lambda x, i, v: x.index_add(i, 1, v), x, index, value)
    agrees(lambda x, i, v: x.index_add(i, 0, v), x[0, :, 0], index, value[0, :, 0])
    agrees(lambda x, i, v: (x[:, ::-1].__setitem__((slice(None), i), v), x)[1], x, index, value)


LAYOUTS = [
    lambda x: x,
    lambda x: x.transpose([0, 1, 3, 2]).clone().transpose([0, 1, 3, 2]),
    lambda x: x.transpose([2, 1, 0, 3]).clone().transpose([2, 1, 0, 3]),
    lambda x: gs.concat([x, x], -1)[..., 1 : x.shape[-1] + 1],
    lambda x: x[::-1],
    lambda x: x[..., ::-1],
    lambda x: x[0],
    lambda x: x[:, :1],
    lambda x: x[0, 0],
    lambda x: x[:, :, :1].expand(x.shape),
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([1, 2, 5]), min_size=5, max_size=5),
    st.lists(st.sampled_from(LAYOUTS), min_size=2, max_size=2),
    st.lists(st.booleans(), min_size=2, max_size=2),
    st.sampled_from(["float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "int32"]),
)
def test_matmul_takes_any_layout(sizes, layouts, transposes, dtype):
    *batch, m, n, k = sizes
    rng = np.random.default_rng(0)
    shapes = [(k, m) if transposes[0] else (m, k), (n, k) if transposes[1] else (k, n)]
    arrays = [whole_numbers(rng, (*batch, *shape), dtype) for shape in shapes]

    def product(place):
        x, y = (
            layout(gs.to_tensor(a, place=place)) for a, layout in zip(arrays, layouts, strict=True)
        )
        return gs.matmul(x, y, *transposes).tolist()

    assert product("gpu") == product("cpu")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("batches", [70_000, 1])
def test_matmul_takes_more_batches_than_a_short_axis_of_a_grid(agrees, rng, dtype, batches):
    x, y = (whole_numbers(rng, (count, 2, 3), dtype) for count in (batches, 70_000))
    agrees(lambda x, y: gs.matmul(x, y, transpose_y=True), x, y)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float16", 2**-10), ("bfloat16", 2**-7), ("float32", 2e-5)]
)
def test_matmul_adds_in_float32_and_keeps_all_its_bits(rng, dtype, tolerance):
    x, y = rng.uniform(0, 1, (2, 24, 8192)).astype(dtype)
    x[0] = 1 + 2**-12  # TF32 would make it 1.
    product = gs.matmul(gs.to_tensor(x).cuda(), gs.to_tensor(y).cuda(), transpose_y=True).numpy()
    np.testing.assert_allclose(
        product.astype(float), x.astype(float) @ y.astype(float).T, tolerance
    )


@pytest.mark.parametrize(
    ("draw", "tolerance"),
    [
        (lambda: gs.rand([3000], "bfloat16"), 0),
        (lambda: gs.uniform([3000], "float64", -2, 5), 0),
        (lambda: gs.randint(-(2**62), 2**62, [3000]), 0),
        (lambda: gs.randperm(3000, "int32"), 0),
        (lambda: gs.randn([3000], "float64"), 1e-13),
    ],
)
def test_a_seed_gives_the_same_numbers_on_every_device(draw, tolerance):
    drawn = []
    for device in ("cpu", "gpu"):
        gs.set_device(device)
        gs.seed(3)
        drawn.append(gs.concat([draw(), draw()]).tolist())
    assert drawn[1] == (pytest.approx(drawn[0], abs=tolerance) if tolerance else drawn[0])


def test_offsets_beyond_2_to_the_31():
    """The emulation takes too long for a kernel with 2^32 threads, which the next test has."""
    gs.set_device("gpu")
    x = gs._C._allocate_tensor(gs.Tensor, [(1 << 31) + 64], "uint8", "gpu")
    x[:64], x[-64:] = 0, 0
    x[-1] = 3
    ends = x[63 :: 1 << 31]
    ends += 4
    x[[-2, 0]] = 9
    assert ends.tolist() == [4, 7] and x[[-1, -2, -3, 0]].tolist() == [7, 9, 0, 9]


def test_more_than_2_to_the_32_elements():
    properties = gs.device.cuda.get_device_properties()
    if "emulation" in properties.name or properties.total_memory < 24 << 30:
        pytest.skip("it needs a real GPU with 24 GiB")
    gs.set_device("gpu")
    rows, columns = 65539, 65541
    x = gs.ones([rows, 1], "int8") + gs.zeros([columns], "int8")
    x[-1, -1] = 5
    assert (x > 0).sum().item() == rows * columns and (x > 1).argmax().item() == rows * columns - 1
    assert (x.T > 1).sum(0)[-2:].tolist() == [0, 1]


# Many rows to a block, several to a group of threads, and rows that are cut into chunks.
@pytest.mark.parametrize("shape", [(5000, 3), (2500, 33), (9, 1031), (2, 70_001)], ids=str)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-3), ("float32", 1e-5)])
def test_rowwise_kernels_and_the_gradients_of_their_weights(agrees, rng, shape, dtype, tolerance):
    def both_ways(seed, *inputs):
        for each in inputs:
            each.stop_gradient = False
        y = gs.nn.functional.layer_norm(inputs[0], shape[1], *inputs[1:])
        found = [each.flatten().astype("float32") for each in (y, *gs.grad(y, inputs, seed))]
        return gs.concat([each / each.abs().max() for each in found])

    arrays = [rng.normal(size=each).astype(dtype) for each in (shape, shape, shape[1], shape[1])]
    agrees(both_ways, *arrays, atol=tolerance)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_vectors_run_under_several_outer_axes(agrees, rng, dtype):
    x = whole_numbers(rng, (2, 3, 5, 2, 16), dtype)
    for order in ([0, 1, 3, 2, 4], [0, 2, 1, 3, 4], [3, 2, 1, 0, 4]):
        agrees(lambda x, order=order: x.transpose(order).contiguous(), x)
    agrees(lambda x: x * x[:1, :, :1, :, :1] + x[:, :1, :, :1], x)
    agrees(lambda x: gs.concat([x.flatten(2), x[:, :, 0, 0, :1]], 2)[::-1, :, :16] * 2, x)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("start", [0, 1])
def test_linear_adds_its_bias_at_any_alignment(agrees, rng, dtype, transposed, start):
    def linear(memory):
        x, weight, bias = memory[start:].split([48, 40, -1])
        weight = weight.reshape([5, 8]).T if transposed else weight.reshape([8, 5])
        return gs.nn.functional.linear(x.reshape([2, 3, 8]), weight, bias[:5])

    agrees(linear, whole_numbers(rng, 96, dtype))


def test_linear_is_one_launch_unless_cublaslt_declines(count_launches, second_gpu):
    for place, dtype, launches in [("gpu:0", "bfloat16", 1), (second_gpu, "float64", 2)]:
        x, weight, bias = (gs.ones(each, dtype).to(place) for each in ([2, 3, 8], [8, 4], [4]))
        assert count_launches(gs.nn.functional.linear, x, weight, bias) == launches
        assert gs.nn.functional.linear(x, weight, bias).unique().tolist() == [9]
