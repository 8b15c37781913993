"""Compiles the C++ readers again with clang, so that they guide the fuzzer and are sanitized.

The result is preloaded, and so stands in for the same functions of the library.
"""

from __future__ import annotations

import json
import shlex
import subprocess
from pathlib import Path

from .target import ROOT

BUILD = ROOT / "build"
_NAMES = (
    *(f"files/{name}" for name in ("header", "ranges", "source", "tensor_file")),
    *(f"program/serialization/{name}" for name in ("bundle", "envelope", "renamed_ops")),
    *(f"program/serialization/{name}" for name in ("json_reader", "json_writer")),
    *(f"program/{name}" for name in ("printing", "program", "runner")),
)
SOURCES = [(ROOT / "runtime" / f"{name}.cpp").resolve() for name in _NAMES]
_FLAGS = ("-std=c++20", "-O1", "-g1", "-fPIC", "-w", "-fsanitize=address,fuzzer-no-link")


def instrumented_readers() -> Path:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {(BUILD / entry["file"]).resolve(): entry["command"] for entry in entries}
    (folder := BUILD / "fuzz/native").mkdir(parents=True, exist_ok=True)
    objects = []
    for source in SOURCES:
        own = [x for x in shlex.split(commands[source]) if x.startswith(("-I", "-D", "-isystem"))]
        objects.append(folder / f"{source.stem}.o")
        command = ["ccache", "clang++", *_FLAGS, *own, "-c", str(source), "-o", str(objects[-1])]
        subprocess.run(command, cwd=BUILD, check=True)
    (installed,) = ROOT.glob(".venv/lib/python3*/site-packages/gradsmith/lib/libgradsmith.so")
    link = ["clang++", "-shared", *objects, installed, f"-Wl,-rpath,{installed.parent}"]
    subprocess.run([*map(str, link), "-o", str(folder / "readers.so")], check=True)
    return folder / "readers.so"
