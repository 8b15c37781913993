"""A registry that has been both read and built, for the commands that run its ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .._codegen.back import cases
from .._codegen.back.api import OpCode
from .._codegen.diagnostics import unknown
from .._codegen.ir.model import LIBRARY, Body, Devices, Op, SampleValue, TensorSample
from .._codegen.ir.terms import walk
from .._extension import load_ops
from .._extension.generate import compile_project
from .._extension.project import Project
from .._testing.samples import Case, Input
from .._testing.unfused import Ops
from ..device import get_device
from .frameworks import driver_for
from .frameworks.driver import Driver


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
    # For another framework: the code of the ops that it gets, by name, and what runs them there.
    exported: dict[str, OpCode] = field(default_factory=dict)
    driver: Driver | None = None

    @staticmethod
    def of(project: Project, only: Sequence[str] | None, framework: str = "gradsmith") -> Loaded:
        registry = compile_project(project).registry
        for name in only or ():
            if name not in registry.ops:
                raise ValueError(unknown("op", name, registry.ops))
        chosen = [registry.ops[name] for name in only or registry.ops]
        if framework == "gradsmith":
            return Loaded(registry, load_ops(project.registry, project.sources), chosen)
        driver = driver_for(other := project.for_framework(framework, only))
        exported = {
            code.entry.name: code for code in compile_project(other).codes if code.is_exported
        }
        return Loaded(
            registry, load_ops(project.registry, project.sources), chosen, exported, driver
        )

    def missing_kernel(self, op: Op) -> str | None:
        """Why the op cannot run on the current device, if a kernel that it needs is not there."""
        is_cpu, reached = get_device() == "cpu", [op]
        for each in reached:
            lacking = Devices.CUDA if is_cpu else Devices.CPU
            if each.entry.body is Body.KERNEL and each.devices is lacking:
                return f"'{each.entry.name}' has no kernel for {'the CPU' if is_cpu else 'CUDA'}"
            formulas = filter(None, [each.formula, *each.backward.values()])
            for node in walk(root for formula in formulas for root in formula.roots):
                is_own = node.callee and node.callee.registry != LIBRARY
                if is_own and self.registry.callee(node) not in reached:
                    reached.append(self.registry.callee(node))
        return None
