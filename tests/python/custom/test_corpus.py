"""`gradsmith test` fails every subtly wrong op of a corpus, and no right one."""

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
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.yaml"
    path.write_text("\n".join(each.read_text() for each in sorted(CORPUS.glob("*.yaml"))))
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["test", str(path), "--device", DEVICE]) == 1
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
