"""generated/relu shows all that the generator writes for one op."""

import re

from codegen.__main__ import main
from codegen.render import render_specimen

REGENERATE = ".venv/bin/python -m codegen ops.yaml --specimen relu --out generated/relu"


def contents(folder):
    return {path.name: path.read_text("utf-8") for path in folder.iterdir() if path.is_file()}


def test_the_specimen_is_current(root, tmp_path):
    assert main([str(root / "ops.yaml"), "--specimen", "relu", "--out", str(tmp_path)]) == 0
    stale = f"generated/relu is out of date. Regenerate it with: {REGENERATE}"
    assert contents(root / "generated/relu") == contents(tmp_path), stale


def test_a_specimen_holds_one_op_and_the_references_that_it_needs(compile_text):
    compiled = compile_text("""
        - {op: helper, args: (Tensor x), elementwise: sin(x)}
        - {op: shown, args: (Tensor x), elementwise: helper(x)}
    """)
    tests = render_specimen(compiled, "shown")["test_ops.py"]
    assert "def _user_helper(" in tests
    assert re.findall(r"def test_(\w+)", tests) == ["values_of_shown", "replay_of_shown"]
