"""Runs a fused formula as a program without it would: one op at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Tensor
from .._codegen.ir.formulas import Assignment
from .._codegen.ir.language import takes_condition
from .._codegen.ir.model import Base, Body, Op
from .._codegen.ir.terms import FOLDS, Kind, Term, param_term
from .loaded import Loaded


class _Run:
    def __init__(self, loaded: Loaded, op: Op, args: Sequence[Any]) -> None:
        self.loaded, self.op = loaded, op
        self.known = {param_term(p): arg for p, arg in zip(op.entry.params, args, strict=True)}
        tensors = [arg for arg in args if isinstance(arg, Tensor) and arg.dtype != "bool"]
        self.dtype = tensors[0].dtype if tensors else None

    def value(self, node: Term) -> Any:
        if node not in self.known:
            self.known[node] = self._compute(node)
        return self.known[node]

    def _compute(self, node: Term) -> Any:
        if node.kind is Kind.CHOICE:
            return self.value(node.args[1 if self.value(node.args[0]) else 2])
        if node.kind is Kind.BUILTIN and node.name in ("and", "or"):
            return (all if node.name == "and" else any)(map(self.value, node.args))
        args = [self.value(arg) for arg in node.args]
        match node.kind:
            case Kind.CONST:
                return node.value
            case Kind.CALL:
                return self._call(node, args)
            case Kind.CONVERT:
                return args[0]
            case Kind.ITEM:
                return args[0][node.index]
            case Kind.BUILTIN if node.name == "is_none":
                return args[0] is None
            case Kind.LENGTH:
                return self._row_length(args[-1])
            case Kind.BUILTIN:
                return (FOLDS.get(node.name) or FOLDS["+"])(*args)
        return args

    def _row_length(self, tensor: Tensor) -> int:
        axes = next((v for k, v in self.known.items() if k.name == self.op.entry.axis), -1)
        chosen = range(tensor.ndim) if axes is None else axes if isinstance(axes, list) else [axes]
        return math.prod(tensor.shape[axis] for axis in chosen) if tensor.ndim else 1

    def _call(self, node: Term, args: list[Any]) -> Any:
        callee = node.callee
        assert callee is not None
        for position, (param, arg) in enumerate(zip(callee.params, args, strict=True)):
            if param.type.base is not Base.TENSOR or arg is None:
                continue
            is_bool = arg.dtype == "bool" if isinstance(arg, Tensor) else isinstance(arg, bool)
            if takes_condition(self.loaded.registry, callee, position):
                args[position] = arg if is_bool else arg != 0
            elif callee.body is Body.VIEW:
                args[position] = arg if isinstance(arg, Tensor) else _C.full([], arg, self.dtype)
            elif isinstance(arg, Tensor) and self.dtype not in (None, arg.dtype):
                args[position] = arg.astype(self.dtype)
        if callee.registry == self.op.entry.registry and callee.body.is_fused:
            return run_unfused(self.loaded, self.loaded.registry.op_of(callee), args)
        return self.loaded.function(callee)(*args)


def run_unfused(loaded: Loaded, op: Op, args: Sequence[Any]) -> Any:
    """Evaluates a fused op's formula op by op, including the fused ops of its file that it calls.

    Autograd differentiates the calls, so the entry's `backward` is not used.
    """
    assert op.formula is not None
    run = _Run(loaded, op, args)
    for step in op.formula.steps:
        if isinstance(step, Assignment) and step.local is not None:
            run.known[step.local] = run.value(step.value)
    return run.value(op.formula.result)
