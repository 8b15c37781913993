"""Finds the compilers, and tells them apart, without starting a process."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from .. import _C
from . import installation

_COMPILERS = ("c++", "g++", "clang++")
# The build, the compilers and the linker read these.
_VARIABLES = (
    *("CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CXX_LD", "LD_RUN_PATH"),
    *("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"),
)
_ADVICE = (
    "install g++ 12 or later (on Debian and Ubuntu: apt install g++), or set CXX to a C++20 "
    "compiler. `gradsmith build`, on a machine that has one, makes a package that needs none"
)


def _which(name: str, folders: str | None = None) -> str | None:
    found = shutil.which(name, path=folders)
    return found and os.path.abspath(found)


def split_variable(name: str) -> list[str]:
    """Returns the words of an environment variable, as a shell would split them."""
    try:
        return shlex.split(os.environ.get(name, ""))
    except ValueError as error:
        raise RuntimeError(f"load_ops: {name} is not a part of a command: {error}") from None


def _compiler() -> tuple[str, ...]:
    words = split_variable("CXX")
    if whole := words and _which(os.environ["CXX"]):  # A path with spaces, and no quotes.
        return (whole,)
    if found := next(filter(None, map(_which, words[:1] or _COMPILERS)), None):
        return (found, *words[1:])
    cause = f"CXX names '{words[0]}', which is not there" if words else "there is none on the PATH"
    raise RuntimeError(f"load_ops: building ops needs a C++ compiler, and {cause}; {_ADVICE}")


def _nvcc(gpu: bool | None) -> str | None:
    if not isinstance(gpu, bool | None):
        raise TypeError(f"load_ops: 'gpu' must be True, False or None, got {gpu!r}")
    if not (installation.can_use_gpu() if gpu is None else gpu):
        return None
    if not installation.cuda_library():
        raise RuntimeError("load_ops: gpu=True needs a gradsmith that was built with CUDA")
    toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    found = _which("nvcc") or _which("nvcc", toolkit)
    if found is None and gpu:
        raise RuntimeError("load_ops: gpu=True needs nvcc; put it on the PATH, or set CUDA_HOME")
    return found


@dataclass(frozen=True)
class Toolchain:
    compiler: tuple[str, ...]
    nvcc: str | None
    instruction_sets: tuple[str, ...]

    @staticmethod
    def find(*, gpu: bool | None, for_any_cpu: bool = False) -> Toolchain:
        sets = installation.flags().instruction_sets if for_any_cpu else [_C._active_isa()]
        return Toolchain(_compiler(), _nvcc(gpu), tuple(sets))

    @staticmethod
    def include_folders() -> list[str]:
        """Returns the include folders that environment variables add for the compilers."""
        flags = " ".join(os.environ.get(name, "") for name in ("CXX", *_VARIABLES))
        named = re.findall(r"""(?:^|\s)-(?:I|isystem|iquote)\s*("[^"]*"|'[^']*'|\S+)""", flags)
        paths = os.pathsep.join(
            os.environ.get(name, "") for name in ("CPATH", "CPLUS_INCLUDE_PATH")
        )
        folders = [*(each.strip("\"'") for each in named), *paths.split(os.pathsep)]
        return list(filter(os.path.isabs, folders))

    def digest(self) -> str:
        return installation.digest([*self.instruction_sets, self.compilers_digest(with_nvcc=True)])

    def compilers_digest(self, *, with_nvcc: bool) -> str:
        """Returns a digest of the compilers and their settings.

        A compiler is identified by the path, size and time of its file, which an upgrade changes.
        """
        parts = [os.environ.get(name, "") for name in _VARIABLES]
        # An option such as @flags.txt stands for the options in that file.
        for word in " ".join([*parts, *self.compiler]).split():
            if word.startswith("@") and os.path.isfile(word[1:]):
                parts.append(os.fsdecode(Path(word[1:]).read_bytes()))
        for word in (*self.compiler, self.nvcc if self.nvcc and with_nvcc else ""):
            if program := shutil.which(word):
                status = os.stat(program)
                word = f"{os.path.realpath(program)} {status.st_size} {status.st_mtime_ns}"
            parts.append(word)
        return installation.digest(parts)
