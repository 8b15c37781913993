"""A saved program takes a loaded op whose entry computes the same, however it is written."""

import json
from pathlib import Path

import pytest

import gradsmith as gs
from gradsmith.jit._entries import compute_the_same


@pytest.fixture
def load_with(tmp_path):
    """Loads a program of `project`, as if one of its entries had been written otherwise."""
    ops = gs.load_ops(Path(__file__).with_name("ops.yaml"))
    x = gs.ones([2, 2])
    gs.jit.save(lambda x: ops.project(x, x), tmp_path / "model", [x])
    content = json.loads((tmp_path / "model.json").read_text())["content"]
    (stored,) = content["methods"]["forward"]["variants"]["eval"]["program"]["custom_ops"]

    def load(entry, *, of_callee=False):
        if of_callee:
            stored["calls"][0]["entry"] = entry
        else:
            stored.pop("calls", None)  # Not every file of version 1 has them.
            stored["entry"] = entry
        (tmp_path / "model.json").write_text(gs._C._seal_json(json.dumps(content)))
        assert (gs.jit.load(tmp_path / "model")(x) == ops.project(x, x)).all()

    return load


PROJECT = "- op: project\n  args: (Tensor x, Tensor weight)\n  composite: swiglu(x @ weight, 2)\n"
SWIGLU = (
    "- op: swiglu\n  args: (Tensor gate, Tensor up)\n  elementwise: gate * sigmoid(gate) * up\n"
)


@pytest.mark.parametrize(
    "entry",
    [
        PROJECT,
        PROJECT + "  doc: Another text.\n  reference: none\n  samples: *elsewhere\n",
        PROJECT.replace("swiglu(x @ weight, 2)", "|  # Gated.\n    swiglu((x@weight),2)  # Twice."),
        "- {composite: 'swiglu(x @ weight, 2)', args: '( Tensor x,Tensor weight )', op: project}\n",
    ],
)
def test_text_and_layout_make_no_difference(entry, load_with):
    load_with(entry)


@pytest.mark.parametrize(
    "entry",
    [
        PROJECT.replace(", 2)", ", 3)"),
        PROJECT.replace("x, Tensor weight", "weight, Tensor x"),
        PROJECT + "  amp: fp32\n",
        "- [",
    ],
)
def test_what_changes_the_results_is_refused(entry, load_with):
    with pytest.raises(ValueError, match="first give load_ops a file with this entry"):
        load_with(entry)


def test_the_entries_that_it_calls_count_too(load_with):
    load_with(SWIGLU, of_callee=True)
    with pytest.raises(ValueError, match=r"- op: swiglu\n.*\n.*tanh"):
        load_with(SWIGLU.replace("sigmoid", "tanh"), of_callee=True)


def test_a_stored_entry_may_have_a_name_that_the_generator_refuses(load_with):
    load_with(
        SWIGLU.replace("gate * sig", "|\n    unused = up * up\n    gate * sig"), of_callee=True
    )


def entry(key, body, rest=""):
    lines = body.replace("; ", "\n    ")
    return f"- op: f\n  args: (Tensor x, Tensor y, int n)\n  {key}: |\n    {lines}\n  {rest}\n"


RULE = "backward: {x: grad * out * t}"


@pytest.mark.parametrize(
    ("key", "stored", "loaded", "rests"),
    [
        ("elementwise", "x * y", "_ = n; x * y", ("", "")),
        ("elementwise", "a = sin(x); b = a * a; x * y", "x * y", ("", "")),
        ("composite", "a = sin(x); x", "a = sin(x); _ = a; x", ("", "")),
        ("composite", "a, b = topk(x, n); a", "a, _ = topk(x, n); a", ("", "")),
        ("elementwise", "(x ^ y) & ~x", "logical_and(logical_xor(x, y), logical_not(x))", ("", "")),
        ("composite", "max(x, 0)", "max(x, axis=0)", ("", "")),
        ("elementwise", "t = y; out = 2 * x; out * t", "t = y; a = 2 * x; a * t", (RULE, RULE)),
        ("elementwise", "x - y", "x - y", ("inplace: x", "inplace: x\n  update: true")),
        ("elementwise", "t = y; exp(x)", "t = y; exp(x)", (RULE, RULE + "\n  overflows: true")),
        (
            "elementwise",
            "x > y",
            "x > y",
            ("dtypes: all -> bool\n  " + RULE, "dtypes: all -> bool"),
        ),
    ],
)
def test_a_remedy_that_keeps_the_results_keeps_a_program_open(key, stored, loaded, rests):
    assert compute_the_same(entry(key, stored, rests[0]), entry(key, loaded, rests[1]))


@pytest.mark.parametrize(
    ("key", "stored", "loaded", "rest"),
    [
        ("elementwise", "x ^ y", "x ** y", ""),
        ("composite", "x ^ y", "logical_xor(x, y)", ""),
        ("composite", "max(x, 0)", "maximum(x, 0)", ""),
        ("composite", "a = add_(x, y); x", "x", ""),
        ("composite", "a, b = topk(x, n); a", "a, b = topk(x, n); b", ""),
        ("elementwise", "a = x * x; -0.5 * x", "x * x - 0.5 * x", ""),
        ("elementwise", "t = y; x * y", "t = x; x * y", RULE),
        ("elementwise", "t = y; a = x; t - a", "a = y; t = x; a - t", RULE),
    ],
)
def test_a_remedy_that_changes_the_results_does_not(key, stored, loaded, rest):
    assert not compute_the_same(entry(key, stored, rest), entry(key, loaded, rest))


@pytest.mark.parametrize(
    ("lines", "stored", "renamed"),
    [
        ('composite: {}(x, "float64") * 2', "_as", "_as_dtype"),
        ("elementwise: x * x\n  backward:\n    x: {}(grad, 2 * x)", "_weigh", "_multiply_no_nan"),
        ("infer: {}(x, x, [2], [0])\n  kernel: f", "spread", "scatter_add"),
        ("view: {}(x, [2, 3], 0, True)", "unreduce", "expand_reduced"),
    ],
)
def test_a_call_may_follow_a_rename_in_the_library(lines, stored, renamed):
    calling = f"- op: f\n  args: (Tensor x)\n  {lines}\n".format
    assert compute_the_same(calling(stored), calling(renamed))
    assert not compute_the_same(calling(stored), calling("_divide_or_zero"))


def test_a_formula_that_called_a_removed_op_may_be_written_anew():
    calling = "- op: f\n  args: (Tensor x{})\n  composite: {}\n".format
    stored = calling("", "_straight_through(round(x), x)")
    assert compute_the_same(stored, calling("", "x + detach(round(x) - x)"))
    assert not compute_the_same(stored, calling(", int n = 1", "x + detach(round(x) - x)"))
    assert not compute_the_same(stored, calling("", "_straight_through(floor(x), x)"))
