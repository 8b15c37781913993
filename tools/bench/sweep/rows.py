"""Lists the sweep's rows from the registry, so that it cannot miss an op."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import yaml

from ..errors import BenchError
from .call import Call, Check, Input, Role
from .forms import COLUMNS, ELEMENTWISE_NAMES, FORMS, ROWS, WITHOUT_COUNTERPART, Form, X

DTYPES = ("float32", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool")
# The other layouts are timed for one integer dtype of each width that models use.
ONLY_CONTIGUOUS = ("int32", "int16", "int8", "uint8")
BROADCASTS = {"row": (COLUMNS,), "column": (ROWS, 1)}


def calls() -> dict[str, Call]:
    """Every row, by a name such as `sum/float32/transposed/axis0/backward`."""
    import gradsmith as gs

    names = gs.op_names()
    found: dict[str, Call] = {}
    for op in names:
        # An in-place variant runs the kernel of its op.
        if op in WITHOUT_COUNTERPART or (op.endswith("_") and op[:-1] in names):
            continue
        info = gs.op_info(op)
        forms = [each for each in FORMS if each.op == op]
        if info["body"] == "elementwise" and all(each.label for each in forms):
            forms.insert(0, _elementwise_form(dict(info), "lib" if hasattr(gs, op) else "F"))
        if not forms:
            raise BenchError(
                f"the sweep cannot call {op}; in tools/bench/sweep/forms.py, give it a form "
                "or list it in WITHOUT_COUNTERPART"
            )
        for form in forms:
            for dtype in DTYPES:
                if dtype in (form.dtypes or info["dtypes"]):
                    found |= _variants(form, dtype, info["differentiable"])
    return found


def select(patterns: Sequence[str]) -> dict[str, Call]:
    """The rows of the ops that are named, and those whose whole name matches a shell pattern."""
    every = calls()
    chosen: set[str] = set()
    for pattern in patterns:
        matches = {n for n in every if fnmatchcase(n, pattern) or op_of(n) == pattern}
        if not matches:
            raise BenchError(
                f"no row of the sweep matches {pattern!r}; give an op, or a pattern for names "
                "such as sum/float32/transposed/axis0/backward"
            )
        chosen |= matches
    return {name: call for name, call in every.items() if name in chosen}


def op_of(row: str) -> str:
    return re.split("[ /]", row)[0]


def _elementwise_form(info: dict[str, Any], module: str) -> Form:
    """Calls the op on its tensor arguments, in the ranges of its entry's first sample."""
    samples = next(yaml.safe_load_all(info["entry"]))[0].get("samples", {})
    sample = samples[0] if isinstance(samples, list) else samples
    inputs = {}
    for name, kind in info["args"].items():
        if kind == "Tensor":
            given = sample.get(name)
            bounds = given.get("range", ()) if isinstance(given, dict) else ()
            inputs[name] = Input(X.shape, *bounds)
    op, arguments = info["name"], f"({', '.join(inputs)})"
    theirs = ELEMENTWISE_NAMES.get(op, f"{module}.{op}") + arguments
    return Form(op, f"{module}.{op}{arguments}", theirs, inputs, broadcasts=len(inputs) > 1)


def _variants(form: Form, dtype: str, differentiable: bool) -> Iterator[tuple[str, Call]]:
    data = [name for name, each in form.inputs.items() if each.role is Role.DATA]
    layouts = {"contiguous": form.inputs}
    if dtype not in ONLY_CONTIGUOUS:
        if any(len(form.inputs[name].shape) > 1 for name in data):
            layouts["transposed"] = form.inputs
        for layout, shape in BROADCASTS.items() if form.broadcasts else ():
            layouts[layout] = {**form.inputs, data[-1]: replace(form.inputs[data[-1]], shape=shape)}
    has_axis = re.search(r"\ba\b", form.ours)
    has_gradient = differentiable and data and "float" in dtype and form.check is not Check.SHAPE
    for layout, inputs in layouts.items():
        for axis in range(len(inputs["x"].shape)) if has_axis else [None]:
            for backward in (False, True) if has_gradient else (False,):
                parts = [f"{form.op} {form.label}".strip(), dtype, layout]
                parts += [f"axis{axis}"] * (axis is not None)
                parts.append("backward" if backward else "forward")
                transposed = layout == "transposed"
                call = Call(
                    form.ours, form.theirs, inputs, dtype, transposed, axis, backward, form.check
                )
                yield "/".join(parts), call
