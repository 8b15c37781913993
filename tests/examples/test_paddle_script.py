"""The script written for Paddle, against losses recorded there, and the comparing command."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).resolve().parents[2] / "examples" / "paddle_script"

# What train.py prints with `import paddle` and `--dtype float64`, under paddlepaddle 3.3.1.
RECORDED = """
    2.2101991 2.1794760 2.1987502 2.1279078 2.2066193 2.0295127 1.8660717
    1.7696116 1.5320162 1.5039092 1.1519214 0.9342516 0.8745363 0.6513947
    0.6455094 0.4442018 0.3166859 0.3281875 0.2468974 0.2858557 1.6386299
"""
PADDLES = [float(each) for each in RECORDED.split()]


def test_the_script_gives_the_losses_that_it_gives_under_paddle(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["train.py", "--dtype=float64"])
    script = runpy.run_path(str(FOLDER / "train.py"))
    try:
        script["main"]()
    finally:
        script["paddle"].set_default_dtype("float32")
    losses = [float(each) for each in re.findall(r"loss (\S+)", capsys.readouterr().out)]
    np.testing.assert_allclose(losses, PADDLES, rtol=0, atol=1e-6)


def compare(tmp_path, program):
    """Runs compare.py with a stand-in for the peer's Python, which gets the script's path."""
    python = tmp_path / "bin" / "python"
    python.parent.mkdir()
    python.write_text(f"#!/bin/sh\n{program}\n")
    python.chmod(0o755)
    # In float32, another processor's rounding could change the winner of a pooling window.
    command = [sys.executable, FOLDER / "compare.py", "--paddle", tmp_path, "--dtype=float64"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def printing(losses):
    labels = [*(f"step {number}" for number in range(1, 21)), "evaluation"]
    return "\n".join(f"echo {a}: loss {b}" for a, b in zip(labels, losses, strict=True))


def test_the_peer_gets_a_script_in_which_only_the_import_differs(tmp_path):
    result = compare(tmp_path, f'cp "$1" "{tmp_path}/seen.py"\n{printing(PADDLES)}')
    assert result.returncode == 0, result.stderr
    assert re.search(r"step 20 +0\.2858557 +0\.285", result.stdout)
    ours, theirs = (
        path.read_text().splitlines() for path in (FOLDER / "train.py", tmp_path / "seen.py")
    )
    changed = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    assert changed == [("import gradsmith as paddle", "import paddle")]


@pytest.mark.parametrize("change", [1e-5, np.nan])
def test_a_loss_that_differs_fails_the_comparison(tmp_path, change):
    result = compare(tmp_path, printing(np.where(np.arange(21) == 6, change, 0) + PADDLES))
    assert result.returncode == 1 and "first at step 7" in result.stderr


def test_a_peer_that_fails_is_reported_with_its_message(tmp_path):
    result = compare(tmp_path, "echo No module named paddle >&2; exit 1")
    assert result.returncode == 1
    assert "No module named paddle" in result.stderr and "failed under paddle" in result.stderr
