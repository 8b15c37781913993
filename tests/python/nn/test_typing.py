"""For a type checker, `layer(...)` has the signature of `forward`."""

import subprocess
import sys

PROGRAM = """
from collections.abc import Callable
from typing import Any, assert_type

from gradsmith import Tensor, nn


class Net(nn.Module):
    def forward(self, x: Tensor, *, scale: float = 1.0) -> tuple[Tensor, int]:
        return x * scale, 1


class Child(Net): ...


def use(x: Tensor, unknown: nn.Layer) -> Callable[[Tensor], Tensor]:
    assert_type(nn.Linear(2, 3)(x), Tensor)
    assert_type(nn.MSELoss()(x, label=x), Tensor)
    assert_type(Child().eval().requires_grad_()(x, scale=2), tuple[Tensor, int])
    assert_type(unknown(x, 1, key=2), Any)
    # In strict mode, a comment that ignores no error is itself an error.
    Net()("text")  # type: ignore[arg-type]
    Net()(x, scael=2)  # type: ignore[call-arg]
    nn.MSELoss()(x)  # type: ignore[call-arg]
    nn.Lineer  # type: ignore[attr-defined]
    return nn.ReLU()
"""


def test_mypy_checks_a_call_against_forward(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM, encoding="utf-8")
    # NumPy's stubs would take most of the time.
    settings = "[mypy]\nstrict = True\n[mypy-numpy.*]\nfollow_imports = skip\n"
    (tmp_path / "mypy.ini").write_text(settings + "follow_imports_for_stubs = True\n", "utf-8")
    command = [sys.executable, "-m", "mypy", "program.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
