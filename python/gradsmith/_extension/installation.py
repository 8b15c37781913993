"""What the installed package offers to the build of a user's ops."""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
import platform
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .. import _C

PACKAGE = Path(__file__).absolute().parents[1]
HEADERS = PACKAGE / "include" / "gradsmith"
REGISTRY = PACKAGE / "share" / "ops.yaml"
XLA_HANDLER = PACKAGE / "share" / "xla_handler.cpp"
_SETTINGS = PACKAGE / "share" / "build.json"


@dataclass(frozen=True)
class Flags:
    """The compiler flags that the library was built with."""

    cpp: list[str]
    instruction_sets: dict[str, list[str]]
    nvcc: list[str]  # Empty without the CUDA back end.


@cache
def flags() -> Flags:
    found = json.loads(_SETTINGS.read_bytes())
    by_set = {name: text.split() for name, text in found["instruction_sets"].items()}
    return Flags(found["cpp_args"].split(), by_set, found["nvcc_args"].split())


def digest(parts: Iterable[str | bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        total.update(len(data).to_bytes(8) + data)
    return total.hexdigest()


def _contents(folder: Path, *suffixes: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.rglob("*")) if path.suffix in suffixes]


@cache
def interface() -> dict[str, str]:
    """Describes this installation.

    Compiled ops load only where all of these values are the same.
    """
    return {
        "version": _C.__version__,
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}{sys.abiflags}",
        "machine": platform.machine(),
        "headers": digest([REGISTRY.read_bytes(), *_contents(HEADERS, ".h", ".cuh")])[:16],
    }


@cache
def generator_digest() -> str:
    """Returns a digest of the generator and the build settings, which `interface` omits."""
    code = _contents(PACKAGE / "_codegen", ".py", ".j2") + _contents(Path(__file__).parent, ".py")
    return digest([_SETTINGS.read_bytes(), *code])


def xla_headers() -> Path:
    """Returns the folder of JAX's headers for its foreign functions. It does not import JAX."""
    found = importlib.util.find_spec("jaxlib")
    if found is None or found.origin is None:
        raise ImportError("load_ops: building ops for JAX needs its headers: pip install jax")
    return Path(found.origin).with_name("include")


@cache
def xla_digest() -> str:
    return digest([XLA_HANDLER.read_bytes(), *_contents(xla_headers() / "xla" / "ffi", ".h")])


def cuda_library() -> Path | None:
    """Returns the CUDA back end that the runtime opens, or None if there is none."""
    if chosen := os.environ.get("GRADSMITH_CUDA_LIBRARY"):
        return Path(chosen).absolute()
    return PACKAGE / "lib" / "libgradsmith_cuda.so" if flags().nvcc else None


def can_use_gpu() -> bool:
    """Whether this machine has a GPU driver, or a back end was chosen that may need none.

    It does not call CUDA, which would break later forks.
    """
    has_driver = any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg")))
    return bool(os.environ.get("GRADSMITH_CUDA_LIBRARY") or (has_driver and flags().nvcc))
