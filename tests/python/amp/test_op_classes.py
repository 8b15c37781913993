"""Under `auto_cast`, each public op acts as it does outside on inputs cast as its class says."""

import inspect

import numpy as np
import pytest

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith.amp import auto_cast

OPS = {name: gs.op_info(name) for name in gs.op_names()}
FLOAT_OPS = [
    name
    for name, info in OPS.items()
    if "float32" in info["dtypes"] and any("Tensor" in each for each in info["args"].values())
]
OTHER_OPS = sorted(set(OPS) - set(FLOAT_OPS))

INDEX = np.array([1, 0])
MASK = np.array([[True, False], [False, True]])
BY_TYPE = {"int": 1, "int[]": [1, 0], "float": 0.5, "Scalar": 2, "DType": "float32"}
BY_NAME = {"index": INDEX, "indices": [INDEX], "mask": MASK, "condition": MASK, "shape": [2, 2]}
BY_OP = {
    "cross_entropy": {"label": INDEX},
    "nll_loss": {"label": INDEX},
    "layer_norm": {"normalized_shape": [2]},
    "rms_norm": {"normalized_shape": [2]},
    "split": {"num_or_sections": 2},
    "clip": {"min": 0.3},
    "normal": {"mean": 0.0, "std": 1.0},
    "randint": {"low": 0, "high": 5000},
}


def function_of(name):
    return next(getattr(owner, name) for owner in (gs, F, gs.Tensor) if hasattr(owner, name))


def arguments(name, dtypes, cast_to=None):
    """The required ones. Floats take `dtypes` in turn, and have more bits than any half holds."""
    info, random, made = OPS[name], np.random.default_rng(0), []

    def operand():
        if "float32" not in info["dtypes"]:
            return gs.to_tensor(INDEX)
        shape = (2, 2, 2) if name == "bmm" else (2, 2)
        values = random.uniform(0.1, 0.9, shape) + name.startswith("acosh")
        made.append(gs.to_tensor(values, dtypes[len(made) % len(dtypes)]))
        return made[-1].astype(cast_to) if cast_to else made[-1]

    def tensors(value):
        if isinstance(value, list):
            return [tensors(each) for each in value]
        return gs.to_tensor(value) if isinstance(value, np.ndarray) else value

    given = BY_NAME | BY_OP.get(name.removesuffix("_"), {})
    args = []
    for parameter in inspect.signature(function_of(name)).parameters.values():
        key = next(iter(info["args"])) if parameter.name == "self" else parameter.name
        if key in given:
            args.append(tensors(given[key]))
        elif parameter.default is not parameter.empty:
            break
        elif (kind := info["args"][key]).startswith("Tensor"):
            args.append([operand(), operand()] if kind == "Tensor[]" else operand())
        else:
            args.append(BY_TYPE[kind])
    return args


def results(name, args):
    gs.seed(0)
    found = function_of(name)(*args)
    found = found if isinstance(found, list | tuple) else [found]
    return [(each.dtype, each.numpy().astype(float).tolist()) for each in found]


def expected_cast(name, dtype):
    info = OPS[name]
    if info["targets"] or info["body"] == "view":
        return None
    return {"low": dtype, "fp32": "float32", "follow": None, "keep": None}[info["amp"]]


def input_dtypes(dtype):
    return [["float32"], [dtype], [dtype, "float32"], ["float32", dtype]]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", FLOAT_OPS)
def test_an_op_runs_in_the_dtype_of_its_class(name, dtype):
    for inputs in input_dtypes(dtype):
        expected = results(name, arguments(name, inputs, expected_cast(name, dtype)))
        for level in ("O1", "O2"):
            args = arguments(name, inputs)
            with auto_cast(level=level, dtype=dtype):
                assert results(name, args) == expected, (inputs, level)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", FLOAT_OPS)
def test_without_promotion_o2_lowers_the_ops_that_follow(name, dtype):
    info = OPS[name]
    lowered = info["amp"] == "follow" and info["body"] != "view" and not info["targets"]
    args = arguments(name, ["float32"])
    with auto_cast(level="O2", dtype=dtype, use_promote=False):
        actual = results(name, args)
    allowed = [dtype if lowered else expected_cast(name, dtype)]
    if lowered and info["body"] == "composite":
        allowed.append(None)  # Its own ops decide, and they may be views or make new values.
    assert actual in [results(name, arguments(name, ["float32"], each)) for each in allowed]


@pytest.mark.parametrize("name", FLOAT_OPS)
def test_o0_casts_nothing(name):
    for inputs in input_dtypes("float16"):
        expected, args = results(name, arguments(name, inputs)), arguments(name, inputs)
        with auto_cast(level="O0", use_promote=False):
            assert results(name, args) == expected


@pytest.mark.parametrize("name", FLOAT_OPS)
def test_float64_and_float8_are_left_alone(name):
    for dtype in {"float64", "float8_e4m3fn", "float8_e5m2"} & set(OPS[name]["dtypes"]):
        expected, args = results(name, arguments(name, [dtype])), arguments(name, [dtype])
        with auto_cast(level="O2", use_promote=False):
            actual = results(name, args)
        np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("name", [name for name in FLOAT_OPS if OPS[name]["targets"]])
@pytest.mark.parametrize(
    ("listed", "dtype"), [("custom_white_list", "float32"), ("custom_black_list", "float16")]
)
def test_an_in_place_op_writes_its_own_target_even_when_listed(name, listed, dtype):
    expected, args = results(name, arguments(name, [dtype])), arguments(name, [dtype])
    target = args[list(OPS[name]["args"]).index(OPS[name]["targets"][0])]
    gs.seed(0)
    with auto_cast(**{listed: {name, name[:-1]} & set(OPS)}):
        assert function_of(name)(*args) is target
    assert [(target.dtype, target.tolist())] == expected and target.dtype == dtype


@pytest.mark.parametrize("name", [name for name in FLOAT_OPS if OPS[name]["body"] == "view"])
def test_a_view_shares_its_memory_even_when_listed(name):
    base, *rest = arguments(name, ["float32"])
    with auto_cast(custom_white_list=[name], level="O2", use_promote=False):
        view = function_of(name)(base, *rest)
    base.fill_(7)
    assert view.dtype == "float32" and (view.numpy() == 7).all()


@pytest.mark.parametrize("name", OTHER_OPS)
def test_an_op_without_float_inputs_is_unchanged(name):
    expected, args = results(name, arguments(name, [])), arguments(name, [])
    with auto_cast(level="O2", use_promote=False):
        assert results(name, args) == expected


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("low", ["matmul", "mm", "bmm", "linear"]),
        ("fp32", ["exp", "log", "sum", "mean", "softmax", "cross_entropy", "mse_loss", "norm"]),
        ("follow", ["add", "multiply", "relu", "concat"]),
        ("keep", ["cast", "assign", "index_put"]),
    ],
)
def test_the_usual_ops_have_the_usual_class(kind, names):
    assert {OPS[name]["amp"] for name in names} == {kind}
