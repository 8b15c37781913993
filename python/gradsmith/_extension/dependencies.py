"""The files that the compilers and the linker read for a user's sources, by their own lists.

A file that was found from the folder of a source is named from there, as in
`../beside_source_0.cpp/util.h`, so that a project finds its cached build after it has moved.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .installation import digest
from .project import Project
from .toolchain import Toolchain

LINKED = "linked.txt"  # The end of the name of a linker's list.
_RECORD = "dependencies.json"
_MAKE_WORD = re.compile(r"(?:\\[ \t#]|\\(?!\n)|[^\s\\])+")


def _content(name: str, folders: Mapping[str, Path]) -> str:
    """Returns the digest of a dependency's content, or "" if the file cannot be read."""
    link, _, rest = name.removeprefix("../beside_").partition("/")
    try:
        return digest([Path(folders.get(link, "/"), rest).read_bytes()])
    except OSError:
        return ""


def _listed(build: Path) -> Iterator[str]:
    for rule in build.rglob("*source_*.d"):
        for word in _MAKE_WORD.findall(os.fsdecode(rule.read_bytes()).partition(":")[2]):
            yield re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$")
    for rule in build.glob(f"*{LINKED}"):
        # A shared library is read again whenever it is loaded.
        yield from re.findall(r"(?m)^(.*\.[ao]):$", os.fsdecode(rule.read_bytes()))


def _shadowing_paths(names: Iterable[str]) -> Iterator[str]:
    """Yields the paths at which a new header would be found instead of one of `names`."""
    folders = Toolchain.include_folders()
    for name in names:
        for folder in folders:
            if Path(name).is_relative_to(folder):
                yield from (os.path.join(other, os.path.relpath(name, folder)) for other in folders)


@dataclass(frozen=True)
class Dependencies:
    digests: dict[str, str]  # By name.

    @staticmethod
    def of_build(project: Project, work: Path) -> Dependencies:
        """Collects the files that a finished build has read.

        It leaves out the build's own files and the library's, which the cache key covers.
        """
        folders = project.source_folders
        listed = set(_listed(work / "build"))
        names = {name for name in listed if name.startswith(("/", "../beside_"))}
        # A compiler cache may spell any path from the build's folder.
        names |= {os.path.realpath(work / "build" / n) for n in listed if n.startswith("../../")}
        names |= set(_shadowing_paths(names))
        found = {name: _content(name, folders) for name in sorted(names)}
        # Both times are the file system's, whose clock need not be this machine's.
        (end := work / "end").touch()
        start_time, end_time = (work / "meson.build").stat().st_ctime_ns, end.stat().st_ctime_ns
        for name in found:
            file = work / "build" / name
            if file.exists() and start_time < file.stat().st_ctime_ns <= end_time:
                cause = f"{file.resolve()} changed while it was being built"
                raise RuntimeError(f"load_ops: {cause}; load it again")
        return Dependencies(found)

    @staticmethod
    def read(folder: Path) -> Dependencies | None:
        try:
            return Dependencies(dict(json.loads((folder / _RECORD).read_bytes())))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, folder: Path) -> None:
        (folder / _RECORD).write_text(json.dumps(self.digests, indent=2) + "\n")

    def are_unchanged(self, project: Project) -> bool:
        folders = project.source_folders
        return all(_content(name, folders) == old for name, old in self.digests.items())
