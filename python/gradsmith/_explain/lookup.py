"""Finds the formula behind an op's function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from .. import _C, _registry
from .._codegen.driver import load_library
from .._codegen.ir.model import Op
from .._extension.generate import compile_project
from .._extension.installation import REGISTRY
from .._extension.module import owner_of
from .._testing.unfused import Ops

_library = cache(load_library)


def find_op(function: Callable[..., Any]) -> tuple[Ops, Op]:
    """Reads the op's registry again, since a loaded op keeps only its compiled form."""
    try:
        name = _registry.op_info(function)["name"] if callable(function) else None
    except ValueError:
        name = None
    if name is None:
        raise TypeError(f"explain_op: expected the function of an op, got {function!r}")
    if module := owner_of(function):
        project = module.__origin__.project
        if project.digest() != module.__origin__.digest:
            cause = f"{project.registry} has changed since '{name}' was loaded"
            raise ValueError(f"explain_op: {cause}; call load_ops again")
        ops = Ops(compile_project(project).registry, module)
    elif function in _registry.loaded:
        cause = f"'{name}' is from a built package, which lacks its registry"
        raise ValueError(f"explain_op: {cause}; load that file with load_ops")
    else:
        ops = Ops(_library(REGISTRY), _C)
    if name not in ops.registry.ops:
        raise ValueError(f"explain_op: '{name}' works in place; explain '{name[:-1]}' instead")
    return ops, ops.registry.ops[name]


def bound_arguments(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Any]:
    """All of the op's arguments, in order."""
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"explain_op: {error}; the op takes {signature}") from None
    bound.apply_defaults()
    values = []
    for name, value in bound.arguments.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
            is_one_list = len(value) == 1 and isinstance(value[0], list | tuple)
            value = list(value[0] if is_one_list else value)
        if name != "name":
            values.append(value)
    return values
