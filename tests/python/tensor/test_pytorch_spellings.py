"""PyTorch's spellings for tensors and ops give PyTorch's result, or say what to write."""

import copy
import importlib
import json
import pickle

import numpy as np
import pytest

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith.static import InputSpec

A = np.arange(24, dtype="float32").reshape(2, 3, 4)


def run(code):
    return eval(code, {"gs": gs, "F": F, "x": gs.to_tensor(A)})


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x.view(x.size(0), -1)", A.reshape(2, -1)),
        ("gs.reshape(x, -1, 1)", A.reshape(-1, 1)),
        ("x.view(x.size()[:-1] + (2, 2))", A.reshape(2, 3, 2, 2)),
        ("x.permute(0, 2, 1)", A.transpose(0, 2, 1)),
        ("x[0].permute(0, 1)", A[0]),
        ("x[0].transpose(0, 1)", A[0].T),
        ("x[0].transpose([0, 1])", A[0]),
        ("gs.transpose(x, dim0=-2, dim1=0)", A.swapaxes(0, 1)),
        ("x.repeat(2, 1, 3)", np.tile(A, (2, 1, 3))),
        ("x[:1].expand(5, -1, -1)", np.broadcast_to(A[:1], (5, 3, 4))),
        ("gs.cat((x, x), dim=1)", np.concatenate([A, A], 1)),
        ("gs.sum(input=x, dim=(0, 2), keepdims=True)", A.sum((0, 2), keepdims=True)),
        ("x.amax(dim=1) + gs.amin(x, dim=1)", A.max(1) + A.min(1)),
        ("x.var(dim=1)", A.var(1, ddof=1)),
        ("x.flatten(start_dim=1)", A.reshape(2, -1)),
        ("x.clamp(min=3).clamp_(max=5)", A.clip(3, 5)),
        ("gs.add(x, other=x).ge(9)", A + A >= 9),
        ("F.mse_loss(x, target=x + 2)", np.float32(4)),
        ("gs.zeros(2, 3)", np.zeros((2, 3), "float32")),
        ("gs.ones(2, 3, 4, dtype=gs.long, device=x.device)", np.ones((2, 3, 4), "int64")),
        ("gs.full(size=(2,), fill_value=1, dtype=gs.float)", np.ones(2, "float32")),
        ("gs.arange(3, device='cpu')", np.arange(3)),
        ("gs.tensor([1], device=gs.device('cpu')).to(x, non_blocking=True)", np.ones(1, "float32")),
    ],
)
def test_a_spelling_gives_pytorchs_result(code, expected):
    np.testing.assert_array_equal(run(code).numpy(), expected, strict=True)


@pytest.mark.parametrize(
    "code",
    [
        "gs.randn(2, 3, requires_grad=True)",
        "gs.zeros_like(x.requires_grad_(), requires_grad=True)",
        "gs.tensor([1.0], requires_grad=True)",
        "gs.to_tensor([1.0], device='cpu', requires_grad=True)",
    ],
)
def test_requires_grad_makes_a_leaf(code):
    leaf = run(code)
    (leaf * 2).sum().backward()
    assert leaf.is_leaf and (leaf.grad == 2).all()
    assert not run(code.replace("=True", "=False")).requires_grad


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("x.max(dim=1)", r"^max: .*argmax\(axis=d\)"),
        ("gs.min(x, x)", r"^min: .*minimum\(x, y\)"),
        ("x.sort(dim=1)", "argsort"),
        ("x.median(dim=1)", "kthvalue"),
        ("x.split(2, dim=2)", "size of a part"),
        ("x.gather(1, x.long())", "take_along_axis"),
        ("x.scatter(1, x.long(), x)", "put_along_axis"),
        ("x.equal(other=x)", "equal_all"),
        ("F.linear(input=x, weight=x[0])", r"weight\.T"),
        ("x.index_select(0, gs.arange(1))", "write dim= and index="),
        ("x.var(correction=0)", "unbiased=False"),
        ("x.sum(1, True)", "keepdim="),
        ("x.sum(axis=0, dim=1)", "'axis' twice"),
        ("x.transpose(2, 0, 1)", "^transpose: .*one list"),
        ("x.exp(requires_grad=True)", r"requires_grad_\(\)"),
        ("gs.Tensor(2, 3)", r"empty\(2, 3\)"),
        ("gs.zeros(2, 3.0)", "^zeros: 'dtype' must be"),
        ("gs.arange(3, requires_grad=True)", "^arange: .*float dtype, got int64"),
        ("gs.zeros(2, requires_grad='no')", "'requires_grad' must be a bool"),
    ],
)
def test_a_call_with_another_meaning_says_what_to_write(code, advice):
    with pytest.raises(TypeError, match=advice):
        run(code)


def test_optim_can_be_imported():
    assert importlib.import_module("gradsmith.optim") is gs.optim is gs.optimizer


def test_as_tensor_shares_memory_and_history():
    array, leaf = np.zeros(2), gs.ones(2, requires_grad=True)
    gs.as_tensor(array, device="cpu").add_(1)
    gs.as_tensor(leaf, gs.double).sum().backward()
    assert array.tolist() == leaf.grad.tolist() == [1, 1]


def test_repeat_is_no_function_since_numpys_has_another_meaning():
    assert not hasattr(gs, "repeat")
    assert np.repeat(gs.arange(2), 2).tolist() == [0, 0, 1, 1]


def test_a_star_import_leaves_pythons_number_types_alone():
    assert not {"int", "float"} & set(gs.__all__)


def test_a_tensor_may_have_an_attribute_of_its_own_called_device():
    x = gs.ones([1])
    assert x.device == (place := x.place)
    x.device = "mine"
    assert x.device == "mine" and x.place == place


def test_size_is_an_int():
    size = gs.zeros([2, 3]).size
    assert (size + 1, json.dumps(size), {6: "a"}[size], f"{size!r}") == (7, "6", "a", "6")
    assert np.zeros(size).shape == (6,) and np.array(size).dtype == np.int64
    assert type(pickle.loads(pickle.dumps(size))) is type(copy.deepcopy(size)) is int


def test_size_does_not_widen_a_numpy_dtype():
    size = gs.zeros([2, 2]).size
    for result in (A / size, size * A, np.float32(1) / size, np.minimum(A, size)):
        assert result.dtype == np.float32
    scaled = A.astype("int8")
    scaled *= size
    assert (scaled == 4 * A).all() and np.sqrt(size) == 2 and np.prod(size) == 4


@pytest.mark.parametrize("name", ["a.safetensors", "a.pdparams"])
def test_size_can_be_saved(name, tmp_path):
    x = gs.zeros([2, 3])
    gs.save({"count": x.size, "shape": x.size()}, tmp_path / name)
    assert gs.load(tmp_path / name) == {"count": 6, "shape": (2, 3)}


def test_size_can_be_called():
    x = gs.zeros([2, 3])
    assert x.size() == (2, 3) and x.size() == x.shape and x.shape[1:] == x.size()[1:]
    assert x.size() != [3, 2] and x.size(-1) == x.size(dim=1) == 3
    with pytest.raises(IndexError, match=r"axis 2 is out of range for shape \[2, 3\]"):
        x.size(2)


def test_a_trace_keeps_a_dynamic_size_through_every_spelling(tmp_path):
    class Model(gs.nn.Layer):
        def forward(self, x):
            rows = x.view(x.size(0), -1) + gs.ones(x.size(0), 1)
            rows = rows + gs.ones(x.size()[0], 12, device=x.device)
            return rows.transpose(0, 1).sum(dim=0) / x.size

    gs.jit.save(Model(), tmp_path / "model", input_spec=[InputSpec([None, 3, 4])])
    loaded = gs.jit.load(tmp_path / "model")
    for batch in (1, 5):
        assert loaded(gs.ones([batch, 3, 4])).tolist() == pytest.approx([3 / batch] * batch)
