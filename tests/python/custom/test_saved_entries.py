"""A saved program takes a loaded op whose entry computes the same, however it is written."""

import json
from pathlib import Path

import pytest

import gradsmith as gs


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
