"""`gradsmith test` fails every subtly wrong op of a corpus, and no right one.

The tests of the other subcommands on ops with `shapes` are here too, since they share its build.
"""

import contextlib
import io
import re
from pathlib import Path

import pytest
import yaml
from devices import DEVICE

from gradsmith._command import main

CORPUS = Path(__file__).with_name("corpus")
RIGHT, WRONG = (
    [
        entry
        for path in sorted(CORPUS.glob(f"{kind}*"))
        for entry in yaml.safe_load(path.read_text())
    ]
    for kind in ("right", "wrong")
)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.yaml"
    path.write_text("\n".join(each.read_text() for each in sorted(CORPUS.glob("*.yaml"))))
    return path


@pytest.fixture(scope="module")
def report(registry):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["test", str(registry), "--device", DEVICE]) == 1
    return output.getvalue()


def failures(report, name):
    """The text under each failed check of an op, by the first word of the check's title."""
    return dict(re.findall(rf"^FAILED {name}: (\w+).*\n((?: .*\n)*)", report, re.MULTILINE))


@pytest.mark.parametrize("name", [entry["op"] for entry in RIGHT])
def test_a_right_op_passes(report, name):
    assert f"ok     {name}: values" in report
    assert failures(report, name) == {}


@pytest.mark.parametrize(("name", "check"), [(entry["op"], entry["doc"]) for entry in WRONG])
def test_a_wrong_op_fails_with_two_numbers(report, name, check):
    found = failures(report, name)
    assert list(found) == [check]
    assert re.search(r"from autograd, but \S+ from central|, but should be ", found[check])


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        (
            "clip_passes_all",
            [
                "with x=float64(6.006)",
                "the derivative of out by x is 1 from autograd, but 0 from central differences",
            ],
        ),
        (
            "shifted_threshold",
            [
                "with x=float64(300.3)",
                "the derivative of out by x is 0 from autograd, but 0.01 from",
            ],
        ),
        ("wrong_above_twenty", ["with x=float64(20.02)", "out is 20.0, but should be 20.02"]),
        (
            "second_order_far_out",
            ["with x=float64(30.03)", "at order 2, the derivative of grad_x by x is 0"],
        ),
    ],
)
def test_a_failure_shows_one_element_in_float64_beside_the_threshold(report, name, lines):
    (text,) = failures(report, name).values()
    for line, start in zip(text.splitlines(), lines, strict=False):
        assert line.strip().startswith(start)


def test_a_failure_stays_inside_the_samples_range(report):
    (text,) = failures(report, "wrong_inside_its_range").values()
    assert 9900**0.5 < float(re.search(r"x=float64\((.*)\)", text)[1]) <= 100


def test_drawn_calls_fit_the_patterns(command, registry):
    names = ["rotated_pairs", "next_label_loss", "block_codes"]
    status, output, _ = command("test", registry, "--vary", "--only", *names)
    assert status == 0, output
    assert re.findall(r"(\w+): values on drawn arguments", output) == names


def test_explain_names_the_axes(command, registry):
    output = command("explain", registry, "block_codes", "x=[1, -127, 0, 0]", "block=2")[1]
    assert "  s = row_max(abs(x), 'block') / 127\n    float32[n=2] [1., 0.]\n" in output
    assert "codes: int8[(n block)=4]" in output
    assert "A NaN arises in `x / s`, at [n=1, block=0], as 0 / 0." in output


def test_bench_grows_the_named_axes_or_takes_a_shape(command, registry):
    output = command("bench", registry, "--only", "next_label_loss", "--size", 256)[1]
    assert "logits[16, 16], label[16]" in output
    assert len(re.findall(r"ms +[\d.]+ ms +[\d.]+x$", output, re.MULTILINE)) == 2
    output = command("bench", registry, "--only", "rotated_pairs", "--shape", "x=2,5,7,6")[1]
    assert "x[2, 5, 7, 6], angle[3, 7], gain[2, 5]" in output


def test_an_error_of_the_op_is_a_message_and_stops_no_other_op(command, write):
    path = write(
        "raises.yaml",
        "- {op: f, args: (Tensor x), composite: 'sum(x, -1)', backward: {x: grad}}\n"
        "- {op: g, args: '(Tensor x, int axis = 0)', composite: 'cumsum(x, axis)'}\n",
    )
    output = command("bench", path, "--size", 64)[1]
    assert "f  not timed" in output and "g  and backward" in output
    status, _, errors = command("explain", path, "g", "x=[1, 2]", "axis=3")
    assert status == 1 and errors.startswith("error: ")
