"""Each op against its NumPy reference, at sizes that end inside a vector or a tile."""

import ast
import inspect
import json
import math

import numpy as np
import pytest
import yaml

import gradsmith as gs
from gradsmith._command import main
from gradsmith.profiler import Profiler
from tools.bench.gallery.inputs import OPS

# For each op, sizes that are below one vector, and sizes that take several vectors or tiles.
ROWS = [(3, 5), (70, 67), (2, 4133)]
FUSED = dict.fromkeys(OPS, ROWS) | {
    "gated_group_rms_norm": [(3, 12), (35, 4 * 67)],
    "rope": [(2, 3, 5, 6), (1, 2, 35, 2 * 37)],
    "causal_softmax": [(2, 5, 5), (2, 67, 67), (1, 3, 530)],
    "causal_conv1d": [(2, 3, 2), (3, 19, 67), (1, 2, 4133)],
    "selective_scan": [(2, 3, 4, 5), (2, 19, 17, 35), (1, 2, 3, 1100)],
    "hgrn": [(2, 5, 3), (2, 35, 67), (1, 1100, 2), (1, 3, 1100)],
    "giou_loss": [(3, 4), (4133, 4)],
    "block_fp8_quant": [(1, 128), (19, 3 * 128)],
    "wave_step": [(1, 2), (35, 67), (3, 4133)],
    "gaussian_kernel_sum": [(3, 5), (70, 67), (2, 4133), (1100, 3)],
    "bspline_kan": [(3, 5), (35, 67)],
    "splat_covariance": [(3, 4), (1100, 4)],
    "lorenz_rk4": [(3, 3), (4133, 3)],
}


def draw_projection(random, rows, width, classes):
    labels = np.where(np.arange(rows) % 7 == 1, -100, random.randint(classes, size=rows))
    return [random.randn(rows, width), random.randn(classes, width), labels]


def draw_offsets(random, height, width, queries):
    x, y = (random.uniform(-1.5, size + 0.5, (queries, 4)) for size in (width, height))
    return [random.randn(height, width, 5), x, y, random.rand(queries, 4)]


def draw_regions(random, height, width, count):
    low = random.uniform(0, [width / 2, height / 2], (count, 2))
    return [random.randn(height, width, 3), np.hstack([low, low + random.uniform(1, 4, low.shape)])]


COMPOSITES = {
    "linear_cross_entropy": [(5, 4, 7), (2 * 128 + 3, 5, 67)],
    "muon_orthogonalise": [(3, 5), (19, 35)],
    "deform_sample": [(5, 7, 35)],
    "roi_align": [(7, 9, 3)],
}
DRAW = {name: op.draw for name, op in OPS.items()} | {
    "linear_cross_entropy": draw_projection,
    "muon_orthogonalise": lambda random, *shape: [random.randn(*shape)],
    "deform_sample": draw_offsets,
    "roi_align": draw_regions,
}
SIZES = FUSED | COMPOSITES
WITHOUT_GRADIENT = ("block_fp8_quant", "lion")
DIFFERENTIABLE = [name for name in SIZES if name not in WITHOUT_GRADIENT]


def calls_of(names):
    calls = [(name, sizes) for name in names for sizes in SIZES[name]]
    return pytest.mark.parametrize(("name", "sizes"), calls, ids=str)


@pytest.fixture(scope="module")
def reference(registry, ops):
    """Evaluates an entry's `reference` on arrays, with the defaults of its attributes."""
    entries = {each.get("op"): each for each in yaml.safe_load(registry.read_text())}

    def evaluate(name, arrays):
        bound = inspect.signature(getattr(ops, name)).bind(*arrays)
        bound.apply_defaults()
        names = {"np": np, "math": math, **bound.arguments}
        *steps, last = ast.parse(entries[name]["reference"]).body
        exec(ast.unparse(steps), names)
        return listed(eval(ast.unparse(last), names))

    return evaluate


def listed(results):
    return list(results) if isinstance(results, tuple) else [results]


def is_float(array):
    return array.dtype.kind == "f"


def wide(tensor):
    return tensor.astype("float64").numpy()


def drawn(name, sizes, dtype="float64"):
    """The op's inputs in float64, with values that `dtype` holds exactly."""
    arrays = DRAW[name](np.random.RandomState(0), *sizes)
    return [wide(gs.to_tensor(each, dtype)) if is_float(each) else each for each in arrays]


def tensors(arrays, dtype="float64"):
    return [
        gs.to_tensor(each, dtype, stop_gradient=False) if is_float(each) else gs.to_tensor(each)
        for each in arrays
    ]


def seeds_for(values, dtype="float64"):
    """Random multiples of 1/8, which are the same in every dtype."""
    random = np.random.default_rng(1)
    return [gs.to_tensor(random.integers(1, 9, each.shape) / 8 - 0.375, dtype) for each in values]


def gradients(function, arrays, dtype="float64", order=1):
    """The gradients of the results, and at the second order the gradients of those."""
    inputs = tensors(arrays, dtype)
    leaves = [each for each in inputs if not each.stop_gradient]
    values = listed(function(*inputs))
    for left in reversed(range(order)):
        total = sum((v * s).sum() for v, s in zip(values, seeds_for(values, dtype), strict=True))
        found = gs.grad(total, leaves, create_graph=left > 0, allow_unused=True)
        values = [gs.zeros_like(x) if g is None else g for x, g in zip(leaves, found, strict=True)]
    return [wide(each) for each in values]


def assert_close(actual, expected, tolerance):
    """The tolerance is relative to each element and to the typical one."""
    for found, wanted in zip(actual, expected, strict=True):
        assert found.shape == wanted.shape
        typical = np.sqrt(np.square(wanted).mean())
        np.testing.assert_allclose(found, wanted, tolerance, tolerance * typical, equal_nan=False)


def assert_derivative(derivatives, function, arrays, step=1e-6):
    """Compares with central differences of the seeded results, along a direction for each input."""

    def total(position, change):
        values = function([a + change if i == position else a for i, a in enumerate(arrays)])
        return sum((v * s.numpy()).sum() for v, s in zip(values, seeds_for(values), strict=True))

    floats = [position for position, array in enumerate(arrays) if is_float(array)]
    for position, derivative in zip(floats, derivatives, strict=True):
        direction = np.random.default_rng(2).uniform(-1, 1, derivative.shape)
        slope = (total(position, step * direction) - total(position, -step * direction)) / (
            2 * step
        )
        tolerance = 1e-5 * np.linalg.norm(derivative) + 2e-7
        assert (derivative * direction).sum() == pytest.approx(slope, abs=tolerance), position


def test_the_gallery_passes_the_checks_that_its_entries_generate(registry, ops, capsys):
    assert main(["test", str(registry), "--device", gs.get_device()]) == 0, capsys.readouterr().out


@calls_of(SIZES)
def test_values(ops, reference, name, sizes):
    # A composite rounds after each op, and the scales of float8 codes are always float32.
    narrow = {"bfloat16": 2**-8, "float16": 2**-11} if name in FUSED else {"float16": 0.03}
    exact = 1e-7 if name == "block_fp8_quant" else 1e-11
    for dtype, tolerance in {"float64": exact, "float32": 2e-5, **narrow}.items():
        arrays = drawn(name, sizes, dtype)
        results = listed(getattr(ops, name)(*tensors(arrays, dtype)))
        wanted = ["float8_e4m3fn", "float32"] if name == "block_fp8_quant" else [dtype] * 2
        assert [each.dtype.name for each in results] == wanted[: len(results)]
        assert_close(map(wide, results), reference(name, arrays), tolerance)


@calls_of(name for name in DIFFERENTIABLE if name != "lsq_quant")
def test_two_orders_of_derivatives_against_finite_differences(ops, reference, name, sizes):
    op, arrays = getattr(ops, name), drawn(name, sizes)
    assert_derivative(gradients(op, arrays), lambda at: reference(name, at), arrays)
    assert_derivative(gradients(op, arrays, order=2), lambda at: gradients(op, at), arrays)


@calls_of(["lsq_quant"])
@pytest.mark.parametrize("order", [1, 2])
def test_a_surrogate_gradient_against_the_unfused_form(ops, name, sizes, order):
    def unfused(x, step):
        level = gs.clip(x / step, -8, 7)
        return (level + (level.round() - level).detach()) * step

    arrays = drawn(name, sizes)
    found, wanted = (gradients(each, arrays, order=order) for each in (ops.lsq_quant, unfused))
    for pair in zip(found, wanted, strict=True):
        np.testing.assert_allclose(*pair, 1e-9, 1e-9)


@calls_of(DIFFERENTIABLE)
def test_narrow_gradients_against_those_in_float64(ops, name, sizes):
    narrow = {"bfloat16": 2**-6} if name in FUSED else {}
    for dtype, tolerance in {"float32": 2e-4, **narrow}.items():
        op, arrays = getattr(ops, name), drawn(name, sizes, dtype)
        assert_close(gradients(op, arrays, dtype), gradients(op, arrays), tolerance)


@pytest.mark.parametrize("name", FUSED)
def test_a_fused_op_is_one_op_and_one_node(ops, name, tmp_path):
    op, inputs = getattr(ops, name), tensors(drawn(name, FUSED[name][1]), "float32")
    leaves = [each for each in inputs if not each.stop_gradient]
    seeds = seeds_for(listed(op(*inputs)), "float32")
    with Profiler() as profiler:
        results = listed(op(*inputs))
        if name in DIFFERENTIABLE:
            gs.grad(results, leaves, seeds)
    profiler.export(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    phases = ["forward", "node", "backward"] if name in DIFFERENTIABLE else ["forward"]
    found = [each["name"] for each in events if each["cat"] not in ("wrapper", "engine", "step")]
    assert found == [f"{name} {phase}" for phase in phases]


def test_a_drawn_mask_acts_as_the_same_mask_passed_in(ops):
    *arrays, _ = drawn("dropout_add_layer_norm", (70, 67))

    def drawing(*inputs):
        gs.seed(5)
        return ops.random_dropout_add_layer_norm(*inputs)

    def given(*inputs):
        gs.seed(5)
        return ops.dropout_add_layer_norm(*inputs, gs.rand([70, 67], "float64") >= 0.1)

    inputs = tensors(arrays)
    assert_close(map(wide, drawing(*inputs)), map(wide, given(*inputs)), 1e-12)
    for order in (1, 2):
        assert_close(*(gradients(each, arrays, order=order) for each in (drawing, given)), 1e-10)


@pytest.mark.parametrize(
    ("name", "position", "message"),
    [
        ("linear_cross_entropy", 0, r"x must be \[rows, width\]"),
        ("linear_cross_entropy", 2, "one class for each row"),
        ("muon_orthogonalise", 0, "must be a matrix"),
        ("deform_sample", 0, "image must be"),
        ("deform_sample", 3, r"must be \[queries, points\]"),
        ("roi_align", 1, "boxes must be"),
    ],
)
def test_a_composite_refuses_an_extra_axis(ops, name, position, message):
    arrays = drawn(name, COMPOSITES[name][0])
    arrays[position] = arrays[position][None]
    with pytest.raises(ValueError, match=message):
        getattr(ops, name)(*tensors(arrays))


def test_a_loss_with_every_label_ignored_is_zero(ops):
    arrays = [*drawn("linear_cross_entropy", (5, 4, 7))[:2], np.full(5, -100)]
    assert ops.linear_cross_entropy(*tensors(arrays)).item() == 0
    assert not any(each.any() for each in gradients(ops.linear_cross_entropy, arrays))
