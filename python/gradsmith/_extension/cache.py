"""Keeps compiled ops in a folder that any number of processes may use at once.

An entry appears whole, by a rename, and is checked each time that it is read. So its lock only
saves work, and a process may be killed at any point.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from . import installation
from .binaries import Manifest, fill
from .project import Project
from .toolchain import Toolchain

_modules: dict[tuple[str, str], ModuleType] = {}  # By label and name.


def folder() -> Path:
    if chosen := os.environ.get("GRADSMITH_CACHE_DIR"):
        return Path(os.path.expanduser(chosen)).absolute()
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(caches, "gradsmith").absolute()


def label_of(project: Project, toolchain: Toolchain) -> str:
    parts = [*installation.interface().values(), installation.generator_digest()]
    return "user_" + installation.digest([*parts, toolchain.digest(), project.digest()])[:24]


def build_into(out: Path, project: Project, toolchain: Toolchain, label: str) -> None:
    from .build import build

    build(project, toolchain, label, out)
    if label_of(project, toolchain) != label:
        raise RuntimeError("load_ops: a file changed while it was being built; load it again")


def _read(entry: Path) -> Manifest | None:
    try:
        return Manifest.read(entry)
    except ImportError:
        return None


@contextmanager
def _turn_to_build(entry: Path) -> Iterator[None]:
    """Waits for whoever is building the same. The system unlocks for a process that dies."""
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


def _stored(entry: Path, project: Project, toolchain: Toolchain) -> Manifest:
    """Raises OSError if the cache cannot be written."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with _turn_to_build(entry):
        if manifest := _read(entry):
            return manifest
        partial = entry.with_suffix(f".partial-{os.urandom(6).hex()}")
        partial.mkdir()
        try:
            build_into(partial, project, toolchain, entry.name)
            if manifest := _read(entry):
                return manifest
            shutil.rmtree(entry, ignore_errors=True)
            partial.rename(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        return Manifest.read(entry)


def load(project: Project, toolchain: Toolchain) -> ModuleType:
    label = label_of(project, toolchain)
    if known := _modules.get((label, project.name)):
        return known
    module = ModuleType(project.name, f"The ops of {project.registry}.")
    gpu, entry = toolchain.nvcc is not None, folder() / label
    try:
        manifest = _read(entry) or _stored(entry, project, toolchain)
    except OSError as error:
        warnings.warn(
            f"load_ops: cannot write to the cache {entry.parent} ({error.strerror}), so every "
            f"process will build {project.registry} again; set GRADSMITH_CACHE_DIR to a folder "
            "that you can write to",
            RuntimeWarning,
            stacklevel=3,
        )
        with tempfile.TemporaryDirectory(prefix="gradsmith-") as name:
            build_into(Path(name), project, toolchain, label)
            fill(module, Path(name), Manifest.read(Path(name)), gpu=gpu)
    else:
        fill(module, entry, manifest, gpu=gpu)
    return _modules.setdefault((label, project.name), module)
