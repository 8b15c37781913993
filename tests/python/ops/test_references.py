"""Every op's reference holds for all of its arguments, and not only for its samples.

GRADSMITH_ATTRIBUTES, as COUNT or COUNT:SEED, is the number of accepted calls to draw for each
argument of each op.
"""

import os
from dataclasses import replace
from pathlib import Path

import pytest

import gradsmith as gs
from gradsmith._codegen.back.cases import cases
from gradsmith._codegen.driver import load_library
from gradsmith._codegen.ir.model import Devices
from gradsmith._command.loaded import Loaded, runnable
from gradsmith._command.test import run_tests
from gradsmith._testing.attributes import check_attributes, ignored_arguments
from gradsmith._testing.references import reference_of
from gradsmith._testing.values import Subject

pytestmark = pytest.mark.cpu_only("a GPU refuses an index or a value only after the call")

LIBRARY = load_library(Path(__file__).parents[3] / "ops.yaml")
# A drawn call may cancel more digits than a sample does.
SLACK = 256


def check(op, calls=8, seed=0):
    samples = [runnable(op, case) for case in cases(op) if case.is_sample]
    subject = Subject(gs._C._op_function(op.entry.name), reference_of(op, LIBRARY), samples, SLACK)
    check_attributes(op, LIBRARY, subject, calls, seed)


def with_reference(name, body):
    op = LIBRARY.ops[name]
    return replace(op, entry=replace(op.entry, reference=body))


def test_no_reference_ignores_an_argument():
    ignored = {name: ignored_arguments(op.entry) for name, op in LIBRARY.ops.items()}
    assert {name: names for name, names in ignored.items() if names} == {}


@pytest.mark.parametrize(
    "name", [name for name, op in LIBRARY.ops.items() if op.devices is not Devices.CUDA]
)
def test_the_op_agrees_with_its_reference_on_drawn_arguments(name):
    count, _, seed = os.environ.get("GRADSMITH_ATTRIBUTES", "8").partition(":")
    check(LIBRARY.ops[name], int(count), int(seed or 0))


@pytest.mark.parametrize(
    ("body", "ignored"),
    [
        ("return x", ["alpha"]),
        ("alpha = 0.5\nreturn alpha * x", ["alpha"]),
        ("alpha = abs(alpha)\nreturn alpha * x", []),
        ("del alpha\nreturn x", []),
        ("assert alpha == 1\nreturn x", []),
    ],
)
def test_an_argument_is_ignored_unless_it_is_read_or_deleted(body, ignored):
    assert ignored_arguments(with_reference("elu", body).entry) == ignored


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("elu", "return np.where(x > 0, x, 0.5 * np.expm1(x))"),
        ("elu", "del alpha\nreturn np.where(x > 0, x, 0.5 * np.expm1(x))"),
        ("elu", "assert alpha == 0.5\nreturn np.where(x > 0, x, 0.5 * np.expm1(x))"),
        ("slice", "return input[1:3, :-1]"),
        ("index_select", "return x[:, index] if axis else x[index]"),
        ("zeropad2d", "return pads.pad(x, padding, 'constant', 0, 'NCHW')"),
        ("bilinear", "return np.einsum('ni,kij,nj->nk', x1, weight, x2) + bias.ravel()"),
        ("max_pool2d", "return pooling.max_pool(x, 3, 2, 1, 'floor')"),
        ("nll_loss", "return loss.class_nll(input, label, weight, ignore_index, 'sum', 1)"),
    ],
)
def test_a_reference_that_holds_only_for_its_samples_is_caught(name, body):
    with pytest.raises(AssertionError, match=r"^with \w+="):
        check(with_reference(name, body))


def test_an_attribute_that_no_call_shows_to_matter_is_reported():
    # The op refuses every axis, so the branch that reads it is never checked.
    body = LIBRARY.ops["unique"].entry.reference.replace(
        "assert axis is None", "x = x if axis is None else 0"
    )
    with pytest.raises(AssertionError, match="showed an effect of 'axis'"):
        check(with_reference("unique", body))


def test_the_command_draws_arguments_only_on_request(monkeypatch, capsys):
    wrong = with_reference("slice", "return input[1:3, :-1]")
    loaded = Loaded(LIBRARY, gs._C, [wrong, LIBRARY.ops["elu"]])
    monkeypatch.setattr(Loaded, "of", lambda *_: loaded)
    assert run_tests(None, None)
    assert not run_tests(None, None, vary=True)
    output = capsys.readouterr().out
    assert "FAILED slice: values on drawn arguments\n       with input=" in output
    assert "ok     elu: values on drawn arguments\n" in output
