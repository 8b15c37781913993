"""Files can be exchanged with `paddlepaddle`, where `tools/dev bench` has installed it."""

import subprocess

import numpy as np
import pytest
from stored import DTYPES, assert_same, counting

import gradsmith as gs
from tools.bench import peers
from tools.bench.remote import PEER_ENVIRONMENT

PADDLE = PEER_ENVIRONMENT / "paddle"
pytestmark = [
    pytest.mark.skipif(not PADDLE.exists(), reason="Paddle is not in .peers"),
    pytest.mark.unsanitized("Paddle's process fails AddressSanitizer at its exit"),
]

PADDLES_DTYPES = [dtype for dtype in DTYPES if "float8" not in dtype]
# Both libraries run this, each under the name `lib`.
TRAINING = """
def make(prefix):
    name = prefix.rpartition("/")[2]
    layer = lib.nn.Linear(3, 2, lib.ParamAttr(name + ".w"), lib.ParamAttr(name + ".b"))
    schedule = lib.optimizer.lr.ExponentialDecay(0.1, 0.5)
    return layer, schedule, lib.optimizer.Adam(schedule, parameters=layer.parameters())

def step(layer, schedule, optimizer):
    layer(lib.to_tensor([[1.0, -2.0, 0.5]])).tanh().sum().backward()
    optimizer.step()
    optimizer.clear_grad()
    schedule.step()

def start(prefix):
    layer, _, optimizer = parts = make(prefix)
    step(*parts), step(*parts)
    lib.save(layer.state_dict(), prefix + ".pdparams")
    lib.save(optimizer.state_dict(), prefix + ".pdopt")
    step(*parts)
    return layer

def resume(prefix):
    layer, _, optimizer = parts = make(prefix)
    layer.set_state_dict(lib.load(prefix + ".pdparams"))
    optimizer.set_state_dict(lib.load(prefix + ".pdopt"))
    step(*parts)
    return layer
"""
IN_PADDLE = f"""
import numpy as np, paddle as lib
{TRAINING}
layer = start("theirs")
lib.save([layer.weight, resume("ours").weight], "weights")
lib.jit.save(layer, "model", input_spec=[lib.static.InputSpec([None, 3])])
lib.save(layer.state_dict(), "model.pdparams")

flat, nested = lib.load("flat.pdparams"), lib.load("nested.pdparams")
assert list(flat) == {PADDLES_DTYPES} and nested["rest"] == (1, None)
for tensors in (flat, nested["tensors"]):
    for dtype, tensor in tensors.items():
        assert (str(tensor.dtype), tensor.name) == ("paddle." + dtype, "of_" + dtype)
        expected = np.minimum(np.arange(6) % 5, 1 if dtype == "bool" else 5).reshape(2, 3).T
        assert tensor.astype("float32").tolist() == expected.tolist()
for protocol in (2, 3, 4):
    lib.save(flat, f"flat{{protocol}}", protocol)
    lib.save(nested, f"nested{{protocol}}", protocol)
"""


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    """Paddle takes seconds to start, so one process does all of its part."""
    folder, ours = tmp_path_factory.mktemp("paddle"), {"lib": gs}
    exec(TRAINING, ours)
    ours["weight"] = ours["start"](str(folder / "ours")).weight
    ours["tensors"] = {dtype: counting(dtype, 2, 3).T for dtype in PADDLES_DTYPES}
    for dtype, tensor in ours["tensors"].items():
        tensor.name = f"of_{dtype}"
    gs.save(ours["tensors"], folder / "flat.pdparams")
    gs.save({"tensors": ours["tensors"], "rest": (1, None)}, folder / "nested.pdparams")
    (folder / "script.py").write_text(IN_PADDLE)
    command = [*peers.python(PADDLE), "script.py"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return folder, ours


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_every_dtype_goes_there_and_back(exchange, protocol):
    folder, ours = exchange
    flat, nested = gs.load(folder / f"flat{protocol}"), gs.load(folder / f"nested{protocol}")
    assert_same(flat, ours["tensors"])
    assert_same(nested, {"tensors": ours["tensors"], "rest": (1, None)})
    assert flat["int8"].name == nested["tensors"]["int8"].name == "of_int8"


def test_each_library_resumes_the_others_training(exchange):
    folder, ours = exchange
    theirs_uninterrupted, ours_resumed_there = gs.load(folder / "weights", return_numpy=True)
    theirs_resumed_here = ours["resume"](str(folder / "theirs")).weight.numpy()
    np.testing.assert_allclose(theirs_resumed_here, theirs_uninterrupted, atol=1e-6)
    np.testing.assert_allclose(ours_resumed_there, ours["weight"].numpy(), atol=1e-6)


def test_the_parameters_of_its_saved_program_are_read(exchange):
    folder, _ = exchange
    expected = {each.name: each for each in gs.load(folder / "model.pdparams").values()}
    assert_same(gs.load(folder / "model.pdiparams", names=expected), expected)
