"""Runs the generator on a user's registry."""

from __future__ import annotations

import re
from functools import cache

from .._codegen.back.python import functions
from .._codegen.diagnostics import RegistryError
from .._codegen.driver import Compiled, compile_registry, load_library
from .._codegen.exporting import exported
from .._codegen.front.natives import Natives, library_headers, scan_natives
from .._codegen.ir.model import LIBRARY, Registry
from .installation import HEADERS, REGISTRY
from .project import ADAPTED, Project

NAMESPACE = "user"
_NATIVES = library_headers(HEADERS / "internal" / "kernels")
_DEFINES_ADD = re.compile(r"^- op: add\n(?:  .*\n)*?  elementwise: builtin", re.MULTILINE)


@cache
def _library() -> Registry:
    return load_library(REGISTRY, is_sound=True)


def _compile(project: Project, name: str, natives: Natives, label: str) -> Compiled:
    try:
        base = None if name == LIBRARY else _library()
        compiled = compile_registry(project.registry, name, base, natives, label)
        if not project.is_exported:
            return compiled
        # In C++ the other ops still serve gradsmith's own tensors.
        return exported(compiled, project.only, refuses=project.framework in ADAPTED)
    except RegistryError as error:
        raise ValueError(str(error)) from None


def compile_project(project: Project, label: str = NAMESPACE) -> Compiled:
    """Runs the generator on a project. Raises one ValueError that lists all of its mistakes."""
    natives = scan_natives([*_NATIVES, *project.sources], NAMESPACE)
    return _compile(project, NAMESPACE, natives, label)


def compile_unlinked(project: Project) -> Compiled:
    """Runs the generator for a command that builds nothing.

    The sources may then be missing, and the registry may be the library's own.
    """
    if project.sources:
        return compile_project(project)
    text = project.registry.read_text("utf-8-sig", "replace")
    name = LIBRARY if _DEFINES_ADD.search(text) else NAMESPACE
    return _compile(project, name, scan_natives(_NATIVES, name), name)


def public_names(compiled: Compiled) -> list[str]:
    """Returns the names of the public functions."""
    return [
        function.name
        for code in compiled.codes
        for function in functions(code.entry)
        if code.entry.is_public and not function.is_hidden
    ]
