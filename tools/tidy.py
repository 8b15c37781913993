"""Runs clang-tidy on several source files at a time.

Nearly all of its time goes to the headers, which a batch reads once. A batch that fails, perhaps
only because its files clash, is checked again file by file, and that verdict counts.
"""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

BATCH_SIZE = 16
_TIDY = ["clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
_GCC_ONLY = "-fno-gnu-unique"
_FILE_FLAGS = {"-o", "-c", "-MF", "-MQ"}
# The name in a definition or a declaration that starts a line.
_DEFINED = re.compile(
    r"^(?!namespace|[A-Z_]+\()(?:\[\[.*?\]\] )?\w[^(={;\n]*?(?<![\w:])(\w+) ?(?:[(={;]|: |final)",
    re.M,
)


@dataclass
class Batch:
    flags: tuple[str, ...]
    sources: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def _flags_of(command: str) -> tuple[str, ...]:
    words = [word for word in shlex.split(command) if word != _GCC_ONLY]
    pairs = zip(["", *words], words, strict=False)
    return tuple(word for before, word in pairs if not {before, word} & _FILE_FLAGS)


def batches_of(sources: list[Path], commands: dict[Path, str]) -> list[Batch]:
    """Files go together if they share their flags, and define no name in common."""
    batches: list[Batch] = []
    for source in sources:
        text = source.read_text()
        if included := re.search(r'^#include "(.*\.cu)"', text, re.MULTILINE):
            text = Path(included[1]).read_text()
        flags, names = _flags_of(commands[source]), set(_DEFINED.findall(text))
        for batch in batches:
            is_alike = batch.flags == flags
            if is_alike and len(batch.sources) < BATCH_SIZE and not batch.names & names:
                break
        else:
            batches.append(batch := Batch(flags))
        batch.sources.append(source)
        batch.names |= names
    return batches


def _complaints(build: Path, flags: tuple[str, ...], sources: list[Path]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        unit = sources[0]
        if len(sources) > 1:
            unit = Path(folder, "batch.cpp")
            lines = [
                f'#include "{each}"  // NOLINT(bugprone-suspicious-include)' for each in sources
            ]
            unit.write_text("\n".join(lines))
        entry = {"directory": str(build), "file": str(unit), "arguments": [*flags, "-c", str(unit)]}
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        command = [*_TIDY, "--config-file=.clang-tidy", "-p", folder, str(unit)]
        result = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    return (result.stdout or "clang-tidy failed") if result.returncode != 0 else ""


def clang_tidy(build: Path, names: list[str], others: Mapping[str, str] | None = None) -> bool:
    """`others` has the commands of files that the build does not compile."""
    # A kernel is compiled once for each instruction set. The last one has the most code.
    # The CUDA back end's host code is last compiled for the emulation, which needs no toolkit.
    commands = {
        (Path(entry["directory"]) / entry["file"]).resolve(): entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text())
    }
    commands |= {Path(name).resolve(): command for name, command in (others or {}).items()}
    if unbuilt := [name for name in names if Path(name).resolve() not in commands]:
        print(f"not part of the build: {shlex.join(unbuilt)}")
        return False

    def passes(batch: Batch) -> bool:
        found = _complaints(build.resolve(), batch.flags, batch.sources)
        if found and len(batch.sources) > 1:
            found = "".join(_complaints(build.resolve(), batch.flags, [x]) for x in batch.sources)
        print(found, end="", flush=True)
        return not found

    batches = batches_of([Path(name).resolve() for name in names], commands)
    batches.sort(key=lambda batch: -len(batch.sources))  # So that no core ends up idle.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(passes, batches)))
