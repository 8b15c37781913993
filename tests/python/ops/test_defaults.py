"""Leaving an argument out is the same as giving the default that the op's signature shows."""

import inspect

import numpy as np
import pytest

import gradsmith as gs
from gradsmith._codegen.back import cases
from gradsmith._codegen.driver import load_library
from gradsmith._command.loaded import runnable
from gradsmith._extension.generate import REGISTRY
from gradsmith._testing.samples import Case, mapped
from gradsmith._testing.values import Subject

OPS = {
    name: op
    for name, op in load_library(REGISTRY).ops.items()
    if op.entry.is_public and any(param.has_default for param in op.entry.params)
}


def outcome(function, arguments):
    gs.seed(0)
    try:
        found = function(
            **{k: mapped(gs.to_tensor, np.ndarray, [v])[0] for k, v in arguments.items()}
        )
    except (TypeError, ValueError, IndexError) as error:
        return str(error).partition("; called with")[0]  # That lists only the given arguments.
    found = found if isinstance(found, list | tuple) else [found]
    return [(each.dtype, each.shape, each.numpy().tobytes()) for each in found]


@pytest.mark.parametrize("name", OPS)
def test_an_omitted_argument_has_its_default(name):
    op, function = OPS[name], getattr(gs._C, name)
    samples = [Case(runnable(op, each).args, may_refuse=True) for each in cases.cases(op)]
    accepted = op.entry.dtypes.accepted
    dtype = "float32" if "float32" in accepted else accepted[0]
    _, values = next(Subject(function, None, samples).calls(dtype))
    given = {param.name: value for param, value in zip(op.entry.params, values, strict=True)}
    assert isinstance(outcome(function, given), list)
    shown = inspect.signature(function).parameters
    for key in (param.name for param in op.entry.params if param.has_default):
        others = {k: v for k, v in given.items() if k != key}
        assert outcome(function, others) == outcome(function, others | {key: shown[key].default}), (
            key
        )
