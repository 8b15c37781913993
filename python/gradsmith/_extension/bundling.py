"""Adds to a build of exported ops all that they need of gradsmith, so that they run without it."""

from __future__ import annotations

import shutil
from pathlib import Path

from . import installation
from .binaries import BINARY
from .commands import RUNTIME

_PACKAGE = installation.PACKAGE
_PYPROJECT = """\
# With this, `pip install` takes the folder as it is, and downloads nothing to build it.
[build-system]
requires = []
build-backend = "_wheel_backend"
backend-path = ["."]
"""


def _copy_runtime(folder: Path, *, gpu: bool) -> None:
    """Copies the library, whose ops give the higher derivatives. None of those needs the BLAS."""
    folder.mkdir(exist_ok=True)
    names = ["", *(f"_cpu_{each}" for each in installation.flags().instruction_sets)]
    for name in (*names, *["_cuda"] * (gpu and bool(installation.flags().nvcc))):
        shutil.copy(_PACKAGE / "lib" / f"libgradsmith{name}.so", folder)
    ignored = shutil.ignore_patterns("OpenBLAS.txt")
    shutil.copytree(_PACKAGE / "licenses", folder / "licenses", ignore=ignored)


def _rename_runtime(folder: Path) -> None:
    """Gives the copied libraries names that follow from their content.

    The loader takes any library of a name that is already loaded, so one process could otherwise
    not have packages from two versions of gradsmith. A name of the same length moves nothing in a
    binary.
    """
    copies = sorted(folder.glob("libgradsmith*.so"))
    stem = "libgs" + installation.digest(each.read_bytes() for each in copies)[:7]
    for binary in folder.glob("*.so"):
        # The library itself opens its back end by the file's name, which therefore stays.
        endings = [".so\0", *["_cuda.so\0"] * binary.name.endswith("_cuda.so")]
        data = binary.read_bytes()
        for ending in endings:
            data = data.replace(f"libgradsmith{ending}".encode(), f"{stem}{ending}".encode())
        binary.write_bytes(data)
    (folder / "libgradsmith.so").rename(folder / f"{stem}.so")


def bundle_python_package(folder: Path, framework: str, *, gpu: bool) -> None:
    _copy_runtime(folder, gpu=gpu)
    _rename_runtime(folder)
    ignored = shutil.ignore_patterns("__pycache__", "jax_*" if framework == "torch" else "torch_*")
    shutil.copytree(_PACKAGE / "_frameworks", folder / "_frameworks", ignore=ignored)
    shutil.copy(Path(__file__).with_name("wheel_backend.py"), folder / "_wheel_backend.py")
    (folder / "pyproject.toml").write_text(_PYPROJECT)


def bundle_cpp_library(folder: Path, name: str, *, gpu: bool) -> None:
    """The library keeps its name, so that a program which links with gradsmith has only one."""
    _copy_runtime(folder / RUNTIME, gpu=gpu)
    for binary in [each for each in folder.iterdir() if BINARY.fullmatch(each.name)]:
        is_host = binary.name.endswith("_host.so")
        binary.rename(folder / f"lib{name}.so" if is_host else folder / RUNTIME / binary.name)
    shutil.copytree(_PACKAGE / "third_party" / "dlpack", folder / "gradsmith_c" / "dlpack")
    for header in ("c_api.h", "c_call.h"):
        shutil.copy(installation.HEADERS / header, folder / "gradsmith_c")
