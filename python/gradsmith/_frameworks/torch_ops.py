"""Makes each op a `torch.library` operator with the entry's own signature.

That operator is a composite. It applies autocast, draws the seed and does an in-place variant's
write in PyTorch's terms, and leaves the rest to the operator of torch_kernels.py. A call that
nothing is watching takes a shortcut past both.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations, starmap
from typing import Any

import torch
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

from . import _binding
from .calls import Call, Framework, Kernel
from .entries import Entry
from .functions import BaseOps, Function
from .torch_kernels import TorchKernel, apply, never_traced
from .torch_schemas import define_composite, parameters
from .traced_numbers import with_tensors_for_numbers

Tensor = torch.Tensor


def _assume_equal(a: Any, b: Any) -> None:
    torch._check_value(a == b, lambda: f"the op's tensors must agree on the sizes {a} and {b}")


_TORCH = Framework(
    "torch", Tensor, torch.movedim, Tensor.expand, lambda name: getattr(torch, name), _assume_equal
)
_TRACED_NUMBERS = {torch.SymBool: True, torch.SymInt: 1, torch.SymFloat: 1.0}
_NUMBERS = (int, float, *_TRACED_NUMBERS)
# Someone has chosen these on purpose, so autocast leaves a call that has one alone.
_NEVER_CAST = (torch.float64, torch.float8_e4m3fn, torch.float8_e5m2)


@cache  # PyTorch removes the operators of a library that is collected.
def _library(namespace: str) -> Any:
    return torch.library.Library(namespace, "FRAGMENT")


def _may_overlap(a: Any, b: Any) -> bool:
    a, b = torch.func.debug_unwrap(a), torch.func.debug_unwrap(b)
    shares_storage = torch._C._is_alias_of(a, b)
    return bool(shares_storage and torch._C._dynamo.guards.compute_overlapping_tensors([a, b]))


class TorchFunction(Function, torch.library.CustomOpDef):  # type: ignore[misc]
    """With that base class, `torch.library.opcheck` takes the function for its operator."""

    def __init__(self, kernel: TorchKernel, bind: Callable[..., list[Any]], library: Any) -> None:
        Function.__init__(self, kernel, bind)
        self._namespace, self._name = library.ns, self.__name__
        arguments = self._entry.arguments
        self._operands = tuple(
            i
            for i, each in enumerate(arguments)
            if each.type == "Tensor" and i not in self._targets
        )
        self._count, self._dtype_names = len(arguments), kernel.binary.dtypes
        self._attributes = tuple((i, a.type) for i, a in enumerate(arguments) if a.type != "Tensor")
        self._shortcut = kernel.shortcut._replace(target=kernel.binary.target(self.__name__))
        self._casts = self._entry.amp in ("low", "fp32") and not self._targets
        self._has_shortcut = not self._entry.draws
        self._converts = any(kind in ("int[]", "float[]", "DType") for _, kind in self._attributes)
        entry, name, targets = self._entry, self.__name__, self._targets
        defaults = [each.default for each in inspect.signature(bind).parameters.values()]
        self._zero_defaults = tuple(i for i, each in enumerate(defaults) if repr(each) == "0.0")
        signature = parameters(entry, targets, defaults)
        self._opoverload = define_composite(
            library, name, entry, targets, signature, self._composite
        )
        # A schema has no type for "a tensor or a number", so such a call has a second operator.
        signature = parameters(entry, targets, None)
        signature += [f"Scalar? number{i}__" for i in self._operands]
        self._with_numbers = define_composite(
            library, f"{name}__numbers", entry, targets, signature, self._composite_with_numbers
        )

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if keywords or len(args) != self._count:
            values = self._bind(*args, **self._respelled(keywords))
        else:
            values = [*args]
        if is_dynamo_compiling():
            return self._dispatch(values)
        if (
            self._has_shortcut
            and forward_ad._current_level < 0
            and not profiler._is_profiler_enabled
        ):
            if self._converts:
                self._convert(values)
            if self._casts and torch._C._is_any_autocast_enabled():
                self._convert(values)
                values = self._autocast(values)
            if self._targets:
                results = self._try_in_place(values)
            else:
                results = _binding.try_forward(self._shortcut, values)
            if results:
                return results[0] if len(results) == 1 else results
        self._convert(values)
        return self._dispatch(values)

    def _try_in_place(self, values: list[Any]) -> tuple[Any, ...] | None:
        targets = tuple(values[each] for each in self._targets)
        if not all(type(each) in self._shortcut.tensor_types for each in targets):
            return None
        # PyTorch has rules of its own for writing to a tensor from inference mode.
        if any(map(Tensor.is_inference, targets)):
            return None
        if not _binding.try_in_place(self._shortcut, values):
            return None
        torch.autograd.graph.increment_version(targets)
        return targets

    def _dtype(self, value: Any) -> Any:
        return self._dtype_names.get(value, value) if isinstance(value, str) else value

    def _dispatch(self, values: list[Any]) -> Any:
        """Calls the operator. `torch.compile` traces this, on arguments that are not converted."""
        for position, kind in self._attributes:
            if kind == "DType":
                values[position] = self._dtype(values[position])
            elif kind == "float[]" and isinstance(values[position], (int, float)):
                values[position] = [values[position]]
        numbers = [None if isinstance(values[i], Tensor) else values[i] for i in self._operands]
        for index, position in enumerate(self._operands):
            if numbers[index] is not None and not isinstance(numbers[index], _NUMBERS):
                numbers[index] = self._traced_number(position, numbers[index])
        # The dispatcher would take -0.0 for a default of 0.0. The second operator has no defaults.
        zeros = [values[i] for i in self._zero_defaults if values[i] == 0]
        if all(each is None for each in numbers) and all(math.copysign(1, z) > 0 for z in zeros):
            return self._opoverload(*values)
        for position, number in zip(self._operands, numbers, strict=True):
            if number is not None:
                values[position] = None
        return self._with_numbers(*values, *numbers)

    def _traced_number(self, position: int, value: Any) -> Any:
        """`torch.compile` shows NumPy's numbers as arrays. Anything else gets the usual error."""
        if type(value).__module__ == "numpy" and value.ndim == 0:
            return value.item()
        return self._converted(self._entry.arguments[position], value, False)

    @never_traced
    def _composite_with_numbers(self, *args: Any) -> Any:
        values = list(args[: self._entry.seed])
        for position, number in zip(self._operands, args[self._entry.seed :], strict=True):
            if number is not None:
                values[position] = number
        return self._composite(*values)

    @never_traced
    def _composite(self, *args: Any) -> Any:
        entry, values = self._entry, self._bind(*args)
        self._convert(values)
        # As a tensor, the seed is traced, is drawn again under checkpointing, and obeys `vmap`.
        seed = entry.draws and torch.randint(-(2**31), 2**31, (2,), dtype=torch.int32, device="cpu")
        values.append(seed if entry.draws else None)
        call = Call(self._kernel, torch.get_default_dtype())
        values = self._autocast(values) if self._casts else values
        dtypes: list[Any] = []
        if traced := {i: n for i, v in enumerate(values) if (n := _TRACED_NUMBERS.get(type(v)))}:
            device = next(each.device for each in values if isinstance(each, Tensor))

            def convert(value: Any, dtype: Any) -> Any:
                if isinstance(value, Tensor):
                    return value if self._targets else value.to(dtype)
                return torch.scalar_tensor(value, dtype=dtype, device=device)

            values, dtypes = with_tensors_for_numbers(call, values, traced, convert)
        outputs = self._write(call, values) if self._targets else apply(call, values)
        if dtypes and not self._targets:
            outputs = list(map(Tensor.to, outputs, dtypes))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _autocast(self, values: list[Any]) -> list[Any]:
        tensors = [each for each in values if isinstance(each, Tensor)]
        device = tensors[0].device.type
        if not (torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)):
            return values
        dtype = torch.get_autocast_dtype(device) if self._entry.amp == "low" else torch.float32
        is_accepted = any(self._dtype_names[name] == dtype for name in self._entry.dtypes)
        if not is_accepted or any(each.dtype in _NEVER_CAST for each in tensors):
            return values
        return [
            v.to(dtype) if isinstance(v, Tensor) and v.is_floating_point() else v for v in values
        ]

    def _write(self, call: Call, values: list[Any]) -> Sequence[Any]:
        targets = [values[each] for each in self._targets]
        wanted = [
            i
            for i, each in enumerate(values)
            if isinstance(each, Tensor) and each.is_floating_point()
        ]
        outputs, flow = call.infer(values, tuple(wanted))
        self._check_fit(targets, outputs)
        # Under `torch.func` a tensor does not tell whether an outer level will differentiate it.
        if torch.is_grad_enabled() or torch._C._are_functorch_transforms_active():
            bases = [each if each._base is None else each._base for each in targets]
            # In forward mode the write also changes a tangent, which an outer level may save.
            kept = flow.saved if forward_ad._current_level < 0 else wanted
            for position in (each for each in kept if each < self._entry.seed):
                saved = values[position]
                if any(base is saved or base is saved._base for base in bases):
                    values[position] = saved.clone()
        return [t.copy_(result) for t, result in zip(targets, apply(call, values), strict=True)]

    def _check_fit(self, targets: Sequence[Any], outputs: Sequence[tuple[Any, Any]]) -> None:
        if any(starmap(_may_overlap, combinations(targets, 2))):
            cause = "two of the targets overlap, or may; write to separate tensors"
            raise ValueError(f"{self.__name__}: {cause}")
        for position, target, (shape, dtype) in zip(self._targets, targets, outputs, strict=True):
            name = self._entry.arguments[position].name
            start = f"{self.__name__}: the result cannot be written to '{name}'"
            if tuple(target.shape) != tuple(shape):
                raise ValueError(
                    f"{start}: its shape is {list(shape)}, and not {list(target.shape)}"
                )
            if not torch.can_cast(dtype, target.dtype):
                raise TypeError(f"{start}: its dtype is {dtype}, and not {target.dtype}")


class Ops(BaseOps):
    framework = _TORCH

    def _kernel(self, entry: Entry) -> Kernel:
        kernel = TorchKernel(self.binary, entry)
        kernel.register(_library(self.namespace))
        return kernel

    def _function(self, kernel: Any, bind: Callable[..., list[Any]]) -> Function:
        return TorchFunction(kernel, bind, _library(self.namespace))
