"""Keeps compiled ops in a folder that any number of processes may use at once.

An entry appears whole, by a rename, and is checked each time that it is read. So a process may
be killed at any point. The lock of its key saves work, and keeps it from being pruned while in use.

Which headers a build reads is known only afterwards. So a key may have several entries, whose
labels start with it, and the one that serves is the one whose dependencies are unchanged.
"""

from __future__ import annotations

import copyreg
import fcntl
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .. import _C
from . import installation
from .binaries import Manifest, fill, fill_exported
from .dependencies import Dependencies
from .locks import locked
from .module import OpsModule, Origin, make_picklable
from .objects import FOLDER, ObjectCache
from .project import Project
from .toolchain import Toolchain

_KEY_LENGTH = 29
_modules: dict[tuple[str, str], tuple[OpsModule, Dependencies]] = {}  # By label and name.


def folder() -> Path:
    if chosen := os.environ.get("GRADSMITH_CACHE_DIR"):
        return Path(os.path.expanduser(chosen)).absolute()
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(caches, "gradsmith").absolute()


def key_of(project: Project, toolchain: Toolchain) -> str:
    """Returns the cache key: a digest of every input that is known before the compiler runs."""
    parts = [*installation.interface().values(), installation.generator_digest()]
    parts += [project.framework, project.library_name, *(project.only or ())]
    if project.framework == "jax":
        parts.append(installation.xla_digest())
    digest = installation.digest([*parts, toolchain.digest(), project.digest()])
    return f"user_{digest}"[:_KEY_LENGTH]


def _new_label(key: str, project: Project) -> str:
    """Returns the label for a build. Builds of one key that read other headers need other labels.

    Where it can, it is the same on every machine, so that a pickle finds the ops there.
    """
    usual = key + "0" * 12
    is_taken = os.path.lexists(folder() / usual) or any(usual == each for each, _ in [*_modules])
    return key + os.urandom(6).hex() if project.units or is_taken else usual


def build_into(
    out: Path, project: Project, toolchain: Toolchain, key: str, objects: ObjectCache | None
) -> Dependencies:
    from .build import build

    dependencies = build(project, toolchain, _new_label(key, project), out, objects)
    if key_of(project, toolchain) != key:
        raise RuntimeError("load_ops: a file changed while it was being built; load it again")
    return dependencies


@dataclass(frozen=True)
class _Entry:
    folder: Path
    manifest: Manifest
    dependencies: Dependencies

    @staticmethod
    def read(folder: Path) -> _Entry | None:
        with suppress(ImportError):
            if dependencies := Dependencies.read(folder):
                return _Entry(folder, Manifest.read(folder), dependencies)
        return None

    @staticmethod
    def find(key: str, project: Project) -> _Entry | None:
        folders = (each for each in folder().glob(f"{key}*") if not each.suffix)
        entries = filter(None, map(_Entry.read, folders))
        return next((each for each in entries if each.dependencies.are_unchanged(project)), None)

    @staticmethod
    def build(
        folder: Path, project: Project, toolchain: Toolchain, key: str, objects: ObjectCache | None
    ) -> _Entry:
        dependencies = build_into(folder, project, toolchain, key, objects)
        dependencies.write(folder)
        return _Entry(folder, Manifest.read(folder), dependencies)


def _add_entry(key: str, project: Project, toolchain: Toolchain) -> _Entry:
    """Builds an entry, and prunes the rest. Raises OSError if the cache cannot be written."""
    from .pruning import prune, size_limit

    limit = size_limit()
    partial = folder() / f"{key}.partial-{os.urandom(6).hex()}"
    partial.mkdir()
    try:
        built = _Entry.build(partial, project, toolchain, key, ObjectCache(folder() / FOLDER))
        # Without locks, another process may have built it too.
        entry = _Entry.find(key, project) or replace(
            built, folder=partial.rename(folder() / built.manifest.label)
        )
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    prune(folder(), limit)
    return entry


def _remove_unusable(key: str) -> None:
    """Removes the key's abandoned builds and damaged entries. The key must be locked."""
    for each in folder().glob(f"{key}*"):
        if each.suffix.startswith(".partial-") or not (each.suffix or _Entry.read(each)):
            shutil.rmtree(each, ignore_errors=True)


@contextmanager
def _locked_entry(key: str, project: Project, toolchain: Toolchain) -> Iterator[_Entry]:
    """Finds the entry, or else builds it, or waits for the process that is building it."""
    with locked(folder(), key, fcntl.LOCK_SH):
        if entry := _Entry.find(key, project):
            yield entry
            return
    folder().mkdir(parents=True, exist_ok=True)
    with locked(folder(), key, fcntl.LOCK_EX) as is_locked:
        if is_locked:
            _remove_unusable(key)
        yield _Entry.find(key, project) or _add_entry(key, project, toolchain)


def _opened(entry: _Entry, origin: Origin) -> OpsModule:
    project = origin.project
    if (origin.label, project.name) not in _modules:
        with suppress(OSError):  # Pruning goes by this time.
            os.utime(entry.folder)
        if project.is_exported:
            fill_exported(module := OpsModule(f"gradsmith_{origin.label}"), entry.folder)
        else:
            module = OpsModule(project.name, f"The ops of {project.registry}.")
            fill(module, entry.folder, entry.manifest, gpu=origin.gpu)
        make_picklable(module, origin)
        _modules.setdefault((origin.label, project.name), (module, entry.dependencies))
    return _modules[origin.label, project.name][0]


def load(project: Project, toolchain: Toolchain) -> OpsModule:
    digest, key = project.digest(), key_of(project, toolchain)
    for (label, name), (module, dependencies) in list(_modules.items()):
        if label.startswith(key) and name == project.name and dependencies.are_unchanged(project):
            return module

    def opened(entry: _Entry) -> OpsModule:
        gpu = toolchain.nvcc is not None
        return _opened(entry, Origin(project.absolute(), digest, entry.manifest.label, gpu))

    try:
        with _locked_entry(key, project, toolchain) as entry:
            return opened(entry)
    except OSError as error:
        warnings.warn(
            f"load_ops: cannot write to the cache {folder()} ({error.strerror}), so every "
            f"process will build {project.registry} again; set GRADSMITH_CACHE_DIR to a folder "
            "that you can write to",
            RuntimeWarning,
            stacklevel=3,
        )
    with tempfile.TemporaryDirectory(prefix="gradsmith-") as name:
        return opened(_Entry.build(Path(name), project, toolchain, key, objects=None))


def restore(origin: Origin) -> OpsModule:
    """Unpickles a module. It has the ops that were pickled, whatever their files say by now."""
    project = origin.project
    if known := _modules.get((origin.label, project.name)):
        return known[0]
    with locked(folder(), origin.label[:_KEY_LENGTH], fcntl.LOCK_SH):
        entry = _Entry.read(folder() / origin.label)
        fits = installation.can_use_gpu() or not origin.gpu
        if entry and fits and _C._active_isa() in entry.manifest.digests:
            return _opened(entry, origin)
    project = Project.of(project.registry, project.sources).for_framework(
        project.framework, project.only
    )
    if project.digest() != origin.digest:
        raise ValueError(
            f"load_ops: {project.registry} or one of its sources has changed since this op was "
            "pickled, and the cache no longer has that version; put the files back, or pickle "
            "the op again"
        )
    return load(project, Toolchain.find(gpu=None if origin.gpu else False))


# Stored pickles name `restore`, so it must keep its name and its module.
copyreg.pickle(OpsModule, lambda module: (restore, (module.__origin__,)))
