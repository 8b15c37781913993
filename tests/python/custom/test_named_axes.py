"""Fused ops with named axes, integers, shifts, scans and random numbers."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
from gradsmith.autograd import gradcheck, recompute

REGISTRY = Path(__file__).with_name("named_axes.yaml")


@pytest.fixture(scope="module")
def ops():
    return gs.load_ops(REGISTRY)


def rope(x, c, s):
    a, b = np.split(x, 2, -1)
    return np.concatenate([a * c - b * s, b * c + a * s], -1)


def kernel_sum(x, y, b):
    distances = np.square(x[..., :, None, :] - y[..., None, :, :]).sum(-1)
    return (np.exp(-0.5 * distances) * b[..., None, :]).sum(-1)


def selective_scan(u, delta, a, b, c, skip):
    dt, state, out = np.logaddexp(delta, 0), 0, skip[:, None] * u
    for t in range(u.shape[-1]):
        step = dt[..., t, None]
        state = np.exp(step * a) * state + step * u[..., t, None] * b[:, None, :, t]
        out[..., t] += (state * c[:, None, :, t]).sum(-1)
    return out


EXAMPLES = [
    (rope, [(2, 3, 4), (3, 2), (3, 2)]),
    (kernel_sum, [(2, 2, 3), (4, 3), (1, 4)]),
    (selective_scan, [(2, 2, 3), (2, 2, 3), (2, 2), (2, 2, 3), (2, 2, 3), (2,)]),
]
examples = pytest.mark.parametrize(("reference", "shapes"), EXAMPLES)


@examples
def test_values_and_two_derivatives(ops, leaf, rng, reference, shapes):
    op, arrays = getattr(ops, reference.__name__), [rng.uniform(-1, 1, each) for each in shapes]
    assert_allclose(op(*map(leaf, arrays)).numpy(), reference(*arrays), 1e-12, 1e-14)
    assert gradcheck(op, list(map(leaf, arrays)), order=2)


@examples
def test_third_derivatives(ops, leaf, rng, reference, shapes):
    op = getattr(ops, reference.__name__)

    def gradient(*inputs):
        loss = op(*inputs).sin().sum()
        return sum(each.sin().sum() for each in gs.grad(loss, inputs, create_graph=True))

    arrays, moves = ([rng.uniform(-1, 1, each) for each in shapes] for _ in range(2))

    def along(step, order):
        """A derivative of `gradient` along one line."""
        t = leaf(step)
        value = gradient(
            *(gs.to_tensor(a) + t * gs.to_tensor(m) for a, m in zip(arrays, moves, strict=True))
        )
        for _ in range(order):
            (value,) = gs.grad(value, [t], create_graph=True)
        return value.item()

    assert along(0.0, 2) == pytest.approx((along(1e-6, 1) - along(-1e-6, 1)) / 2e-6, 1e-5)


@examples
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-3), ("bfloat16", 2e-2)])
def test_half_precision_is_rounded_once(ops, leaf, rng, reference, shapes, dtype, tolerance):
    op, narrow = (
        getattr(ops, reference.__name__),
        [leaf(rng.uniform(-1, 1, s), dtype) for s in shapes],
    )
    wide = [leaf(each.detach().astype("float64").numpy()) for each in narrow]
    results = [
        [out, *gs.grad(out.sum(), inputs)] for inputs in (narrow, wide) for out in [op(*inputs)]
    ]
    for low, exact in zip(*results, strict=True):
        assert low.dtype == narrow[0].dtype
        assert_allclose(low.astype("float64").numpy(), exact.numpy(), tolerance, 1e-5)


@examples
def test_a_saved_program_takes_other_values(ops, rng, tmp_path, reference, shapes):
    op = getattr(ops, reference.__name__)
    gs.jit.save(lambda *xs: op(*xs), tmp_path / "model", [gs.ones(s, "float64") for s in shapes])
    arrays = [rng.uniform(-1, 1, each) for each in shapes]
    result = gs.jit.load(tmp_path / "model")(*map(gs.to_tensor, arrays))
    assert_allclose(result.numpy(), reference(*arrays), 1e-12, 1e-14)


def test_token_loss(ops, leaf, rng):
    logits, label = rng.normal(size=(3, 5)), gs.to_tensor([4, -100, 0])
    expected = (np.log(np.exp(logits).sum(-1)) - logits[range(3), [4, 0, 0]]) * [1, 0, 1]
    assert_allclose(ops.token_loss(leaf(logits), label).numpy(), expected, 1e-12)
    assert gradcheck(lambda x: ops.token_loss(x, label), [leaf(logits)], order=2)


def test_auto_cast_leaves_integers_alone(ops, leaf):
    logits = leaf(np.arange(600).reshape(2, 300) % 7, "bfloat16")
    label = gs.to_tensor([257, 299])  # bfloat16 has neither number.
    with gs.amp.auto_cast(dtype="bfloat16"):
        loss = ops.token_loss(logits, label)
    assert loss.dtype == gs.float32
    assert_array_equal(loss.numpy(), ops.token_loss(logits.astype("float32"), label).numpy())
    assert gs.grad(loss.sum(), [logits])[0].dtype == gs.bfloat16


def test_block_fp8(ops, rng):
    x = rng.normal(size=(2, 3, 4)).astype("float32")
    codes, size = ops.block_fp8(gs.to_tensor(x.reshape(2, 12)), 4)
    assert (codes.dtype, size.dtype) == (gs.float8_e4m3fn, gs.float32)
    assert_allclose(size.numpy(), np.abs(x).max(-1) / 448, 1e-6)
    restored = codes.astype("float32").numpy().reshape(x.shape) * size.numpy()[..., None]
    assert_allclose(restored, x, 2**-4)


@pytest.mark.parametrize(
    ("name", "shapes", "message"),
    [
        ("rope", [(4,), (3, 2), (3, 2)], r"x.* shape \[4\].*\[\.\.\. t \(2 h\)\].*at least 2 axes"),
        ("rope", [(3, 5), (3, 2), (3, 2)], r"x.* shape \[3, 5\].*axis 1 must be a multiple of 2"),
        (
            "rope",
            [(3, 4), (1, 2), (3, 2)],
            r"c.* shape \[1, 2\].*must have size 3, as t is 3 in .*x",
        ),
        ("rope", [(3, 4), (3, 2), (1, 3, 2)], r"s.* shape \[1, 3, 2\].*it needs 2 axes"),
        ("kernel_sum", [(2, 4), (5, 3), (5,)], r"x.* shape \[2, 4\].*axis 1 must have size 3"),
        ("kernel_sum", [(2, 1, 3), (4, 5, 3), (5,)], r"y.*leading axes \[4\] do not broadcast"),
        ("block_fp8", [(2, 100)], r"must be a multiple of 128, as block is 128"),
    ],
)
def test_a_shape_that_does_not_fit(ops, name, shapes, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        getattr(ops, name)(*map(gs.ones, shapes))


@pytest.mark.parametrize("bad", [-1, 3, 2**32 + 1])
def test_an_index_out_of_range_writes_nothing(ops, rng, bad):
    values = rng.normal(size=(30_000, 3))
    x, index = gs.to_tensor(values), gs.ones([30_000, 1], "int64")
    index[-1] = bad
    for op in (ops.minus_chosen, ops.minus_chosen_):
        with pytest.raises(IndexError, match=f"minus_chosen.*{bad}"):
            op(x, index)
            gs.device.synchronize()
    assert_array_equal(x.numpy(), values)
    index[-1] = 1
    assert_array_equal(ops.minus_chosen_(x, index).numpy(), values - values[:, 1:2])


def test_an_index_for_each_element_is_refused(ops):
    with pytest.raises(ValueError, match="one index for each row"):
        ops.minus_chosen(gs.ones([2, 3]), gs.zeros([2, 3], "int64"))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("large", [2**24, 2**53, 2**62])
@pytest.mark.parametrize("create_graph", [False, True])
def test_large_integers_compare_exactly(ops, leaf, dtype, large, create_graph):
    x, b = leaf([1, 1, 1], dtype), gs.to_tensor([large, large + 1, large + 2])
    for out in (ops.is_next(x, gs.to_tensor(large), b), ops.is_next(x, 0, b, large + 1)):
        assert out.tolist() == [0, 1, 0]
        assert gs.grad(out.sum(), [x], create_graph=create_graph)[0].tolist() == [0, 1, 0]


@pytest.mark.parametrize("left_out", [-1, 0, np.inf, np.nan])
@pytest.mark.parametrize(
    ("result", "values", "weights"),
    [
        (0, [4, 4, 4, None], [1, 1, 1, 0]),
        (1, [4, 4, None, None], [1.5, 1, 0, 0]),
        (2, [None, 4, None, None], [0, 1, 0, 0]),
    ],
)
def test_a_value_that_is_left_out_has_no_gradient(ops, leaf, left_out, result, values, weights):
    x = leaf([left_out if each is None else each for each in values])
    out = ops.some_roots(x)[result].sum()
    assert out.item() == 2 * sum(weights)
    assert_allclose(gs.grad(out, [x], retain_graph=True)[0].numpy(), np.divide(weights, 4))
    (slope,) = gs.grad(out, [x], create_graph=True)
    assert_allclose(slope.numpy(), np.divide(weights, 4))
    assert_allclose(gs.grad(slope.sum(), [x])[0].numpy(), np.divide(weights, -32))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("way", ["plain", "create_graph", "recompute", "traced"])
def test_rand_like_draws_what_rand_does(ops, leaf, rng, dtype, way):
    x = leaf(rng.normal(size=(7, 37)), dtype)
    function = {
        "recompute": lambda x: recompute(ops.noisy, x),
        "traced": gs.jit.to_static(lambda x: ops.noisy(x)),
    }.get(way, ops.noisy)
    function(x)
    gs.seed(5)
    first, second, third = (gs.rand(x.shape, dtype).numpy() for _ in range(3))
    gs.seed(5)
    out = function(x)
    out.sum().backward(create_graph=way == "create_graph")
    assert_allclose(out.numpy(), x.numpy() ** 2 * first + second, 1e-6)
    assert_allclose(x.grad.numpy(), 2 * x.numpy() * first, 1e-6)
    assert_array_equal(gs.rand(x.shape, dtype).numpy(), third)


@pytest.mark.parametrize("overwritten", ["x", "residual", "normed", "total"])
def test_add_and_rms_norm_saves_one_activation(ops, leaf, rng, overwritten):
    leaves = [leaf(rng.normal(size=shape)) for shape in ((2, 3), (2, 3), (3,))]
    expected = gs.grad(ops.add_rms_norm(*leaves)[0].sum(), leaves)
    x, residual = leaves[0] * 1, leaves[1] * 1
    normed, total = ops.add_rms_norm(x, residual, leaves[2])
    loss = normed.sum()
    {"x": x, "residual": residual, "normed": normed, "total": total}[overwritten].add_(1)
    if overwritten == "total":
        with pytest.raises(RuntimeError, match="add_rms_norm"):
            gs.grad(loss, leaves)
        return
    for actual, each in zip(gs.grad(loss, leaves), expected, strict=True):
        assert_array_equal(actual.numpy(), each.numpy())


@pytest.mark.cpu_only("it measures the host's memory")
@pytest.mark.unsanitized("it measures resident memory")
@pytest.mark.parametrize(
    ("name", "shapes", "most_mib"),
    [
        # The result and its gradient take 32 MiB each, and so would each input's, if broadcast.
        ("wave", [[2, 2048, 1], [2, 1, 2048]], 80),
        ("add_rms_norm", [[2, 2048, 1], [2, 1, 2048], [2, 1, 2048]], 112),
        # All the pairs would take 128 MiB, and so would all the states.
        ("kernel_sum", [[2, 4096, 3], [2, 4096, 3], [2, 4096]], 30),
        ("selective_scan", [*[[2, 256, 1024]] * 2, [256, 64], *[[2, 64, 1024]] * 2, [256]], 40),
    ],
)
def test_no_gradient_takes_the_broadcast_shape(ops, run_python, name, shapes, most_mib):
    code = f"""
        def peak():
            (line,) = [each for each in open("/proc/self/status") if each.startswith("VmHWM")]
            return int(line.split()[1]) / 1024

        op = gs.load_ops({str(REGISTRY)!r}).{name}
        gs.set_num_threads(2)
        inputs = [gs.zeros(shape).requires_grad_() for shape in {shapes}]
        before = peak()
        out = op(*inputs)
        (out[0] if isinstance(out, tuple) else out).sum().backward()
        print(peak() - before)
    """
    assert float(run_python(code).stdout) < most_mib


@pytest.mark.parametrize("shape", [(2_000_000, 1), (1_000_000, 3), (100_000, 32)])
def test_long_sums_in_float32_stay_accurate(ops, leaf, shape):
    x, w = gs.full(shape, 0.1), leaf(1, "float32")
    out = ops.weighted_sum(x, w)
    assert_allclose(out.numpy(), 0.1 * shape[0], 1e-4)
    assert_allclose(gs.grad(out.sum(), [w])[0].item(), 0.1 * x.size, 1e-4)
    assert_allclose(gs.grad(ops.wave(x, w).sum(), [w])[0].item(), 0.1 * np.cos(0.1) * x.size, 1e-4)


def test_an_axis_that_no_gradient_has_counts_once(ops, leaf):
    w = leaf(2.0)
    scaled, _ = ops.with_mask(gs.ones([3], "float64"), w, gs.ones([200_000], "float64"))
    assert gs.grad(scaled.sum(), [w])[0].item() == 3


@pytest.mark.parametrize("name", ["smeared_mean", "shift_and_square"])
def test_rules_that_work_along_an_axis(ops, leaf, rng, name):
    op, x = getattr(ops, name), leaf(rng.normal(size=(2, 3)))
    assert gradcheck(op, [x], order=2)
    fused, recorded = (gs.grad(op(x)[0].sum(), [x], create_graph=each) for each in (False, True))
    assert_allclose(recorded[0].numpy(), fused[0].numpy(), 1e-12)


@pytest.mark.parametrize("name", ["splat_upper", "splat_full"])
def test_a_gaussian_splat_has_second_derivatives(ops, leaf, rng, name):
    op, inputs = getattr(ops, name), [leaf(rng.uniform(0.2, 1, 1)) for _ in range(7)]
    entries = np.ravel([each.numpy() for each in op(*inputs)])
    upper = entries if name == "splat_upper" else entries.reshape(3, 3)[np.triu_indices(3)]
    matrix = np.zeros((3, 3))
    matrix[np.triu_indices(3)] = upper
    variances = sorted(np.exp(2 * each.item()) for each in inputs[4:])
    assert_allclose(np.linalg.eigvalsh(matrix, "U"), variances)
    assert gradcheck(op, inputs, order=2)
