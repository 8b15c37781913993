"""Runs ops through the C interface of the library that `gradsmith build` makes for C++."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..._codegen.exporting import describe, dtype_codes
from ..._extension.binaries import Manifest
from ..._extension.package import write_package
from ..._extension.project import Project
from ..._extension.toolchain import Toolchain
from ..._frameworks import _binding
from ..._frameworks.calls import Binary, Call, Framework, Kernel, Step
from ..._frameworks.entries import Argument, Entry
from ..._frameworks.functions import CONVERSIONS
from ..._testing.samples import Array
from ...device import get_device
from .driver import Driver, Task


class Buffer:
    """An array, with the methods through which the binding reads a tensor."""

    def __init__(self, array: Array) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def data_ptr(self) -> int:
        return self.array.ctypes.data

    def stride(self) -> list[int]:
        return [each // self.array.itemsize for each in self.array.strides]

    def get_device(self) -> int:
        return -1


def _value(argument: Argument, value: Any) -> Any:
    if value is None or isinstance(value, np.ndarray):
        return value if value is None else Buffer(value)
    return np.dtype(value) if argument.type == "DType" else CONVERSIONS[argument.type](value)


def _run(call: Call, values: list[Any]) -> list[Buffer]:
    types, _ = call.infer(values)
    outputs = [Buffer(np.empty(shape, dtype)) for shape, dtype in types]
    words = call.layout.words
    _binding.run(call.kernel.target, values, 0, call.default_dtype, words, outputs, 0, 0, 0)
    return outputs


class CppDriver(Driver):
    title = "C++"

    def __init__(self, project: Project) -> None:
        if get_device() != "cpu":
            raise ValueError("--framework cpp runs the ops on NumPy's arrays, so only on the CPU")
        framework = Framework(
            "cpp", Buffer, np.moveaxis, np.broadcast_to, np.dtype, lambda a, b: None
        )
        with tempfile.TemporaryDirectory(prefix="gradsmith-") as name:
            write_package(project, Toolchain.find(gpu=False), folder := Path(name, "ops"))
            label = Manifest.label_in(folder)
            self._binary = Binary(folder / "libops.so", label, dtype_codes(), framework)

    def array(self, tensor: Any) -> Array:
        array: Array = tensor.array
        return array

    def step(self, task: Task) -> Callable[[], list[Any]]:
        entry = Entry.of(describe(task.code))
        call = Call(Kernel(self._binary, entry), np.dtype("float32"))
        values = list(map(_value, entry.arguments, task.args))
        values.append(0 if entry.draws else None)
        leaves, seeds = tuple(task.leaves), list(map(Buffer, task.seeds.values()))

        def run() -> list[Any]:
            results = _run(call, values)
            if not leaves:
                return results
            backward = call.then(Step(False, tuple(task.seeds), leaves))
            first = _run(backward, known := [*values, *results, *seeds])
            if not task.directions:
                return [*results, *first]
            # A saved result is a variable of its own, so its share goes back through the op.
            variables = (*leaves, *(entry.results[each] for each in task.seeds))
            again = backward.then(Step(False, tuple(range(len(first))), variables))
            found = _run(again, [*known, *map(Buffer, task.directions)])
            shares = _run(backward, [*values, *results, *found[len(leaves) :]])
            second = [
                Buffer(np.asarray(a.array + b.array)) for a, b in zip(found, shares, strict=False)
            ]
            return [*results, *first, *second]

        return run
