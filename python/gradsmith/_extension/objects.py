"""Keeps the object files of earlier builds, so that a build compiles only what has changed.

The key of each piece of code names a record, and the record names the object that has the piece.
An object's name is the digest of its content, and a build checks and uses a copy of it. So any file
may be damaged, or removed at any time, and at worst something is compiled again.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .dependencies import Dependencies
from .installation import digest
from .project import Project

FOLDER = "gradsmith-objects"
FILE_NAME = re.compile(r"[0-9a-f]{64}\.(json|o)(\.partial-[0-9a-f]{12})?")


@dataclass(frozen=True)
class CachedObject:
    name: str  # Of the copy in the build's folder.
    version: str  # Of the piece in it that was asked for.
    dependencies: Dependencies


@dataclass(frozen=True)
class ObjectCache:
    folder: Path

    def fetch(self, key: str, project: Project, build: Path) -> CachedObject | None:
        """Copies the object that has this key's code to the folder `build`, if there is one."""
        record = self.folder / f"{key}.json"
        with suppress(OSError, ValueError, TypeError):
            name, version, digests, checksum = fields = json.loads(record.read_bytes())
            dependencies = Dependencies(digests)
            if checksum != digest([key, json.dumps(fields[:-1])]):
                return None
            if not dependencies.are_unchanged(project):
                return None
            if not (build / name).exists():
                if name != f"{digest([data := (self.folder / name).read_bytes()])}.o":
                    return None
                (build / name).write_bytes(data)
            for used in (record, self.folder / name):
                with suppress(OSError):
                    os.utime(used)
            return CachedObject(name, version, dependencies)
        return None

    def add(self, file: Path, versions: Mapping[str, str], dependencies: Dependencies) -> None:
        """Keeps an object. `versions` has the key of each piece of code in it."""
        data = file.read_bytes()
        with suppress(OSError):
            self.folder.mkdir(exist_ok=True)
            self._write(name := f"{digest([data])}.o", data)
            for key, version in versions.items():
                fields = [name, version, dependencies.digests]
                record = [*fields, digest([key, json.dumps(fields)])]
                self._write(f"{key}.json", json.dumps(record).encode())

    def _write(self, name: str, data: bytes) -> None:
        partial = self.folder / f"{name}.partial-{os.urandom(6).hex()}"
        partial.write_bytes(data)
        partial.replace(self.folder / name)
