"""Under `auto_cast`, each public op acts as it does outside on inputs cast as its class says."""

import functools
import itertools

import numpy as np
import pytest

import gradsmith as gs
from gradsmith._codegen.back import cases
from gradsmith._codegen.driver import load_library
from gradsmith._command.loaded import runnable
from gradsmith._extension.generate import REGISTRY
from gradsmith._testing.samples import Case, mapped
from gradsmith._testing.values import Subject
from gradsmith.amp import auto_cast

OPS = {name: gs.op_info(name) for name in gs.op_names()}
FLOAT_OPS = [
    name
    for name, info in OPS.items()
    if "float32" in info["dtypes"] and any("Tensor" in each for each in info["args"].values())
]
OTHER_OPS = sorted(set(OPS) - set(FLOAT_OPS))
ENTRIES = load_library(REGISTRY).ops


def function_of(name):
    return gs._C._op_function(name)


@functools.cache
def sample_of(name):
    """The first of the entry's samples that fits, as arrays: an in-place op refuses some."""
    op = ENTRIES[name.removesuffix("_")]
    samples = [Case(runnable(op, each).args, may_refuse=True) for each in cases.cases(op)]
    subject = Subject(function_of(name), None, samples)
    dtypes = OPS[name]["dtypes"]
    dtype = next(each for each in ("float64", "float32", *dtypes) if each in dtypes)
    return next(subject.calls(dtype))[1]


def arguments(name, dtypes, cast_to=None):
    """Floats take `dtypes` in turn, and most have more bits than any half holds."""
    turns = itertools.cycle(dtypes)

    def tensor(array):
        if array.dtype.kind != "f" or not dtypes:
            return gs.to_tensor(array)
        made = gs.to_tensor(array, next(turns))
        return made.astype(cast_to) if cast_to else made

    return mapped(tensor, np.ndarray, sample_of(name))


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
    cast_to = dtype if lowered else expected_cast(name, dtype)
    expected = results(name, arguments(name, ["float32"], cast_to))
    if lowered and info["body"] == "composite" and actual != expected:
        # Its own ops decide: each may round, and they may be views or make new values.
        unrounded = results(name, arguments(name, ["float32"]))
        for (found_dtype, found), (own_dtype, values) in zip(actual, unrounded, strict=True):
            assert found_dtype in (dtype, own_dtype)
            np.testing.assert_allclose(found, values, *[4 * gs.finfo(dtype).eps] * 2)
    else:
        assert actual == expected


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
