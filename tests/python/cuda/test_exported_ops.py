"""The C interface on a GPU, called as another framework would: on a stream of its own.

The emulation runs queued work as late as it may, so a missing wait gives a wrong value.
"""

import ctypes
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from foreign_streams import DEVICE, Buffer, Stream
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith._codegen.exporting import describe, dtype_codes
from gradsmith._extension.binaries import Manifest
from gradsmith._extension.generate import compile_project
from gradsmith._extension.package import write_package
from gradsmith._extension.project import Project
from gradsmith._extension.toolchain import Toolchain
from gradsmith._frameworks import _binding
from gradsmith._frameworks.calls import Binary, Call, Framework, Kernel, Step
from gradsmith._frameworks.entries import Entry, Spec

REGISTRY = """
- op: pick
  args: (Tensor x, Tensor weight, Tensor index)
  shapes: {x: ... v, weight: v, index: ..., out: ...}
  dtypes: {default: floats, index: integers}
  rowwise: row_at(x * x * weight, index)
"""


def test_a_call_is_ordered_with_the_callers_stream(emulation, tmp_path):
    (path := tmp_path / "ops.yaml").write_text(REGISTRY)
    project = Project.of(path, None).for_framework("cpp", None)
    write_package(project, Toolchain.find(gpu=True), folder := tmp_path / "ops")
    framework = Framework(
        "cpp", Buffer, None, None, lambda n: np.dtype(getattr(ml_dtypes, n, n)), None
    )
    binary = Binary(folder / "libops.so", Manifest.label_in(folder), dtype_codes(), framework)
    entry = Entry.of(describe(compile_project(project).codes[0]))
    forward, stream = Call(Kernel(binary, entry), np.dtype("float32")), Stream(emulation)
    upload = partial(Buffer, stream)

    def run(call, values, *outputs):
        settings = (0, call.default_dtype, call.layout.words, outputs, 0, 0, stream.handle.value)
        _binding.run(call.kernel.target, values, *settings)

    x, weight, index = np.arange(6.0).reshape(2, 3), np.array([1.0, 2, 3]), np.array([2, 1])
    values, out = [upload(x), upload(weight), upload(index), None], upload(np.zeros(2))
    stream.call("set_device", 0)
    waits, current = emulation.emulation_waits(), ctypes.c_int(-1)
    run(forward, values, out)
    stream.call("get_device", ctypes.byref(current))
    assert (emulation.emulation_waits(), current.value) == (waits, 0)
    assert out.read().tolist() == [12, 32]  # The caller's stream has waited for the kernel.

    backward = forward.then(Step(False, (0,), (0, 1)))
    known = [*values, Spec((2,), x.dtype), upload(np.array([1.0, 10]))]
    of_x, of_weight = upload(np.zeros_like(x)), upload(np.zeros(3))
    run(backward, known, of_x, of_weight)
    gs.device.synchronize(gs.CUDAPlace(DEVICE))  # The kernel has waited for the caller's stream.
    assert_allclose(of_x.read(), [0, 0, 12, 0, 160, 0])
    assert_allclose(of_weight.read(), [0, 160, 4])

    run(backward.then(Step(False, (1,), (0,))), [*known, upload(np.ones(3))], of_x)
    assert_allclose(of_x.read(), [0, 0, 4, 0, 80, 0])

    # A kernel's error is raised by the first call after it has run.
    run(forward, [*values[:2], bad := upload(np.array([0, 3])), None], out)
    bad.read()
    with pytest.raises(IndexError, match="in an earlier call"):
        run(forward, values, out)
