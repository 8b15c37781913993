"""A registry that has been both read and built, for the commands that run its ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from .. import _C
from .._codegen.back import cases
from .._codegen.diagnostics import unknown
from .._codegen.ir.model import LIBRARY, Entry, Op, Registry, SampleValue, TensorSample
from .._extension import load_ops
from .._extension.generate import compile_project
from .._extension.project import Project
from .._testing.samples import Case, Input


def _argument(value: SampleValue, is_guessed: bool = False) -> Any:
    if isinstance(value, TensorSample) and is_guessed:
        return Input(cases.shape_of(value), dtype=value.dtype, guess=value.bounds)
    if isinstance(value, TensorSample):
        return Input(cases.shape_of(value), value.bounds, value.values, value.dtype)
    return [_argument(item) for item in value] if isinstance(value, tuple) else value


def runnable(op: Op, case: cases.Case) -> Case:
    names = [param.name for param in op.entry.params]
    return Case([_argument(case.arguments[n], n in case.guessed) for n in names], case.may_refuse)


@dataclass(frozen=True)
class Loaded:
    registry: Registry
    module: ModuleType
    chosen: list[Op]

    @staticmethod
    def of(project: Project, only: Sequence[str] | None) -> Loaded:
        registry = compile_project(project).registry
        for name in only or ():
            if name not in registry.ops:
                raise ValueError(unknown("op", name, registry.ops))
        chosen = [registry.ops[name] for name in only or registry.ops]
        return Loaded(registry, load_ops(project.registry, project.sources), chosen)

    def function(self, entry: Entry, suffix: str = "") -> Callable[..., Any]:
        if entry.registry == LIBRARY:
            return _C._op_function(entry.name + suffix)
        function: Callable[..., Any] = getattr(self.module, entry.name + suffix)
        return function
