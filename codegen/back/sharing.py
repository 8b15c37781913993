"""Finds the fused kernels that compute the same thing, so that each is compiled once.

The gradients of `exp` and `scale` are both the product of two inputs, for example. The kernel of
the op that comes first in the registry is compiled, and the other op looks it up by its key.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from .api import OpCode
from .functor import Functor
from .grad_node import FusedKernel
from .nest_kernel import NestKernel
from .row_kernel import RowKernel


def _renamed(lines: Iterable[str], names: Iterable[str]) -> tuple[str, ...]:
    """Replaces each of the names with its position among them."""
    positions = {name: f"${index}" for index, name in enumerate(names)}
    unqualified_name = re.compile(r"(?<![\w:.])\w+(?![\w:.(])")
    return tuple(unqualified_name.sub(lambda m: positions.get(m[0], m[0]), line) for line in lines)


def _meaning(kernel: FusedKernel) -> Hashable:
    """A value that is equal for two kernels if their C++ differs only in its names."""
    if isinstance(kernel, Functor):
        variables = re.findall(r"const auto (\w+) =", "\n".join(kernel.lines))
        lines = _renamed(kernel.lines, variables)
        return replace(kernel, name="", sources=(), lines=lines), len(kernel.sources)
    names = [functor.name for functor in kernel.functors]
    functors = tuple(map(_meaning, kernel.functors))
    unnamed = replace(kernel, name="", sources=(), functors=())
    if isinstance(unnamed, NestKernel):
        unnamed = replace(unnamed, stage_functors=_renamed(unnamed.stage_functors, names))
    else:
        unnamed = replace(unnamed, sweeps=tuple(_renamed(steps, names) for steps in unnamed.sweeps))
    return unnamed, functors, len(kernel.sources)


def _summing_keys(code: OpCode) -> list[str]:
    """The keys of the op's backward kernels, if they are no nests and an input can be broadcast."""
    if len(code.entry.inputs) < 2:
        return []
    plain = [variant for variant in code.variants if not isinstance(variant.backward, NestKernel)]
    return [key for variant in plain for key, _ in variant.kernels[1:]]


def _multi_tensor_keys(code: OpCode) -> list[str]:
    """The keys of the op's forward kernels, if a GPU runs them on many tensors in one launch."""
    if not (code.entry.update or code.entry.multi_tensor):
        return []
    forward = [variant.kernels[0] for variant in code.variants]
    return [key for key, kernel in forward if isinstance(kernel, Functor)]


@dataclass(frozen=True)
class SharedKernels:
    # For the key of each kernel, the key of the first equal kernel. That is often the same key.
    first_keys: Mapping[str, str]
    # The keys of the compiled kernels that may have to sum the gradient of a broadcast input.
    summing: frozenset[str]
    # The keys of those that also have a multi-tensor form on CUDA.
    multi_tensor: frozenset[str]

    @staticmethod
    def among(codes: Sequence[OpCode]) -> SharedKernels:
        first: dict[Hashable, str] = {}
        kernels = [each for code in codes for each in code.fused_kernels]
        first_keys = {key: first.setdefault(_meaning(each), key) for key, each in kernels}
        summing = (first_keys[key] for code in codes for key in _summing_keys(code))
        multi_tensor = (first_keys[key] for code in codes for key in _multi_tensor_keys(code))
        return SharedKernels(first_keys, frozenset(summing), frozenset(multi_tensor))

    def function(self, device: str, code: OpCode, key: str, kernel: FusedKernel) -> str:
        """The C++ function that a device's table holds under the key."""
        functor = f"{code.namespace}::{kernel.name}"
        prefix = "summing_" if device == "cuda" and key in self.summing else ""
        single = f"::gs::{device}::{prefix}{kernel.skeleton}<{functor}>"
        if device == "cuda" and key in self.multi_tensor:
            return f"::gs::cuda::multi_tensor_or<{functor}, {single}>"
        return single

    def kernels(self, code: OpCode) -> list[tuple[str, FusedKernel]]:
        """The op's kernels that must be compiled, each with its key."""
        return [(key, kernel) for key, kernel in code.fused_kernels if self.first_keys[key] == key]

    def has_summing(self, codes: Iterable[OpCode]) -> bool:
        return any(key in self.summing for code in codes for key, _ in code.fused_kernels)

    def has_multi_tensor(self, codes: Iterable[OpCode]) -> bool:
        return any(key in self.multi_tensor for code in codes for key, _ in code.fused_kernels)

    def row_kernels(self, code: OpCode) -> list[RowKernel]:
        return [kernel for _, kernel in self.kernels(code) if isinstance(kernel, RowKernel)]

    def nest_kernels(self, code: OpCode) -> list[NestKernel]:
        return [kernel for _, kernel in self.kernels(code) if isinstance(kernel, NestKernel)]

    def functors(self, code: OpCode) -> list[tuple[Functor, Functor]]:
        """The functors of those kernels, each with the op's first functor that equals it.

        The variants of a rowwise op have many equal steps. As aliases of one type, those steps
        share their loop on the CPU.
        """
        first: dict[Hashable, Functor] = {}
        return [
            (functor, first.setdefault(_meaning(functor), functor))
            for _, kernel in self.kernels(code)
            for functor in ([kernel] if isinstance(kernel, Functor) else kernel.functors)
        ]
