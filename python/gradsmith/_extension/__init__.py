"""Ops from a user's own registry. Importing this is cheap: the work is in the submodules."""

from __future__ import annotations

import os
from collections.abc import Iterable
from types import ModuleType

PathLike = str | os.PathLike[str]


def load_ops(
    path: PathLike, sources: PathLike | Iterable[PathLike] | None = None, *, gpu: bool | None = None
) -> ModuleType:
    """Builds the ops of a registry file, or finds them in the cache, and gives them as a module.

    `sources` are the `.cpp` and `.cu` files that hold its hand-written kernels. With `gpu`, the
    CUDA kernels are built too; by default they are where there are both a GPU and nvcc.

    A mistake in the registry raises ValueError, and a build that fails RuntimeError.
    """
    from . import cache
    from .project import Project
    from .toolchain import Toolchain

    project = Project.of(path, sources)
    return cache.load(project, Toolchain.find(gpu=gpu))


def import_package(module: ModuleType) -> None:
    """Fills a package that `gradsmith build` wrote.

    The packages of every version call this, to be told if they do not fit: keep its name.
    """
    from .binaries import fill_package

    fill_package(module)
