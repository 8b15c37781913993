"""`gradsmith test` and `gradsmith bench` with `--framework`."""

import re
import sys

import pytest

from gradsmith._command import main
from gradsmith._command.frameworks.in_torch import TorchDriver

OPS = ["swiglu", "grow", "spread", "noisy", "count"]


@pytest.mark.parametrize(
    ("framework", "title", "own_check"),
    [("torch", "PyTorch", "torch.library.opcheck"), ("jax", "JAX", "jax.vmap")],
)
def test_test_and_bench(run, corners, framework, title, own_check):
    options = [corners, "--framework", framework, "--only"]
    printed = run([sys.executable, "-m", "gradsmith", "test", *options, *OPS])
    assert f"ok     grow: in {title}: values and gradients at two orders\n" in printed
    assert f"ok     noisy: in {title}: gradients, with the same random numbers\n" in printed
    assert f"ok     count: in {title}: {own_check}\n" in printed
    printed = run([sys.executable, "-m", "gradsmith", "bench", "--size", "999", *options, "grow"])
    assert f"runs in {title}" in printed and re.search(r"grow +and backward .* ms .*x\n", printed)


def test_a_gradient_that_differs_in_the_framework_fails(corners, monkeypatch, capsys):
    right = TorchDriver.grad

    def doubled(*args, **keywords):
        return [2 * each for each in right(*args, **keywords)]

    monkeypatch.setattr(TorchDriver, "grad", doubled)
    assert main(["test", str(corners), "--framework", "torch", "--only", "grow"]) == 1
    printed = capsys.readouterr().out
    assert "FAILED grow: in PyTorch: values" in printed and "first derivative by 'x' has" in printed
