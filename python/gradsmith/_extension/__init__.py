"""Ops from a user's own registry. Importing this is cheap: the work is in the submodules."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterable
from types import ModuleType

PathLike = str | os.PathLike[str]


def load_ops(
    path: PathLike,
    sources: PathLike | Iterable[PathLike] | None = None,
    *,
    gpu: bool | None = None,
    framework: str = "gradsmith",
    only: str | Iterable[str] | None = None,
) -> ModuleType:
    """Compiles the custom ops of a registry file, and returns them as a module.

    A registry is a YAML list of ops. From an op's formula, gradsmith generates a fused kernel and
    derives the gradient. This does the job of a C++ or CUDA extension in PyTorch.

    The first call needs some seconds and a C++20 compiler. Later calls, in any process, find the
    result in the cache, which is the folder `GRADSMITH_CACHE_DIR` or else `~/.cache/gradsmith`. A
    mistake in the registry raises `ValueError`, and a build that fails raises `RuntimeError`.

    Args:
        path: The registry file. A relative path starts at the working directory, and not at the
            folder of your script.
        sources: The `.cpp` and `.cu` files with the registry's hand-written kernels, if it has any.
        gpu: Whether to build CUDA kernels too. By default they are built if there are both a GPU
            and nvcc.
        framework: Whose tensors the ops take and return: `"gradsmith"`, `"torch"` or `"jax"`. The
            last two take only fused ops, and any other public entry raises `ValueError`.
        only: For `"torch"` or `"jax"`, the names of the ops to load. By default all are loaded.

    Returns:
        A module with a function for each op, for each in-place variant and for each alias.

    Examples:
        >>> import pathlib
        >>> import tempfile
        >>> import gradsmith as gs
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "my_ops.yaml")
        ...     _ = path.write_text("- {op: cube, args: (Tensor x), elementwise: x * x * x}")
        ...     ops = gs.load_ops(path)
        >>> x = gs.to_tensor(2.0, stop_gradient=False)
        >>> y = ops.cube(x)
        >>> y.backward()
        >>> y.item(), x.grad.item()
        (8.0, 12.0)
    """
    from . import cache
    from .project import ADAPTED, Project
    from .toolchain import Toolchain

    if framework not in ("gradsmith", *ADAPTED):
        remedy = "; for C++, run `gradsmith build --framework cpp`" * (framework == "cpp")
        cause = f"'framework' must be 'gradsmith', 'torch' or 'jax', got {framework!r}"
        raise ValueError(f"load_ops: {cause}{remedy}")
    project = Project.of(path, sources).for_framework(framework, only)
    if framework in ADAPTED and importlib.util.find_spec(framework) is None:
        cause = f"framework={framework!r} needs {ADAPTED[framework]}, which is not installed"
        raise ModuleNotFoundError(f"load_ops: {cause}", name=framework)
    return cache.load(project, Toolchain.find(gpu=gpu))


def import_package(module: ModuleType) -> None:
    """Fills a package that `gradsmith build` wrote.

    The packages of every version call this, to be told if they do not fit: keep its name.
    """
    from .binaries import fill_package

    fill_package(module)
