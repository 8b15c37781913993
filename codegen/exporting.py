"""Prepares a registry for use outside gradsmith, through the C interface of gradsmith/c_api.h.

Only a fused op can be exported. Its shapes follow from its entry, so that another framework can
allocate its results and trace it, and one kernel gives its gradient from what that framework saved.
"""

from __future__ import annotations

import math
import pprint
from collections.abc import Sequence
from dataclasses import replace

from .back import cpp, python
from .back.api import OpCode
from .diagnostics import Report, unknown
from .driver import Compiled
from .ir.dtypes import ALL_DTYPES
from .ir.model import LIBRARY, Base, Body, Entry, Literal, Param
from .render import render_template

MAX_RESULTS = 32  # As in gradsmith/c_api.h.

_CAUSES = {
    Body.COMPOSITE: "it is a `composite`, which calls gradsmith's ops one by one",
    Body.KERNEL: "it has a hand-written kernel, whose shape rule only gradsmith can run",
    Body.VIEW: "it is a `view`, and an exported op writes its results to new tensors",
}
# DLPack's type code for each kind of dtype.
_TYPE_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "bool": 6}
_FLOAT8_CODES = {"float8_e4m3fn": 10, "float8_e5m2": 12}


def _dlpack_type(dtype: str) -> tuple[int, int]:
    """The type code and the number of bits."""
    if dtype in _FLOAT8_CODES:
        return _FLOAT8_CODES[dtype], 8
    kind = dtype.rstrip("0123456789")
    return _TYPE_CODES[kind], int(dtype.removeprefix(kind) or 8)


def dtype_codes() -> dict[str, int]:
    """For each dtype, its DLDataType read as one integer."""
    types = {name: _dlpack_type(name) for name in ALL_DTYPES}
    return {name: code | bits << 8 | 1 << 16 for name, (code, bits) in types.items()}


def obstacle(entry: Entry) -> str | None:
    """Why the C interface cannot run the op, if it cannot."""
    if not entry.body.is_fused:
        return f"{_CAUSES[entry.body]}; only `elementwise` and `rowwise` ops can be"
    if len(entry.outputs) > MAX_RESULTS:
        return f"it has over {MAX_RESULTS} results"
    for param in entry.params:
        if param.type.base is Base.PADDING:
            return f"the C interface has no type for '{param.name}', a {param.type.base.value}"
    return None


def _with_callees(compiled: Compiled, names: Sequence[str]) -> set[str]:
    by_name = {code.entry.name: code for code in compiled.codes}
    reached = list(names)
    for name in reached:
        own = {each.entry.name for each in by_name[name].callees if each.entry.registry != LIBRARY}
        reached += sorted(own.difference(reached))
    return set(reached)


def exported(compiled: Compiled, only: Sequence[str] | None, *, refuses: bool) -> Compiled:
    """Keeps the chosen ops and those that they call, and marks the ones that can be exported.

    With `refuses`, it raises RegistryError for each public or named op that cannot.
    """
    entries = {code.entry.name: code.entry for code in compiled.codes}
    for name in only or ():
        if name not in entries:
            raise ValueError(unknown("op", name, entries))
    chosen, report = [], Report()
    for entry in (entries[name] for name in dict.fromkeys(only or entries)):
        if not refuses and entry.name == "dlpack":
            report.add(entry.location, entry.name, "the C++ header has that name; rename the op")
        elif not (refuses and (cause := obstacle(entry))):
            chosen.append(entry.name)
        elif only or entry.is_public:
            remedy = "to leave it out, name the others with only= or --only"
            report.add(entry.location, entry.name, f"cannot be exported: {cause}; {remedy}")
    report.raise_if_any()
    kept = _with_callees(compiled, chosen)
    codes = [
        replace(code, is_exported=code.entry.name in chosen and not obstacle(code.entry))
        for code in compiled.codes
        if code.entry.name in kept
    ]
    return replace(compiled, codes=tuple(codes))


def describe(code: OpCode) -> dict[str, object]:
    """The fields of an `Entry` of gradsmith/_frameworks/entries.py."""
    entry = code.entry
    names = [param.name for param in entry.params]
    apart = code.op.conditions | code.integer_inputs
    patterns = [entry.shapes.get(name) for name in (*names, "", *(p.name for p in entry.outputs))]
    return {
        "name": entry.name,
        "arguments": [
            (p.name, p.type.base.value, p.type.optional, p in entry.inputs and p.name not in apart)
            for p in entry.params
        ],
        "patterns": [(each.has_batch, each.dims) if each else () for each in patterns],
        "targets": tuple(map(names.index, entry.inplace)),
        "keywords": dict(entry.spellings.keywords),
        "dtypes": entry.dtypes.accepted,
        "amp": entry.amp,
        "has_rows": entry.body is Body.ROWWISE and not entry.shapes,
        "axis": names.index(entry.axis) if entry.axis else None,
        "draws": code.draws > 0,
    }


def _python_default(param: Param) -> str:
    def spelt(value: Literal) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(map(spelt, value))}]"
        is_nan = isinstance(value, float) and math.isnan(value)
        return "1e999 - 1e999" if is_nan else python.literal(value)

    return f"={spelt(param.default)}" if param.has_default else ""


def key_name(entry: Entry) -> str:
    """The argument through which an op that draws random numbers gets JAX's key."""
    name = "key"
    while any(param.name == name for param in entry.params):
        name += "_"
    return name


def _python_function(code: OpCode, signature: cpp.Signature, framework: str) -> dict[str, object]:
    names = [param.name for param in code.entry.params]
    parameters = [param.name + _python_default(param) for param in code.entry.params]
    if framework == "jax" and code.draws:
        key = key_name(code.entry)
        names, parameters = [*names, key], [*parameters, "*", key]
    return {"signature": signature, "names": names, "parameters": parameters}


def _python_signatures(compiled: Compiled, framework: str) -> list[tuple[OpCode, cpp.Signature]]:
    """JAX's arrays cannot be written to, so it gets no in-place variants."""
    return [
        (code, signature)
        for code in compiled.codes
        for signature in code.signatures * code.is_exported
        if not (signature.in_place and framework == "jax")
    ]


def render_module(compiled: Compiled, framework: str, label: str, namespace: str) -> str:
    """The Python module of the ops. It imports its adapter from the subpackage `_frameworks`."""
    entries = [describe(code) for code in compiled.codes if code.is_exported]
    return render_template(
        "export_module.py",
        framework=framework,
        arguments=pprint.pformat(
            (label, namespace, dtype_codes(), entries), width=96, sort_dicts=False
        ),
        functions=[
            _python_function(*each, framework) for each in _python_signatures(compiled, framework)
        ],
    )


def _c_parameter(param: Param) -> str:
    value, base = param.default, param.type.base
    if not param.has_default:
        return f"::gs_c::Value {cpp.identifier(param.name)}"
    if isinstance(value, tuple):
        item = "double" if base is Base.REALS else "int64_t"
        default = f"::std::vector<{item}>{{{', '.join(map(cpp.number, value))}}}"
    elif base is Base.DTYPE and isinstance(value, str):
        default = "DLDataType{{{}, {}, 1}}".format(*_dlpack_type(value))
    else:
        default = "::std::nullopt" if value is None else cpp.literal(value, param.type)
    return f"::gs_c::Value {cpp.identifier(param.name)} = {default}"


def symbol_of(signature: cpp.Signature, label: str) -> str:
    """The symbol by which a C++ program calls an op on gradsmith's tensors."""
    return f"{label}_op_{signature.name}"


def render_header(compiled: Compiled, name: str, label: str) -> str:
    """The C++ header of the ops, which are in the namespace `name`."""
    return render_template(
        "export_header.h",
        name=name,
        label=label,
        codes=[code for code in compiled.codes if code.entry.is_public],
        c_parameter=_c_parameter,
        symbol_of=symbol_of,
    )
