"""`gradsmith explain`: the intermediate values of one call, whose arguments are given as text."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._C import Tensor
from .._codegen.back.cases import cases
from .._codegen.diagnostics import unknown
from .._codegen.ir.language import CONSTANTS
from .._codegen.ir.model import Base, Op, Param
from .._explain.tracing import explain
from .._extension.project import Project
from .._tensors import to_tensor
from .._testing.samples import arguments, is_float, listed, mapped
from .._testing.unfused import tensors_in
from .loaded import Loaded, runnable

_WORDS: dict[str, Any] = {**CONSTANTS, "true": True, "false": False, "none": None, "null": None}


class _Words(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_WORDS.get(node.id.lower(), node.id))


def _value(name: str, text: str) -> Any:
    """A Python literal, in which a bare word is a string, or the array in a .npy file."""
    if text.endswith(".npy"):
        return np.load(text, allow_pickle=False)
    try:
        value = ast.literal_eval(_Words().visit(ast.parse(text.strip(), mode="eval")))
    except (SyntaxError, ValueError):
        advice = "give a number, a list such as '[[1, 2], [3, 4]]' in quotes, or a .npy file"
        raise ValueError(f"cannot read the value of '{name}', {text!r}; {advice}") from None
    return list(value) if isinstance(value, tuple) else value


def _array(name: str, value: Any) -> Any:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"'{name}' is a tensor, so it needs numbers in lists of equal lengths")
    return array


def _tensor(op: Op, param: Param, value: Any, dtype: str | None) -> Tensor:
    """Typed numbers get the op's float dtype. An array from a file keeps its own, by default."""
    array = _array(param.name, value)
    accepted = ("bool",) if param.name in op.conditions else op.entry.dtypes.of(param.name)
    if not any(map(is_float, accepted)):
        if is_float(array.dtype) and (array != np.trunc(array)).any():
            raise ValueError(f"'{param.name}' takes whole numbers")
        return to_tensor(array, dtype if dtype in accepted else accepted[-1])
    if dtype is None and isinstance(value, np.ndarray):
        return to_tensor(array)
    return to_tensor(array, dtype or ("float32" if "float32" in accepted else accepted[-1]))


def _given(op: Op, assignments: Sequence[str]) -> dict[str, Any]:
    entry = op.entry
    names = [
        *(param.name for param in entry.params),
        *map(entry.grad_name, range(len(entry.outputs))),
    ]
    given = {}
    for each in assignments:
        name, equals, text = each.partition("=")
        if not equals:
            raise ValueError(
                f"give an argument as NAME=VALUE, as in '{names[0]}=[1, 2]'; got {each!r}"
            )
        if (name := name.strip()) not in names:
            raise ValueError(unknown("argument", name, names))
        if name in given:
            raise ValueError(f"'{name}' is given twice")
        given[name] = _value(name, text)
    return given


def run_explain(
    project: Project, name: str, assignments: Sequence[str], dtype: str | None, with_grad: bool
) -> None:
    loaded = Loaded.of(project, [name])
    op = loaded.chosen[0]
    entry, given = op.entry, _given(op, assignments)
    if not any(param.name in given for param in entry.inputs):
        widest = entry.dtypes.accepted[-1]
        sample = arguments(runnable(op, cases(op)[0]), widest, lambda _: []) or []
        sample = mapped(np.ndarray.tolist, np.ndarray, sample)
        given = {param.name: arg for param, arg in zip(entry.params, sample, strict=False)} | given
    args = []
    for param in entry.params:
        if param.name not in given and not param.has_default:
            raise ValueError(f"'{name}' needs the argument '{param.name}'; add {param.name}=VALUE")
        value = given.get(param.name, param.default)
        if param.type.base is Base.TENSORS:
            value = [_tensor(op, param, item, dtype) for item in listed(value)]
        elif param.type.base is Base.TENSOR and value is not None:
            value = _tensor(op, param, value, dtype)
        args.append(value)
    grads = [given.get(entry.grad_name(index)) for index in range(len(entry.outputs))]
    seeds = [None if each is None else to_tensor(_array("grad", each), "float64") for each in grads]
    has_seeds = any(seed is not None for seed in seeds)
    for tensor in tensors_in(args) if with_grad or has_seeds else ():
        tensor.stop_gradient = not is_float(tensor.dtype)
    print(explain(loaded, op, args, seeds if has_seeds else None))
