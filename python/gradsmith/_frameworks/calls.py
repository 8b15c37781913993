"""Calls of the C interface: of an op, or of a derivative of any order.

gradsmith/c_api.h defines a call's values and steps. The derivative of a call is another call, with
one more step, so one rule of each kind serves every order. Here a value is a tensor, a `Spec`,
None, a number, a str, a dtype, a tuple of ints or a list of floats.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from . import _binding
from .entries import Entry, Shape, Spec
from .symbolic import StandIns

Positions = tuple[int, ...]


@dataclass(frozen=True)
class Framework:
    name: str  # As `load_ops` spells it.
    tensor: type[Any]
    move_axis: Callable[[Any, int, int], Any]
    broadcast_to: Callable[[Any, Shape], Any]
    dtype: Callable[[str], Any]
    assume_equal: Callable[[Any, Any], None]  # Of two sizes, if one is a symbol.


class Binary:
    """A compiled registry, opened for one framework."""

    def __init__(
        self, path: Path, label: str, codes: Mapping[str, int], framework: Framework
    ) -> None:
        self.label, self.framework = label, framework
        try:
            self.library = ctypes.CDLL(str(path))
        except OSError as error:
            raise ImportError(f"cannot load the compiled ops: {error}") from None
        self.dtypes = {name: framework.dtype(name) for name in codes}
        self.codes = {self.dtypes[name]: code for name, code in codes.items()}
        self.by_code = {code: dtype for dtype, code in self.codes.items()}

    def target(self, name: str) -> tuple[Any, ...]:
        """What the functions of `_binding` take first."""
        find = self.library[f"{self.label}_find"]
        find.restype = ctypes.c_void_p
        return find(name.encode()), self.framework.tensor, Spec, self.codes, self.by_code


class Kernel:
    """The compiled code of one entry."""

    def __init__(self, binary: Binary, entry: Entry) -> None:
        self.binary, self.entry, self.target = binary, entry, binary.target(entry.name)
        self.tensor = binary.framework.tensor

    def __repr__(self) -> str:
        return self.entry.name


class Step(NamedTuple):
    is_forward: bool
    outputs: Positions
    values: Positions

    @property
    def direction_count(self) -> int:
        """How many gradients or tangents it takes."""
        return len(self.values if self.is_forward else self.outputs)


class Layout(NamedTuple):
    """What follows from a call's steps."""

    words: tuple[int, ...]  # The steps, as the C interface takes them.
    # For each value, the argument or result whose shape it has.
    origins: Positions
    # For each output, a value that has its shape and dtype. For the op itself, that is a result.
    models: Positions


@lru_cache(maxsize=4096)
def layout_of(entry: Entry, steps: tuple[Step, ...]) -> Layout:
    words: list[int] = []
    origins, models = list(range(len(entry.patterns))), list(entry.results)
    for step in steps:
        words += [step.is_forward, len(step.outputs), *step.outputs, len(step.values), *step.values]
        outputs = [models[each] for each in step.outputs]
        origins += [origins[each] for each in (step.values if step.is_forward else outputs)]
        models = outputs if step.is_forward else list(step.values)
    return Layout(tuple(map(int, words)), tuple(origins), tuple(models))


class Flow(NamedTuple):
    """What a derivative of a call involves."""

    values: Positions  # Those of the wanted ones on which an output depends.
    outputs: Positions  # Those that have a derivative.
    saved: Positions  # Among the derivative's values, the tensors that it reads.


@lru_cache(maxsize=4096)
def flow_of(entry: Entry, differentiable: int, saved: int) -> Flow:
    return Flow(
        tuple(i for i in range(entry.seed) if differentiable >> i & 1),
        tuple(k for k, i in enumerate(entry.results) if differentiable >> i & 1),
        tuple(i for i in range(len(entry.patterns)) if saved >> i & 1),
    )


class Call(NamedTuple):
    kernel: Kernel
    default_dtype: Any
    batch_rank: int = 0
    steps: tuple[Step, ...] = ()

    @property
    def layout(self) -> Layout:
        return layout_of(self.kernel.entry, self.steps)

    def then(self, step: Step) -> Call:
        return Call(self.kernel, self.default_dtype, self.batch_rank, (*self.steps, step))

    def infer(
        self, values: Sequence[Any], wanted: Positions = ()
    ) -> tuple[Sequence[tuple[Shape, Any]], Flow]:
        """Checks the values, and gives each output's shape and dtype, and the flow for `wanted`."""
        kernel = self.kernel
        if self.steps:
            outputs = [(values[each].shape, values[each].dtype) for each in self.layout.models]
            tensors = [i for i, each in enumerate(values) if isinstance(each, kernel.tensor)]
            return outputs, Flow(wanted, tuple(range(len(outputs))), tuple(tensors))
        mask, stand_ins = sum(1 << position for position in wanted), None
        values = specs_of(kernel, values)
        shapes = (each.shape for each in values if type(each) is Spec)
        if self.batch_rank or not all(type(size) is int for shape in shapes for size in shape):
            same = kernel.binary.framework.assume_equal
            stand_ins = StandIns(kernel.entry, values, self.batch_rank, same)
            values = stand_ins.values
        is_guess = stand_ins is not None and stand_ins.has_symbols
        outputs, differentiable, saved = _binding.infer(
            kernel.target, values, 0, self.default_dtype, mask, is_guess
        )
        if stand_ins:
            outputs = [(stand_ins.result(k, s), dtype) for k, (s, dtype) in enumerate(outputs)]
        return outputs, flow_of(kernel.entry, differentiable, saved)

    def derivative_values(self, values: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
        """The values of a derivative of this call, up to its gradients or tangents."""
        return [*values] if self.steps else [*values, *outputs]


def specs_of(kernel: Kernel, values: Sequence[Any]) -> list[Any]:
    """The values, with a `Spec` in place of each tensor."""
    tensor = kernel.tensor
    return [Spec(each.shape, each.dtype) if isinstance(each, tensor) else each for each in values]
