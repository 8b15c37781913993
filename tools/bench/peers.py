"""Sets up an environment for PyTorch, and another for Paddle.

Beside conda's MKL and OpenMP, Paddle's own copies hang or run slowly on more than one thread.
"""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from .errors import BenchError

CONDA_PROGRAMS = ("micromamba", "mamba", "conda")
CONDA_PACKAGES = ("python={}.{}".format(*sys.version_info), "numpy", "pytorch-cpu")
OPENBLAS_PACKAGE = "libopenblas=*=*openmp*"
# They run beside PyTorch, from which they get their models.
COMPILER_PACKAGES = ("jax", "onnx", "onnxruntime")
OPENBLAS, BATCHED_GEMM = "libopenblas.so.0", "libbatched_gemm.so"
BATCHED_GEMM_SOURCE = Path(__file__).with_name("batched_gemm.c")
CHANNELS = ("--override-channels", "--channel", "conda-forge")


def python(prefix: Path) -> list[str]:
    """The environment's interpreter, blind to PYTHONPATH and to the user's own packages."""
    return [str(prefix / "bin" / "python"), "-E", "-s"]


def set_up(folder: Path) -> None:
    """Makes each peer importable in the subfolder of its name, which is made anew if need be."""
    for module in ("torch", "paddle"):
        create(folder, module)
    add_packages(folder / "torch", {name: name for name in COMPILER_PACKAGES})
    _add_openblas(folder / "torch")


def create(folder: Path, module: str) -> None:
    """Makes the environment of "torch" or of "paddle", unless that can already be imported."""
    if _import_error(folder / module, module):
        _remove(folder / module)
        (_create_with_torch if module == "torch" else _create_with_paddle)(folder / module)
        _require(folder / module, module)


def has_package(prefix: Path, module: str) -> bool:
    return any(prefix.glob(f"lib/*/site-packages/{module}"))


def add_packages(prefix: Path, packages: Mapping[str, str]) -> None:
    """Installs those that are missing. `packages` has each one's name for pip, by its module."""
    if absent := [name for module, name in packages.items() if not has_package(prefix, module)]:
        _run([*python(prefix), "-m", "pip", "install", *absent])


def _add_openblas(prefix: Path) -> None:
    """Only conda-forge's PyTorch can change its BLAS, since pip's has MKL linked into it."""
    folder, conda = prefix / "lib", _conda()
    openblas, batched = folder / OPENBLAS, folder / BATCHED_GEMM
    if conda and (prefix / "conda-meta").exists() and not openblas.exists():
        # Frozen, so that the solver cannot move PyTorch off MKL.
        options = ["--yes", "--freeze-installed", "--prefix", str(prefix), *CHANNELS]
        _run([conda, "install", *options, OPENBLAS_PACKAGE])
    is_built = batched.exists() and batched.stat().st_mtime >= BATCHED_GEMM_SOURCE.stat().st_mtime
    if openblas.exists() and not is_built:
        flags = ["-O2", "-fopenmp", "-fPIC", "-shared", f"-Wl,-rpath,{folder}"]
        _run(["cc", *flags, str(BATCHED_GEMM_SOURCE), str(openblas), "-o", str(batched)])


def _conda() -> str | None:
    return next(filter(None, map(shutil.which, CONDA_PROGRAMS)), None)


def _remove(prefix: Path) -> None:
    if prefix.exists():
        try:
            shutil.rmtree(prefix)
        except OSError as error:
            raise BenchError(f"cannot replace the incomplete {prefix}: {error}") from error


def _create_with_torch(prefix: Path) -> None:
    if conda := _conda():
        _run([conda, "create", "--yes", "--prefix", str(prefix), *CHANNELS, *CONDA_PACKAGES])
    else:
        _create_venv(prefix, "numpy", "torch")


def _create_with_paddle(prefix: Path) -> None:
    _create_venv(prefix, "paddlepaddle")


def _create_venv(prefix: Path, *packages: str) -> None:
    _run([sys.executable, "-m", "venv", str(prefix)])
    # Paddle imports setuptools, which a virtual environment of Python 3.12 or later lacks.
    _run([*python(prefix), "-m", "pip", "install", "setuptools", *packages])


def _run(command: list[str]) -> None:
    print(f"Setting up the peers: {shlex.join(command)}", file=sys.stderr)
    # Standard output is kept for the report.
    status = subprocess.run(command, stdout=sys.stderr).returncode
    if status != 0:
        raise BenchError(f"cannot set up the peers: `{shlex.join(command)}` exited with {status}")


def _require(prefix: Path, module: str) -> None:
    if error := _import_error(prefix, module):
        raise BenchError(f"{module} was installed in {prefix} but cannot be imported: {error}")


def _import_error(prefix: Path, module: str) -> str | None:
    command = [*python(prefix), "-c", f"import numpy, {module}"]
    try:
        attempt = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return str(error)
    if attempt.returncode == 0:
        return None
    return attempt.stderr.strip().rpartition("\n")[2] or f"exit status {attempt.returncode}"
