"""Turns the linker's complaint about a hand-written kernel into an error at the entry."""

from __future__ import annotations

import re

from .._codegen.back.api import OpCode
from .._codegen.diagnostics import nearest
from .._codegen.front.natives import Overloads, scan_natives
from .generate import NAMESPACE, compile_project
from .project import Project

# The linkers bfd, gold, lld and mold all write the word, and then the function's name.
_UNDEFINED = re.compile(rf"undefined .*?\b{NAMESPACE}::(cpu|cuda|portable)::kernels::(\w+)\(")
_KINDS = {"cpu": "CPU kernel", "cuda": "CUDA kernel", "portable": "portable kernel"}


def _hint(name: str, found: Overloads, project: Project) -> str:
    if name in found:
        return "the sources have " + " and ".join(f"`{each.declaration}`" for each in found[name])
    if meant := nearest(name, found):
        return f"did you mean '{meant}'?"
    if not project.sources:
        return "name its file in `sources`"
    return "it must be neither static nor inline, in a file that `sources` names"


def _error(code: OpCode, device: str, found: Overloads, project: Project) -> str:
    assert code.kernel is not None
    name = code.kernel.name
    return (
        f"{code.entry.body_text.at()}: error: op '{code.entry.name}': no source defines the "
        f"{_KINDS[device]} '{name}' with the prototype below; {_hint(name, found, project)}\n"
        f"    namespace {NAMESPACE}::{device}::kernels {{\n"
        f"    {code.kernel.prototype};\n"
        "    }"
    )


def check_kernels_linked(project: Project, log: str) -> None:
    """Raises ValueError if a failed build's output says that kernels are not defined."""
    if not (missing := set(_UNDEFINED.findall(log))):
        return
    found = scan_natives(project.sources, NAMESPACE).kernels
    errors = [
        _error(code, device, found.get(device, {}), project)
        for code in compile_project(project).codes
        if code.kernel
        for device in dict.fromkeys(code.kernel.namespaces.values())
        if (device, code.kernel.name) in missing
    ]
    if errors:
        raise ValueError("\n".join(errors)) from None
