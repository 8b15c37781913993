"""A registry that has been both read and built, for the commands that run its ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._codegen.back import cases
from .._codegen.diagnostics import unknown
from .._codegen.ir.model import Op, SampleValue, TensorSample
from .._extension import load_ops
from .._extension.generate import compile_project
from .._extension.project import Project
from .._testing.samples import Case, Input
from .._testing.unfused import Ops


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
class Loaded(Ops):
    chosen: list[Op]

    @staticmethod
    def of(project: Project, only: Sequence[str] | None) -> Loaded:
        registry = compile_project(project).registry
        for name in only or ():
            if name not in registry.ops:
                raise ValueError(unknown("op", name, registry.ops))
        chosen = [registry.ops[name] for name in only or registry.ops]
        return Loaded(registry, load_ops(project.registry, project.sources), chosen)
