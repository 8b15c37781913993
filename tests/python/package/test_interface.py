"""The public names, their signatures and docstrings, and `op_info`."""

import inspect

import pytest

import gradsmith as gs
import gradsmith.nn.functional as F

PACKAGES = [gs, gs.autograd, gs.io, gs.linalg, gs.nn, F, gs.nn.utils, gs.optimizer, gs.profiler]
PACKAGES += [gs.distributed, gs.jit, gs.static]
MODULES = [*PACKAGES, gs.metric, gs.nn.initializer, gs.optimizer.lr, gs.regularizer]


def public(owner):
    return {name for name in vars(owner) if not name.startswith("_")}


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_everything_public_has_a_docstring_and_a_signature(module):
    assert len(set(module.__all__)) == len(module.__all__)
    for value in (getattr(module, name) for name in module.__all__):
        assert value is gs.newaxis or value.__doc__, value
        if inspect.isroutine(value):
            inspect.signature(value)


@pytest.mark.parametrize("module", PACKAGES)
def test_a_package_shows_only_what_it_lists(module):
    # With these in `__all__`, `from gradsmith import *` would hide Python's own types.
    unlisted = {"float", "int"} if module is gs else set()
    assert public(module) == (set(module.__all__) | unlisted) - {"__version__"}


def test_every_member_of_tensor_is_documented():
    for name in public(gs.Tensor):
        member = getattr(gs.Tensor, name)
        assert member.__doc__, name
        if callable(member):
            assert next(iter(inspect.signature(member).parameters)) == "self"


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (gs.sum, "(x, axis=None, dtype=None, keepdim=False, *, name=None)"),
        (gs.matmul, "(x, y, transpose_x=False, transpose_y=False, *, name=None)"),
        (gs.argmax, "(x, axis=None, keepdim=False, dtype='int64', *, name=None)"),
        (F.leaky_relu, "(x, negative_slope=0.01, *, name=None)"),
        (gs.ones([1]).clip_, "(min=None, max=None, *, name=None)"),
    ],
)
def test_signatures_use_paddles_names(function, text):
    assert str(inspect.signature(function)) == text


def test_op_info_gives_the_facts_of_an_entry():
    info = gs.op_info("leaky_relu")
    assert info["args"] == {"x": "Tensor", "negative_slope": "float"}
    assert (info["body"], info["targets"], info["differentiable"]) == ("elementwise", [], True)
    assert "float32" in info["dtypes"] and "int32" not in info["dtypes"]
    assert info["entry"].startswith("- op: leaky_relu\n")
    assert set(info) == set(gs.OpInfo.__annotations__)
    assert gs.op_info("where_")["targets"] == ["x"]
    assert not gs.op_info("argmax")["differentiable"]


def test_op_info_gives_a_copy():
    gs.op_info("relu")["args"].clear()
    assert gs.op_info("relu")["args"]


def test_op_info_refuses_an_unknown_name():
    with pytest.raises(ValueError, match="'rellu'"):
        gs.op_info("rellu")


def test_op_names_lists_what_can_be_called():
    names = gs.op_names()
    assert names == sorted(names) and {"relu", "relu_", "fill_"} <= set(names)
    assert set(names) <= public(gs) | public(F) | public(gs.Tensor)


def test_the_import_loads_no_slow_module(run_python):
    """`dataclasses` is among them, because it imports `inspect`."""
    loaded = run_python("import sys; print(*sys.modules)").stdout.split()
    assert "gradsmith.nn" in loaded and not {"numpy", "yaml", "inspect"} & set(loaded)
