"""The files of a user's ops."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._files.missing import missing_file_error
from .installation import digest

_Path = str | os.PathLike[str]
_CPP = (".cpp", ".cc", ".cxx")
# Those whose ops are Python functions over the C interface, with the package that each needs.
ADAPTED = {"torch": "PyTorch", "jax": "JAX"}
_HEADERS = (".h", ".hpp", ".cuh")
# It also matches within comments, which at worst adds a header to the digest that no build reads.
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*"([^"\n\0]+)"')


def _file(path: object, what: str, suffixes: Iterable[str] = ()) -> Path:
    """Checks that `path` names a file. If not, the error suggests one with any of `suffixes`."""
    if not isinstance(path, str | os.PathLike) or not isinstance(os.fspath(path), str):
        raise TypeError(f"load_ops: {what} must be a path, got {path!r}")
    file = Path(path)
    if file.is_dir():
        raise IsADirectoryError(f"load_ops: {what} is the folder {file}; name a file")
    if not file.is_file():
        spellings = [str(file.with_suffix(each)) for each in suffixes]
        raise missing_file_error(f"load_ops: {what}", str(file), spellings)
    return file


@dataclass(frozen=True)
class Project:
    registry: Path
    sources: tuple[Path, ...]
    framework: str = "gradsmith"  # Or one of ADAPTED, or "cpp".
    only: tuple[str, ...] | None = None  # The ops to export, if not all.
    library_name: str = ""  # For "cpp": the namespace of the ops, and the name of their files.

    @staticmethod
    def of(path: _Path, sources: _Path | Iterable[_Path] | None) -> Project:
        registry = _file(path, "the registry", (".yaml", ".yml"))
        if isinstance(sources, str | bytes) or not isinstance(sources, Iterable | None):
            sources = [sources]
        files = {
            file.resolve(): file for each in sources or () if (file := _file(each, "a source"))
        }
        for file in files.values():
            if file.suffix not in (*_CPP, ".cu", *_HEADERS):
                raise ValueError(f"load_ops: a source must be a .cpp or .cu file, got {file}")
        return Project(registry, tuple(files.values()))

    def for_framework(self, framework: str, only: str | Iterable[str] | None) -> Project:
        if only is None:
            return replace(self, framework=framework)
        names = tuple(only) if isinstance(only, Iterable) and not isinstance(only, str) else (only,)
        if not names or not all(isinstance(each, str) for each in names):
            raise TypeError(f"load_ops: 'only' must be the names of some ops, got {only!r}")
        if framework == "gradsmith":
            raise ValueError(
                "load_ops: 'only' chooses ops to export, so it needs another framework"
            )
        return replace(self, framework=framework, only=tuple(sorted(set(names))))

    @property
    def is_exported(self) -> bool:
        return self.framework != "gradsmith"

    @property
    def name(self) -> str:
        return self.registry.stem.encode(errors="replace").decode()

    @property
    def cpp_sources(self) -> list[Path]:
        return [source for source in self.sources if source.suffix in _CPP]

    @property
    def cuda_sources(self) -> list[Path]:
        return [source for source in self.sources if source.suffix == ".cu"]

    @property
    def units(self) -> dict[str, Path]:
        """The sources to compile, by the names that a build gives its copies of them."""
        if self.framework in ADAPTED:
            return {}  # No fused op calls a hand-written kernel.
        kinds = (("cpp", self.cpp_sources), ("cu", self.cuda_sources))
        return {f"source_{i}.{end}": each for end, files in kinds for i, each in enumerate(files)}

    @property
    def source_folders(self) -> dict[str, Path]:
        return {unit: source.parent for unit, source in self.units.items()}

    def absolute(self) -> Project:
        sources = tuple(each.absolute() for each in self.sources)
        return replace(self, registry=self.registry.absolute(), sources=sources)

    def digest(self) -> str:
        """Returns a digest of the registry, the sources and the local headers that they include."""
        return digest([self.registry.read_bytes(), *self._with_headers(self.sources)])

    def sources_digest(self, sources: Sequence[Path]) -> str:
        """Returns a digest of some of the sources, and of the local headers that they include."""
        return digest(self._with_headers(sources))

    def _with_headers(self, sources: Sequence[Path]) -> Iterator[str | bytes]:
        # No list of an earlier build's dependencies can have a header that was put there since.
        files, seen = list(sources), {source.resolve() for source in sources}
        for file in files:
            yield from (file.suffix, text := file.read_bytes())
            for name in _INCLUDE.findall(text):
                for folder in (file.parent, *(source.parent for source in self.sources)):
                    header = folder / os.fsdecode(name)
                    if os.path.isfile(header) and header.resolve() not in seen:
                        seen.add(header.resolve())
                        files.append(header)
