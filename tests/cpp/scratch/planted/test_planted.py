"""The generated gradient tests can fail: they catch each mistake planted in ops.yaml."""

import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parents[4] / "build/tests/cpp/scratch/planted/planted_tests"
FIRST = "gradients match finite differences"
SECOND = "second derivatives match finite differences"


def run(op, check):
    return subprocess.run([PROGRAM, f"{op}: {check}"], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("op", "check"), [("sound", FIRST), ("sound", SECOND), ("wrong_at_second_order", FIRST)]
)
def test_a_right_derivative_passes(op, check):
    result = run(op, check)
    assert result.returncode == 0
    assert "All tests passed" in result.stdout


@pytest.mark.parametrize(
    ("op", "check", "culprit"),
    [
        ("wrong_sign", FIRST, 0),
        ("slightly_wrong_in_y", FIRST, 1),
        ("wrong_at_second_order", SECOND, 0),
    ],
)
def test_a_wrong_derivative_is_caught_at_its_input(op, check, culprit):
    result = run(op, check)
    assert result.returncode > 0
    assert f"gradient of input {culprit} " in result.stdout
    assert ", expected " in result.stdout
