"""Keeps compiled ops in a folder that any number of processes may use at once.

An entry appears whole, by a rename, and is checked each time that it is read. So its lock only
saves work, and a process may be killed at any point.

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
from .binaries import Manifest, fill
from .dependencies import Dependencies
from .module import OpsModule, Origin, make_picklable
from .project import Project
from .toolchain import Toolchain

_modules: dict[tuple[str, str], tuple[OpsModule, Dependencies]] = {}  # By label and name.


def folder() -> Path:
    if chosen := os.environ.get("GRADSMITH_CACHE_DIR"):
        return Path(os.path.expanduser(chosen)).absolute()
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(caches, "gradsmith").absolute()


def key_of(project: Project, toolchain: Toolchain) -> str:
    """Returns the cache key: a digest of every input that is known before the compiler runs."""
    parts = [*installation.interface().values(), installation.generator_digest()]
    return "user_" + installation.digest([*parts, toolchain.digest(), project.digest()])[:24]


def build_into(out: Path, project: Project, toolchain: Toolchain, key: str) -> Dependencies:
    from .build import build

    # The label is compiled in, and builds of one key that read other headers must not share it.
    label = key + os.urandom(6).hex() * bool(project.units)
    dependencies = build(project, toolchain, label, out)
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
    def build(folder: Path, project: Project, toolchain: Toolchain, key: str) -> _Entry:
        dependencies = build_into(folder, project, toolchain, key)
        dependencies.write(folder)
        return _Entry(folder, Manifest.read(folder), dependencies)


@contextmanager
def _build_lock(entry: Path) -> Iterator[None]:
    """Locks a cache entry, waiting for any other process that is building it.

    The system releases the lock of a process that dies.
    """
    descriptor = os.open(entry.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o666)
    try:
        with suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            for abandoned in entry.parent.glob(f"{entry.name}.partial-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
        yield
    finally:
        # A child forked meanwhile shares the lock, which closing alone would leave to it.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _find_or_build(key: str, project: Project, toolchain: Toolchain) -> _Entry:
    """Returns the cache entry, building it if need be. Raises OSError if it cannot be written."""
    folder().mkdir(parents=True, exist_ok=True)
    with _build_lock(folder() / key):
        if entry := _Entry.find(key, project):
            return entry
        partial = folder() / f"{key}.partial-{os.urandom(6).hex()}"
        partial.mkdir()
        try:
            built = _Entry.build(partial, project, toolchain, key)
            if entry := _Entry.find(key, project):
                return entry
            final = folder() / built.manifest.label
            shutil.rmtree(final, ignore_errors=True)
            return replace(built, folder=partial.rename(final))
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _opened(entry: _Entry, origin: Origin) -> OpsModule:
    project = origin.project
    if (origin.label, project.name) not in _modules:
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
        entry = _Entry.find(key, project) or _find_or_build(key, project, toolchain)
    except OSError as error:
        warnings.warn(
            f"load_ops: cannot write to the cache {folder()} ({error.strerror}), so every "
            f"process will build {project.registry} again; set GRADSMITH_CACHE_DIR to a folder "
            "that you can write to",
            RuntimeWarning,
            stacklevel=3,
        )
        with tempfile.TemporaryDirectory(prefix="gradsmith-") as name:
            return opened(_Entry.build(Path(name), project, toolchain, key))
    return opened(entry)


def restore(origin: Origin) -> OpsModule:
    """Unpickles a module. It has the ops that were pickled, whatever their files say by now."""
    project = origin.project
    if known := _modules.get((origin.label, project.name)):
        return known[0]
    entry = _Entry.read(folder() / origin.label)
    fits = installation.can_use_gpu() or not origin.gpu
    if entry and fits and _C._active_isa() in entry.manifest.digests:
        return _opened(entry, origin)
    project = Project.of(project.registry, project.sources)
    if project.digest() != origin.digest:
        raise ValueError(
            f"load_ops: {project.registry} or one of its sources has changed since this op was "
            "pickled, and the cache no longer has that version; put the files back, or pickle "
            "the op again"
        )
    return load(project, Toolchain.find(gpu=None if origin.gpu else False))


# Stored pickles name `restore`, so it must keep its name and its module.
copyreg.pickle(OpsModule, lambda module: (restore, (module.__origin__,)))
