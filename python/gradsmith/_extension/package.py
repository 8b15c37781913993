"""Writes compiled ops to a folder that can be used where there is no compiler."""

from __future__ import annotations

import json
import keyword
import os
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._codegen.ir.cpp_reserved import CPP_RESERVED
from .binaries import BINARY, MANIFEST, MODULE, STUBS
from .bundling import bundle_cpp_library, bundle_python_package
from .cache import build_into, key_of
from .project import ADAPTED, Project
from .toolchain import Toolchain

_INIT = '''"""Ops that `gradsmith build` has compiled. Do not edit."""

import sys

import gradsmith._extension

gradsmith._extension.import_package(sys.modules[__name__])
'''
# In a folder of exported ops, the list of the files that were written.
_LISTING = "gradsmith-files.json"


def _files_in(folder: Path) -> set[Path]:
    """The paths from the folder of all but its subfolders and Python's caches."""
    found = (each for each in folder.rglob("*") if each.is_symlink() or not each.is_dir())
    paths = (each.relative_to(folder) for each in found)
    return {each for each in paths if "__pycache__" not in each.parts}


def _replaceable_files(out: Path) -> set[Path]:
    """Returns the files of an earlier build. Raises FileExistsError if there are others."""
    names = set(os.listdir(out)) if os.path.lexists(out) else set()
    ours = set()
    if MANIFEST in names:
        ours = {MANIFEST, MODULE, STUBS, _LISTING, *filter(BINARY.fullmatch, names)}
        with suppress(OSError, ValueError, TypeError):
            ours |= set(map(str, json.loads((out / _LISTING).read_bytes())))
        names -= {"__pycache__", *(each.partition("/")[0] for each in ours)}
    files = set() if names else _files_in(out)
    if others := names or {str(each) for each in files} - ours:
        raise FileExistsError(
            f"{out} holds {min(others)}, which `gradsmith build` did not write; "
            "name a new folder, which becomes the package"
        )
    return files


def _check_name(name: str, framework: str) -> None:
    taken = (*CPP_RESERVED, "gs", "gs_c") if framework == "cpp" else (*keyword.kwlist, *ADAPTED)
    is_taken = name in (*taken, "gradsmith")
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or is_taken:
        role = "the namespace of the ops" if framework == "cpp" else "the name to import"
        raise ValueError(f"the folder's name becomes {role}, and {name!r} cannot; name another")


def _move_files(partial: Path, out: Path) -> None:
    new, old = _files_in(partial), _replaceable_files(out)
    for file in sorted(new, key=lambda file: file.name == MANIFEST):
        (out / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(partial / file, out / file)
    for file in old - new:
        (out / file).unlink()
    for folder in sorted({each for file in old for each in file.parents[:-1]}, reverse=True):
        if not _files_in(out / folder):
            shutil.rmtree(out / folder)


def write_package(project: Project, toolchain: Toolchain, out: Path) -> None:
    """Builds a project into the folder `out`, and replaces an old build only if that succeeds."""
    out = out.resolve()
    if project.is_exported:
        _check_name(out.name, project.framework)
    if project.framework == "cpp":
        project = replace(project, library_name=out.name)
    _replaceable_files(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.{os.urandom(6).hex()}")
    partial.mkdir()
    try:
        # Cached objects may hold the text of ops that the file no longer has, so none is shipped.
        build_into(partial, project, toolchain, key_of(project, toolchain), objects=None)
        if project.framework in ADAPTED:
            bundle_python_package(partial, project.framework, gpu=toolchain.nvcc is not None)
        elif project.is_exported:
            bundle_cpp_library(partial, out.name, gpu=toolchain.nvcc is not None)
        else:
            (partial / MODULE).write_text(_INIT)
        if project.is_exported:
            listing = json.dumps(sorted(map(str, _files_in(partial))), indent=2)
            (partial / _LISTING).write_text(listing + "\n")
        _move_files(partial, out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
