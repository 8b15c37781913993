"""Writes compiled ops as a package that can be imported where there is no compiler."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .binaries import BINARY, MANIFEST, STUBS
from .cache import build_into, key_of
from .project import Project
from .toolchain import Toolchain

_INIT = '''"""Ops that `gradsmith build` has compiled. Do not edit."""

import sys

import gradsmith._extension

gradsmith._extension.import_package(sys.modules[__name__])
'''


def _check_replaceable(out: Path) -> None:
    names = set(os.listdir(out)) if os.path.lexists(out) else set()
    ours = {MANIFEST, "__init__.py", STUBS, "__pycache__"}
    if MANIFEST in names:
        names = {name for name in names - ours if not BINARY.fullmatch(name)}
    if names:
        raise FileExistsError(
            f"{out} holds {min(names)}, which `gradsmith build` did not write; "
            "name a new folder, which becomes the package"
        )


def write_package(project: Project, toolchain: Toolchain, out: Path) -> None:
    """Builds a project into the package `out`, and replaces an old one only if that succeeds."""
    out = out.resolve()
    _check_replaceable(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.{os.urandom(6).hex()}")
    partial.mkdir()
    try:
        # Cached objects may hold the text of ops that the file no longer has, so none is shipped.
        build_into(partial, project, toolchain, key_of(project, toolchain), objects=None)
        (partial / "__init__.py").write_text(_INIT)
        _check_replaceable(out)
        out.mkdir(exist_ok=True)
        outdated = {*filter(BINARY.fullmatch, os.listdir(out))} - {*os.listdir(partial)}
        for file in sorted(partial.iterdir(), key=lambda file: file.name == MANIFEST):
            shutil.move(file, out / file.name)
        for name in outdated:
            (out / name).unlink()
    finally:
        shutil.rmtree(partial, ignore_errors=True)
