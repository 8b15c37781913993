"""Decides what a build must compile, what it takes from the cache, and what it links."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._codegen import pieces
from .._codegen.exporting import symbol_of
from .._codegen.pieces import HOST, Piece
from .._codegen.render import link_name
from . import installation
from .commands import RUNTIME, Step, compile_command, link_command
from .dependencies import Dependencies
from .objects import CachedObject, ObjectCache
from .project import Project
from .toolchain import Toolchain

# Each batch parses the headers, which takes about as long as the code of one or two ops.
_MIN_BATCH = 4


@dataclass
class Plan:
    """The steps of one build. A target is "host", an instruction set or "cuda"."""

    project: Project
    toolchain: Toolchain
    work: Path
    cache: ObjectCache | None
    steps: list[Step] = field(default_factory=list)
    dependencies: list[Dependencies] = field(default_factory=list)
    _pieces: dict[str, list[Piece]] = field(default_factory=dict)  # By target.
    _objects: dict[str, list[str]] = field(default_factory=dict)  # By target.
    _versions: dict[str, Mapping[str, str]] = field(default_factory=dict)  # By new object and key.

    def _context(self, target: str) -> list[str]:
        """Returns what decides a target's objects, beside their text and their dependencies."""
        compilers = self.toolchain.compilers_digest(with_nvcc=target == "cuda")
        command = compile_command(self.toolchain, target)
        return [*installation.interface().values(), compilers, *command]

    def _fetch(self, target: str, key: str) -> CachedObject | None:
        found = self.cache.fetch(key, self.project, self.work / "build") if self.cache else None
        if found:
            self._objects.setdefault(target, []).append(found.name)
            self.dependencies.append(found.dependencies)
        return found

    def _compile(
        self, target: str, source: str, options: Sequence[str], versions: Mapping[str, str]
    ) -> None:
        output = f"{target}_{Path(source).name}.o"
        command = [*compile_command(self.toolchain, target), *options, "-MF", f"{output}.d"]
        self.steps.append(Step(output, [*command, "-c", f"../{source}"]))
        self._objects.setdefault(target, []).append(output)
        self._versions[output] = versions

    def add_source(self, target: str, unit: str) -> None:
        """Adds a hand-written source, whose copy is in the work folder under the name `unit`."""
        # The copy's first line has the source's path, and a project may move.
        text = (self.work / unit).read_bytes().partition(b"\n")[2]
        headers = self.project.sources_digest([self.project.units[unit]])
        key = installation.digest([*self._context(target), unit, text, headers])
        if not self._fetch(target, key):
            beside = f"{'-I' if target == 'cuda' else '-iquote'}../beside_{unit}"
            self._compile(target, unit, [beside, "-MD"], {key: ""})

    def add_pieces(self, target: str, added: Sequence[Piece]) -> None:
        """Adds generated code. What the cache lacks is compiled in a batch for each core."""
        context, missing = self._context(target), {}
        chosen = self._pieces.setdefault(target, [])
        # Two cached objects may have the same piece, and must not define the same symbols.
        salt = os.urandom(8) if self.cache else b""
        for piece in added:
            key = installation.digest([*context, *piece.unversioned_texts])
            found = self._fetch(target, key)
            version = found.version if found else installation.digest([key, salt])[:16]
            chosen.append(piece.with_version(version))
            if not found:
                missing[key] = chosen[-1]
        keys = sorted(missing, key=lambda key: sum(map(len, missing[key].texts.values())))
        count = min(len(os.sched_getaffinity(0)), max(len(keys) // _MIN_BATCH, 1), len(keys))
        for index in range(count):
            batch = {key: missing[key] for key in keys[index::count]}
            name = f"{target}_{index}.{'cu' if target == 'cuda' else 'cpp'}"
            for file, text in pieces.render_batch([*batch.values()], name).items():
                (self.work / "code" / file).write_text(text, encoding="utf-8")
            versions = {key: piece.code.version for key, piece in batch.items()}
            self._compile(target, f"code/{name}", ["-MMD"], versions)

    def add_xla_handler(self) -> None:
        key = installation.digest([*self._context(HOST), installation.xla_digest()])
        if not self._fetch(HOST, key):
            self._compile(
                HOST, installation.XLA_HANDLER.name, ["-isystem../xla", "-MMD"], {key: ""}
            )

    def _aliases(self, label: str) -> dict[str, str]:
        """Returns the host's other symbols. Those that start with the label are exported."""
        own = pieces.aliases(self._pieces[HOST])
        if not self.project.is_exported:
            return own
        names = ["find", *["xla_cpu", "xla_cuda"] * (self.project.framework == "jax")]
        own |= {f"{label}_{name}": f"user_{name}" for name in names}
        for code in (piece.code for piece in self._pieces[HOST] if self.project.framework == "cpp"):
            own |= {
                symbol_of(each, label): link_name(each, code.version) for each in code.signatures
            }
        return own

    def add_binary(self, target: str, label: str, options: Sequence[str]) -> str:
        """Links a target's code, and returns the binary's name.

        For gradsmith, each instruction set's binary has the host's code too. Exported ops have
        that in a binary of its own, which opens the kernels that suit the machine.
        """
        is_exported = self.project.is_exported
        targets = [target] if target == "cuda" or is_exported else [target, HOST]
        linked = [piece for each in targets for piece in self._pieces[each]]
        kernels = (RUNTIME if self.project.framework == "cpp" else ".") if target == HOST else None
        table = f"table_{target}"
        (self.work / "code" / f"{table}.cpp").write_text(
            pieces.render_table(linked, label, kernels)
        )
        command = [*compile_command(self.toolchain, HOST), "-c", f"../code/{table}.cpp"]
        self.steps.append(Step(f"{table}.o", command))
        aliases = self._aliases(label) if HOST in targets else {}
        (self.work / f"aliases_{target}.txt").write_text(
            "".join(f"--defsym={a}={b}\n" for a, b in aliases.items())
        )
        names = [name for each in targets for name in self._objects.get(each, ())]
        objects = [*dict.fromkeys(names), f"{table}.o"]
        command = link_command(self.toolchain, target, objects, is_exported=is_exported)
        self.steps.append(Step(f"{target}.so", [*command, *options], objects))
        return f"{target}.so"

    def keep_objects(self) -> None:
        """Notes what each new object has read, and caches it, even if another step has failed."""
        for name, versions in self._versions.items():
            if (file := self.work / "build" / name).exists():
                read = Dependencies.of_object(self.project, self.work, f"{name}.d")
                self.dependencies.append(read)
                if self.cache:
                    self.cache.add(file, versions, read)
