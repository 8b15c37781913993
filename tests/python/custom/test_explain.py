"""`gs.explain_op` and `gradsmith explain`."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import gradsmith as gs

REGISTRY = Path(__file__).with_name("ops.yaml")
STATEMENTS = """
- op: recurrence
  args: (Tensor x, Tensor w)
  composite: |
    h = zeros([1], x.dtype)
    scale = 1.0
    for t in range(x.shape[0]):
        h = tanh(h @ w + scale * x[t])
        scale *= 0.5
    h

- op: activation
  args: (Tensor x, Tensor? bias = None, float cap = 100.0)
  elementwise: |
    if bias is not None:
        x += bias
    x = clip(x, -cap, cap)
    silu(x)
"""


@pytest.fixture(scope="module")
def ops():
    return gs.load_ops(REGISTRY)


@pytest.fixture(scope="module")
def statements(tmp_path_factory):
    path = tmp_path_factory.mktemp("explain") / "statements.yaml"
    path.write_text(STATEMENTS)
    return gs.load_ops(path)


def leaf(values, dtype="float32"):
    return gs.to_tensor(values, dtype, stop_gradient=False)


def test_it_gives_each_variable_the_results_and_the_gradients(ops):
    x, mask = leaf([[1.0, 7.0, 100.0, 0.0]]), gs.to_tensor([True, True, False, False])
    seeds = [gs.zeros([1, 4]), gs.ones([1, 1])]
    found = gs.explain_op(ops.masked_norm, x, mask=mask, epsilon=3.5, grad_outputs=seeds)
    assert [(step.name, step.expression) for step in found.steps] == [
        ("kept", "where(mask, x, 0)"),
        ("root", "sqrt(row_mean(kept * kept) + epsilon)"),
    ]
    assert found.values["kept"].tolist() == [[1, 7, 0, 0]]
    assert found.values["size"].tolist() == [[4]]
    assert found.gradients["x"].tolist() == [[1 / 16, 7 / 16, 0, 0]]
    assert found.origins == [] and x.grad is None


def test_a_loop_shows_each_iteration(statements):
    x, w = gs.to_tensor([[1.0], [2.0], [3.0]]), gs.to_tensor([[0.5]])
    found = gs.explain_op(statements.recurrence, x, w)
    states = [step.value.item() for step in found.steps if "tanh" in step.expression]
    first = math.tanh(1)
    second = math.tanh(first / 2 + 1)
    assert states == pytest.approx([first, second, math.tanh(second / 2 + 0.75)])


def test_a_name_that_is_assigned_again_is_shown_each_time(statements):
    found = gs.explain_op(statements.activation, gs.to_tensor([1.0]), gs.to_tensor([9.0]), cap=4.0)
    assert "x + bias" in repr(found)
    assert {10, 4} <= {step.value.item() for step in found.steps if gs.is_tensor(step.value)}


@pytest.mark.parametrize(
    ("name", "values", "dtype", "origins"),
    [
        ("_with_root", [4, -1], "float32", ["A NaN arises in `sqrt(x)`, at [1], as sqrt(-1)."]),
        (
            "_with_root",
            [4, 0],
            "float32",
            ["An infinity arises in the gradient of `sqrt(x)`, at [1], as sqrt(0)."],
        ),
        (
            "_with_root",
            [60000],
            "float16",
            ["A result is finite op by op, but not once it is stored as float16."],
        ),
        ("_with_root", [math.nan], "float32", ["The argument `x` is not finite."]),
        (
            "_swish",
            [-95],
            "float32",
            [
                "An infinity arises in `exp(-x)`, at [0], as exp(95).",
                "The results and the gradients are finite all the same.",
            ],
        ),
        ("_swish", [-95], "float64", []),
    ],
)
def test_it_says_where_a_nan_or_an_infinity_arises(ops, name, values, dtype, origins):
    assert gs.explain_op(getattr(ops, name), leaf(values, dtype)).origins == origins


def test_an_origin_inside_a_callee_names_that_op(ops):
    found = gs.explain_op(ops.project, gs.to_tensor([[3e38]]), gs.ones([1, 1]))
    assert "`gate * sigmoid(gate) * up` of the op 'swiglu'" in found.origins[0]


def test_a_random_op_is_shown_with_the_draw_that_a_call_would_get():
    x = gs.ones([50])
    found = gs.explain_op(gs.nn.functional.dropout, x, 0.5)
    assert found.results[0].value.tolist() == gs.nn.functional.dropout(x, 0.5).tolist()


def test_what_cannot_be_explained_is_refused_with_the_cause(ops, tmp_path):
    x = gs.ones([2])
    with pytest.raises(TypeError, match="function of an op"):
        gs.explain_op("swiglu", x, x)
    with pytest.raises(TypeError, match="missing a required argument: 'up'"):
        gs.explain_op(ops.swiglu, x)
    with pytest.raises(ValueError, match="explain 'swiglu' instead"):
        gs.explain_op(ops.swiglu_, x, x)
    with pytest.raises(ValueError, match=r"written in C\+\+"):
        gs.explain_op(gs.exp, x)
    with pytest.raises(ValueError, match=r"of its shape, \[2\], got shape \[3\]"):
        gs.explain_op(ops.swiglu, x, x, grad_outputs=gs.ones([3]))
    copy = Path(shutil.copy(REGISTRY, tmp_path / "edited.yaml"))
    loaded = gs.load_ops(copy)
    copy.write_text("")
    with pytest.raises(ValueError, match="has changed since 'relu' was loaded"):
        gs.explain_op(loaded.relu, x)


def test_the_command_reads_literals_and_files(command, tmp_path):
    np.save(tmp_path / "x.npy", np.array([3.0, 4.0, 0.0, 0.0]))
    arguments = [f"x={tmp_path / 'x.npy'}", "--grad", "mask=[true, true, false, true]", "epsilon=0"]
    status, output, _ = command("explain", REGISTRY, "masked_norm", *arguments)
    assert status == 0
    assert "  root = sqrt(row_mean(kept * kept) + epsilon)\n    float64[1] [2.5]\n" in output
    assert "Gradients:\n  x: float64[4]" in output
    assert (
        "x: float32[2] [ 3., 96.]"
        in command("explain", REGISTRY, "relu", "x=[1,4]", "grad=[1,2]")[1]
    )
    assert "out: float32[2, 2]" in command("explain", REGISTRY, "project")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gaet=1"], "did you mean 'gate'"),
        (["gate=1"], "needs the argument 'up'"),
        (["[1,2]"], "NAME=VALUE"),
        (["gate=[1,", "2]"], "in quotes"),
        (["gate=[[1],[2,3]]", "up=1"], "lists of equal lengths"),
        (["gate=__import__('os')", "up=1"], "cannot read the value of 'gate'"),
        (["gate=1", "gate=2"], "given twice"),
    ],
)
def test_the_command_names_a_bad_argument(command, arguments, message):
    status, _, errors = command("explain", REGISTRY, "swiglu", *arguments)
    assert status == 1 and message in errors
