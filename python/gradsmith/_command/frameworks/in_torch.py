"""Runs and checks ops in PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from ..._codegen.back.api import OpCode
from ..._settings import get_num_threads
from ..._testing.samples import Arguments, Array, is_float, listed
from ...device import get_device
from .driver import Check, EagerDriver, Task


class TorchDriver(EagerDriver):
    title = "PyTorch"

    def __init__(self, ops: Any) -> None:
        super().__init__(ops)
        self._device = torch.device(get_device().replace("gpu", "cuda"))
        torch.set_num_threads(get_num_threads())

    def tensor(self, array: Array, *, is_leaf: bool = False) -> Any:
        # As integers, since PyTorch takes none of NumPy's narrow floats but float16.
        bits = torch.tensor(np.array(array).view(f"int{8 * array.itemsize}"), device=self._device)
        return bits.view(getattr(torch, array.dtype.name)).requires_grad_(is_leaf)

    def array(self, tensor: Any) -> Array:
        bits = tensor.detach().cpu().view(getattr(torch, f"int{8 * tensor.itemsize}"))
        return np.asarray(bits).view(str(tensor.dtype).removeprefix("torch."))

    def grad(self, outputs: Any, inputs: Any, seeds: Any, *, create_graph: bool) -> Any:
        return torch.autograd.grad(
            outputs, inputs, seeds, create_graph=create_graph, allow_unused=True
        )

    def function(self, code: OpCode) -> Any:
        function = super().function(code)
        return (
            (lambda *args: (torch.manual_seed(0), function(*args))[1]) if code.draws else function
        )

    def step(self, task: Task) -> Callable[[], list[Any]]:
        run = super().step(task)
        return run if self._device.type == "cpu" else lambda: (run(), torch.cuda.synchronize())[0]

    def checks(self, code: OpCode) -> Iterator[tuple[str, Check]]:
        yield "torch.library.opcheck", partial(self._opcheck, code)
        yield "torch.vmap", partial(self._vmap, code)
        if code.entry.inplace:
            yield "in place", partial(self._in_place, code)

    def _opcheck(self, code: OpCode, args: Arguments) -> None:
        leaves = [i for i, each in enumerate(args) if is_float(getattr(each, "dtype", ""))]
        function = getattr(self.ops, code.entry.name)
        values = self.tensors(args, leaves)
        # The operator's schema takes only tensors for tensors, and only dtypes for dtypes.
        function._convert(values)
        is_number = [not isinstance(values[i], torch.Tensor | None) for i in function._operands]
        for position in (
            i for i, wraps in zip(function._operands, is_number, strict=True) if wraps
        ):
            values[position] = torch.tensor(values[position], device=self._device)
        results = listed(function(*values))
        # PyTorch's own check cannot compare or sum float8.
        tests = ["test_autograd_registration", "test_faketensor", "test_aot_dispatch_dynamic"]
        has_float8 = any(
            "float8" in str(getattr(each, "dtype", "")) for each in (*values, *results)
        )
        torch.library.opcheck(function, tuple(values), test_utils=tests if has_float8 else "ALL")

    def _assert_same(self, found: Any, expected: Any) -> None:
        for a, b in zip(listed(found), listed(expected), strict=True):
            np.testing.assert_allclose(
                self.array(a).astype(float), self.array(b).astype(float), 1e-5
            )

    def _vmap(self, code: OpCode, args: Arguments) -> None:
        function, values = self.function(code), self.tensors(args)
        expected = [torch.stack([each, each]) for each in listed(function(*values))]
        for position in (i for i, each in enumerate(values) if isinstance(each, torch.Tensor)):
            batch = [*values]
            batch[position] = torch.stack([values[position]] * 2, -1)

            def on_one(tensor: Any, at: int = position) -> Any:
                return function(*values[:at], tensor, *values[at + 1 :])

            self._assert_same(torch.vmap(on_one, -1, randomness="same")(batch[position]), expected)

    def _in_place(self, code: OpCode, args: Arguments) -> None:
        values, names = self.tensors(args), [param.name for param in code.entry.params]
        expected = listed(self.function(code)(*values))
        targets = [values[names.index(name)] for name in code.entry.inplace]
        pairs = zip(targets, expected, strict=True)
        if all(torch.is_tensor(t) and (t.shape, t.dtype) == (e.shape, e.dtype) for t, e in pairs):
            torch.manual_seed(0)
            getattr(self.ops, f"{code.entry.name}_")(*values)
            self._assert_same(targets, expected)
