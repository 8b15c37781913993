"""Makes each op a `torch.library` operator with the entry's own signature.

That operator is a composite. It applies autocast, draws the seed and does an in-place variant's
write in PyTorch's terms, and leaves the rest to the operator of torch_kernels.py. A call that
nothing is watching takes a shortcut past both.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

from . import _binding
from .calls import Binary, Call, Framework
from .entries import Argument, Entry
from .functions import Function
from .torch_kernels import TorchKernel, apply, never_traced

Tensor = torch.Tensor

_TORCH = Framework(
    "torch",
    Tensor,
    torch.movedim,
    Tensor.expand,
    lambda name: getattr(torch, name),
    lambda a, b: torch._check(a == b),
)
# `int[1]` also takes a bare int.
_SCHEMA_TYPES = {"int[]": "int[1]", "DType": "ScalarType"}
# Someone has chosen these on purpose, so autocast leaves a call that has one alone.
_NEVER_CAST = (torch.float64, torch.float8_e4m3fn, torch.float8_e5m2)
# PyTorch removes the operators of a library that is collected.
_libraries: list[Any] = []


def _schema_literal(argument: Argument, value: Any) -> str | None:
    """A default as a schema spells it, or None if it cannot."""
    items = value if isinstance(value, list) else [value]
    if value is None:
        return "None"
    if value is inspect.Parameter.empty or argument.type == "DType":
        return None
    if isinstance(value, str):
        return f'"{value}"' if re.fullmatch(r"[\w .-]*", value, re.ASCII) else None
    if not all(abs(each) < 2**63 and not 0 < abs(each) < 1e-300 for each in items):
        return None
    if argument.type.startswith("float"):
        items = list(map(float, items))
    if argument.type.endswith("[]") and not (argument.type == "int[]" and len(items) == 1):
        return None if argument.is_optional else repr(items)
    return repr(items[0])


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
        self._dtype_names = kernel.binary.dtypes
        self._other_attributes = tuple(
            (i, each.type) for i, each in enumerate(arguments) if each.type in ("DType", "float[]")
        )
        self._shortcut = kernel.shortcut._replace(target=kernel.binary.target(self.__name__))
        self._casts = self._entry.amp in ("low", "fp32")
        self._has_shortcut = not self._entry.draws
        self._opoverload = self._define(library, self.__name__, self._parameters(), self._composite)
        # A schema has no type for "a tensor or a number", so such a call has a second operator.
        numbers = [f"Scalar? number{i}__" for i in self._operands]
        self._with_numbers = self._define(
            library,
            f"{self.__name__}__numbers",
            [*self._parameters(takes_numbers=True), *numbers],
            self._composite_with_numbers,
        )

    def _parameters(self, *, takes_numbers: bool = False) -> list[str]:
        parts, has_default = [], not takes_numbers
        defaults = [each.default for each in inspect.signature(self._bind).parameters.values()]
        for position, argument in reversed(list(enumerate(self._entry.arguments))):
            kind = _SCHEMA_TYPES.get(argument.type, argument.type)
            if position in self._targets:
                kind += f"(a{position}!)"
            elif argument.is_optional or (takes_numbers and argument.type == "Tensor"):
                kind += "?"
            default = _schema_literal(argument, defaults[position])
            has_default &= default is not None
            parts.append(f"{kind} {argument.name}" + f"={default}" * has_default)
        return parts[::-1]

    def _define(self, library: Any, name: str, parameters: list[str], kernel: Any) -> Any:
        namespace = getattr(torch.ops, library.ns)
        if not hasattr(namespace, name):
            results = [f"Tensor(a{each}!)" for each in self._targets]
            results = results or ["Tensor"] * len(self._entry.results)
            tags = [
                torch.Tag.pt2_compliant_tag,
                *[torch.Tag.nondeterministic_seeded] * self._entry.draws,
            ]
            library.define(f"{name}({', '.join(parameters)}) -> ({', '.join(results)})", tags=tags)
            for key in ("CompositeImplicitAutograd", "FuncTorchBatchedDecomposition"):
                library.impl(name, kernel, key)
        return getattr(namespace, name).default

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        values = self._bind(*args, **self._respelled(keywords)) if keywords else self._bind(*args)
        if is_dynamo_compiling():
            return self._dispatch(values)
        if (
            self._has_shortcut
            and forward_ad._current_level < 0
            and not profiler._is_profiler_enabled
        ):
            if self._targets:
                results = self._try_in_place(values)
            else:
                if self._casts and torch._C._is_any_autocast_enabled():
                    self._convert(values)
                    values = self._autocast(values)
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
        if any(map(Tensor.is_inference, targets)) or not _binding.try_in_place(
            self._shortcut, values
        ):
            return None
        torch.autograd.graph.increment_version(targets)
        return targets

    def _dtype(self, value: Any) -> Any:
        return self._dtype_names.get(value) if isinstance(value, str) else value

    def _dispatch(self, values: list[Any]) -> Any:
        """Calls the operator. `torch.compile` traces this, on arguments that are not converted."""
        for position, kind in self._other_attributes:
            if kind == "DType":
                values[position] = self._dtype(values[position])
            elif isinstance(values[position], (int, float)):
                values[position] = [values[position]]
        numbers = [None if isinstance(values[i], Tensor) else values[i] for i in self._operands]
        if all(each is None for each in numbers):
            return self._opoverload(*values)
        for position, number in zip(self._operands, numbers, strict=True):
            if number is not None:
                values[position] = None
        return self._with_numbers(*values, *numbers)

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
        if self._targets:
            outputs = self._write(call, values)
        else:
            outputs = apply(call, self._autocast(values) if self._casts else values)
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
            for position in (each for each in flow.saved if each < self._entry.seed):
                saved = values[position]
                if any(base is saved or base is saved._base for base in bases):
                    values[position] = saved.clone()
        return [t.copy_(result) for t, result in zip(targets, apply(call, values), strict=True)]

    def _check_fit(self, targets: Sequence[Any], outputs: Sequence[tuple[Any, Any]]) -> None:
        for position, target, (shape, dtype) in zip(self._targets, targets, outputs, strict=True):
            name = self._entry.arguments[position].name
            start = f"{self.__name__}: the result cannot be written to '{name}'"
            if tuple(target.shape) != tuple(shape):
                raise ValueError(
                    f"{start}: its shape is {list(shape)}, and not {list(target.shape)}"
                )
            if not torch.can_cast(dtype, target.dtype):
                raise TypeError(f"{start}: its dtype is {dtype}, and not {target.dtype}")


class Ops:
    """The ops of one generated module."""

    def __init__(
        self,
        module_file: str,
        label: str,
        namespace: str,
        dtype_codes: Mapping[str, int],
        entries: Sequence[Mapping[str, Any]],
    ) -> None:
        binary = Binary.beside(module_file, label, dtype_codes, _TORCH)
        self._library = torch.library.Library(namespace, "FRAGMENT")
        _libraries.append(self._library)
        self._kernels = {each["name"]: TorchKernel(binary, Entry.of(each)) for each in entries}
        for kernel in self._kernels.values():
            kernel.register(self._library)

    def function(self, op: str) -> Callable[[Callable[..., list[Any]]], Callable[..., Any]]:
        return lambda bind: TorchFunction(self._kernels[op], bind, self._library)
