"""The sweep has rows for every op, and gradsmith can run each of them."""

from dataclasses import replace

import pytest

import gradsmith as gs
from tools.bench.errors import BenchError
from tools.bench.libraries import Column, Library
from tools.bench.sweep import forms, rows
from tools.bench.worker import Runner

CALLS = rows.calls()
OPS = sorted({rows.op_of(name) for name in CALLS})


def test_every_public_op_has_rows_or_no_counterpart():
    names = set(gs.op_names())
    variants = {name for name in names if name.endswith("_") and name[:-1] in names}
    assert sorted([*OPS, *forms.WITHOUT_COUNTERPART]) == sorted(names - variants)
    assert {form.op for form in forms.FORMS} <= names


def test_an_op_that_has_no_form_is_an_error(monkeypatch):
    monkeypatch.setattr(rows, "FORMS", [form for form in forms.FORMS if form.op != "cumsum"])
    with pytest.raises(BenchError, match="the sweep cannot call cumsum"):
        rows.calls()


def test_rows_follow_the_entry():
    chosen = rows.select(["bitwise_and", "acos/float32/*"])
    assert {name.split("/")[1] for name in chosen if "bitwise" in name} == {*rows.DTYPES[2:]}
    assert not any(call.backward for name, call in chosen.items() if "bitwise" in name)
    assert chosen["acos/float32/transposed/backward"].inputs["x"] == replace(
        forms.X, low=-0.9, high=0.9
    )
    with pytest.raises(BenchError, match="no row of the sweep matches 'absent'"):
        rows.select(["absent"])


@pytest.mark.parametrize("op", OPS)
def test_gradsmith_runs_the_first_row_of_each_op(op):
    call = next(call for name, call in CALLS.items() if rows.op_of(name) == op)
    results = Runner(Library(Column.GRADSMITH, gs, "")).prepare_call(call)
    assert not isinstance(results, str), results
    assert results["result 0"].values.size > 0
