"""The Mamba and Llama blocks, with the gallery's ops and with ordinary ones."""

import importlib
import sys

import numpy as np
import pytest
from devices import DEVICE

import gradsmith as gs


@pytest.fixture(scope="module")
def train(registry):
    """The script, which must not leave its common name to the tests of other examples."""
    names = ("train", "blocks", "unfused")
    others = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(registry.parent)
        module = importlib.import_module("train")
    for name in names:
        del sys.modules[name]
    sys.modules.update(others)
    return module


@pytest.mark.parametrize("block", ["mamba", "llama"])
def test_the_loss_and_every_gradient_match_the_unfused_form(train, ops, block):
    gs.set_default_dtype("float64")
    tokens, labels = (each[:2] for each in train.batch(np.random.default_rng(0)))
    runs = []
    for each in (ops, train.unfused):
        gs.seed(0)
        model = train.LanguageModel(each, block, train.VOCABULARY)
        loss = model(tokens, labels)
        runs.append([loss, *gs.grad(loss, list(model.parameters()))])
    for fused, unfused in zip(*runs, strict=True):
        assert unfused.abs().max() > 1e-6
        np.testing.assert_allclose(fused.numpy(), unfused.numpy(), 1e-9, 1e-12)


@pytest.mark.cpu_only("the emulation takes minutes to train")
def test_the_script_trains_both_forms_alike(train, ops, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["train.py", "--steps=76", f"--device={DEVICE}"])
    train.main()
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    table = np.array([line[1:] for line in lines if line[0].isdigit()], float).reshape(2, 4, 2)
    for fused, unfused in table.transpose(0, 2, 1):
        # Guessing among the eight tokens has a loss of log(8), which is 2.08.
        assert fused[0] > 2 and fused[-1] < 1
        np.testing.assert_allclose(fused, unfused, atol=0.01)
