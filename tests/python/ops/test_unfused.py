"""Every formula of the library gives the op's results when Python runs it op by op."""

from pathlib import Path

import numpy as np
import pytest

import gradsmith as gs
from gradsmith._codegen.back.cases import cases
from gradsmith._codegen.driver import load_library
from gradsmith._command.loaded import runnable
from gradsmith._testing.samples import listed, mapped
from gradsmith._testing.unfused import Ops, Watcher, has_steps, run_unfused
from gradsmith._testing.values import Subject

LIBRARY = load_library(Path(__file__).parents[3] / "ops.yaml")
OPS = Ops(LIBRARY, gs._C)


@pytest.mark.parametrize("name", [name for name, op in LIBRARY.ops.items() if has_steps(op)])
def test_op_by_op_equals_the_op(name):
    op = LIBRARY.ops[name]
    samples = [runnable(op, case) for case in cases(op) if case.is_sample]
    subject = Subject(OPS.function(op.entry), None, samples)
    calls = list(subject.calls(op.entry.dtypes.accepted[-1]))
    assert calls
    for _, args in calls:
        expected = subject.run(args)
        tensors = mapped(gs.to_tensor, np.ndarray, args)
        gs.seed(7)
        for found, wanted in zip(
            listed(run_unfused(OPS, op, tensors, Watcher())), expected, strict=True
        ):
            assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(found.numpy(), wanted.numpy(), 1e-9, 1e-12)
