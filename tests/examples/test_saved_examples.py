"""The examples' models, saved and then run at other sizes than the recorded ones."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.static import InputSpec

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def names_of(monkeypatch):
    def run(path):
        monkeypatch.setattr(sys, "path", [str((EXAMPLES / path).parent), *sys.path])
        return runpy.run_path(str(EXAMPLES / path))

    return run


def small_gpt2(names):
    sizes = {"n_embd": 12, "n_head": 3, "n_layer": 2, "n_positions": 16, "vocab_size": 20}
    return names["GPT2"](names["Config"](**sizes))


MODELS = {
    "fashion_mnist/train.py": (lambda names: names["make_model"](), [[None, 784]]),
    "fashion_mnist/cnn.py": (lambda names: names["make_model"](), [[None, 1, 28, 28]]),
    "resnet/resnet.py": (lambda names: names["ResNet18"](5, (4, 6, 8, 10)), [[None, 3, 40, 40]]),
    "gpt2/gpt2.py": (small_gpt2, [[None, None]]),
    "burgers/solve.py": (lambda names: names["Solution"](), [[None], [None]]),
    "paddle_script/train.py": (lambda names: names["Reader"](), [[None, 1, 8, 24]]),
}


@pytest.mark.parametrize("path", MODELS)
def test_a_loaded_model_gives_the_originals_results_and_gradients(path, names_of, tmp_path):
    make, shapes = MODELS[path]
    model, dtype = make(names_of(path)), "int64" if "gpt2" in path else "float32"
    gs.jit.save(model, tmp_path / "model", [InputSpec(shape, dtype) for shape in shapes])
    loaded = gs.jit.load(tmp_path / "model")
    for size, training in ((1, False), (5, False), (3, True)):
        sizes = [[size if each is None else each for each in shape] for shape in shapes]
        inputs = [(gs.rand(each) * 10).astype(dtype) for each in sizes]
        found = []
        for each in (model, loaded):
            gs.seed(size)
            result = each.train(training)(*inputs)
            trained = [parameter for parameter in each.parameters() if parameter.trainable]
            found.append([result, *gs.grad(result.square().sum(), trained)])
        for expected, actual in zip(*found, strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


def test_the_residual_of_burgers_equation_is_saved_with_its_derivatives(names_of, tmp_path):
    names = names_of("burgers/solve.py")
    model, points = names["Solution"](), gs.rand([7, 2])
    gs.jit.save(lambda x: names["residual"](model, x), tmp_path / "m", [InputSpec([None, 2])])
    with gs.no_grad():
        found = gs.jit.load(tmp_path / "m")(points)
    np.testing.assert_array_equal(found, names["residual"](model, points))
    assert found.stop_gradient
