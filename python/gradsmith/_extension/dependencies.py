"""The files that the compilers and the linker read for a user's ops, by their own lists.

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

START = "start"  # A file that a build makes before it reads any other.
RECORD = "dependencies.json"
_MAKE_WORD = re.compile(r"(?:\\[ \t#]|\\(?!\n)|[^\s\\])+")


def _content(name: str, folders: Mapping[str, Path]) -> str:
    """Returns the digest of a dependency's content, or "" if the file cannot be read."""
    link, _, rest = name.removeprefix("../beside_").partition("/")
    try:
        return digest([Path(folders.get(link, "/"), rest).read_bytes()])
    except OSError:
        return ""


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
    def of_object(project: Project, work: Path, listing: str) -> Dependencies:
        """Reads the rule for Make that a compiler wrote."""
        rule = os.fsdecode((work / "build" / listing).read_bytes())
        words = _MAKE_WORD.findall(rule.partition(":")[2])
        listed = {re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$") for word in words}
        return Dependencies._of_files(project, work, listed)

    @staticmethod
    def of_binary(project: Project, work: Path, listing: str) -> Dependencies:
        """Reads a linker's list. A shared library is read again whenever it is loaded."""
        rules = os.fsdecode((work / "build" / listing).read_bytes())
        return Dependencies._of_files(project, work, set(re.findall(r"(?m)^(.*\.[ao]):$", rules)))

    @staticmethod
    def _of_files(project: Project, work: Path, listed: set[str]) -> Dependencies:
        """Leaves out the build's own files and the library's, which the cache key covers."""
        folders = project.source_folders
        names = {name for name in listed if name.startswith(("/", "../beside_"))}
        # A compiler cache may spell any path from the build's folder.
        names |= {os.path.realpath(work / "build" / n) for n in listed if n.startswith("../../")}
        names |= set(_shadowing_paths(names))
        found = {name: _content(name, folders) for name in sorted(names)}
        # Both times are the file system's, whose clock need not be this machine's.
        (end := work / "end").touch()
        start_time, end_time = (work / START).stat().st_ctime_ns, end.stat().st_ctime_ns
        for name in found:
            file = work / "build" / name
            if file.exists() and start_time < file.stat().st_ctime_ns <= end_time:
                cause = f"{file.resolve()} changed while it was being built"
                raise RuntimeError(f"load_ops: {cause}; load it again")
        return Dependencies(found)

    @staticmethod
    def union(parts: Iterable[Dependencies]) -> Dependencies:
        return Dependencies({name: old for part in parts for name, old in part.digests.items()})

    @staticmethod
    def read(folder: Path) -> Dependencies | None:
        try:
            return Dependencies(dict(json.loads((folder / RECORD).read_bytes())))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, folder: Path) -> None:
        (folder / RECORD).write_text(json.dumps(self.digests, indent=2) + "\n")

    def are_unchanged(self, project: Project) -> bool:
        folders = project.source_folders
        return all(_content(name, folders) == old for name, old in self.digests.items())
