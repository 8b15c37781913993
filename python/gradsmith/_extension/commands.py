"""The commands that compile and link a user's ops, and their run by Ninja.

They run in the folder `build`. Beside it are the sources, and links to everything else.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import installation
from .toolchain import Toolchain, split_variable

_COMMON = ["-std=c++20", "-O2", "-DNDEBUG", "-I../include", "-I../include/gradsmith/internal"]
# With a section for each symbol, the linker can drop the outdated ops of a cached object.
_CODE = ["-fPIC", "-ffunction-sections", "-fdata-sections"]
_LINKER = ["--gc-sections", "--version-script=../exports.map"]
# Shipped ops find their copy of the library beside them, or in the folder of a C++ library's own.
RUNTIME = "gradsmith_runtime"
_SEARCH = ["--disable-new-dtags", f"-rpath=$ORIGIN:$ORIGIN/{RUNTIME}"]
_LOG_LINES_SHOWN = 60


def compile_command(toolchain: Toolchain, target: str) -> list[str]:
    """Returns the compiler and its flags for "host", for an instruction set or for "cuda"."""
    flags = installation.flags()
    if target == "cuda" and toolchain.nvcc:
        host_flags = "-Xcompiler=" + ",".join(_CODE)
        return [toolchain.nvcc, *flags.nvcc, *_COMMON, "-I../third_party", host_flags]
    ours = [*_COMMON, "-isystem../third_party", "-I../python", *_CODE, "-pipe", *flags.cpp]
    theirs = [*split_variable("CXXFLAGS"), *split_variable("CPPFLAGS")]
    return [*toolchain.compiler, *ours, *theirs, *flags.instruction_sets.get(target, ())]


def link_command(
    toolchain: Toolchain, target: str, objects: Sequence[str], *, is_exported: bool
) -> list[str]:
    """Returns the command for the binary of "host", of an instruction set or of "cuda"."""
    inputs = ["-shared", *objects, "../libgradsmith.so"]
    if target == "cuda" and toolchain.nvcc:  # nvcc adds the CUDA runtime.
        options = [*(f"-Xlinker={each}" for each in _LINKER), *installation.flags().nvcc]
        return [toolchain.nvcc, *inputs, "../libgradsmith_cuda.so", *options]
    words = [*_LINKER, "--as-needed", f"@../aliases_{target}.txt", *_SEARCH * is_exported]
    inputs += [] if is_exported else ["../libgradsmith_python.so"]
    options = [f"-Wl,{each}" for each in words]
    options += [f"-fuse-ld={linker}" for linker in split_variable("CXX_LD")]
    theirs = [*split_variable("CXXFLAGS"), *split_variable("LDFLAGS")]
    return [*toolchain.compiler, *options, *inputs, *theirs]


@dataclass(frozen=True)
class Step:
    output: str
    command: Sequence[str]  # Without the option that names the output.
    inputs: Sequence[str] = ()

    @property
    def statement(self) -> str:
        """Its lines for Ninja. The output appears whole or not at all, and so may be cached."""
        command = shlex.join(self.command).replace("$", "$$")
        return f"build {self.output}: run {' '.join(self.inputs)}\n  words = {command}\n"


def _ninja() -> str:
    try:
        import ninja
    except ImportError:
        folders = None
    else:
        # Under `pip install --target`, the package does not know where its program went.
        beside = Path(ninja.__file__).parents[1] / "bin"
        folders = os.pathsep.join(filter(None, [ninja.BIN_DIR, str(beside)]))
    if found := shutil.which("ninja", path=folders) or shutil.which("ninja"):
        return os.path.abspath(found)
    raise RuntimeError("load_ops: building ops needs Ninja: pip install ninja")


def run_steps(steps: Iterable[Step], folder: Path) -> str | None:
    """Runs the steps on all cores. If one fails, returns what it said."""
    rule = "rule run\n  command = $words -o new_$out && mv new_$out $out\n"
    (folder / "build.ninja").write_bytes(os.fsencode(rule + "".join(s.statement for s in steps)))
    result = subprocess.run(
        [_ninja(), "--quiet", "-j", str(len(os.sched_getaffinity(0)))],
        cwd=folder,
        env={**os.environ, "LANGUAGE": "C"},  # missing_kernels.py reads the linker's messages.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if result.returncode == 0:
        return None
    # Ninja shows each command that failed, and what matters is what that command said.
    log = re.sub(r"\x1b\[[\d;]*[mK]", "", result.stdout.decode(errors="replace"))
    log = re.sub(r"(?m)^(FAILED: .*\n.*|ninja: build stopped.*)\n", "", log)
    return "\n".join(log.splitlines()[:_LOG_LINES_SHOWN])


def check_compiler(toolchain: Toolchain, folder: Path) -> None:
    """Raises RuntimeError if the compiler fails on a source that has nothing wrong with it."""
    (folder / "check.cpp").write_text("#include <span>\nstd::span<int> numbers;\n")
    step = Step("check.so", [*compile_command(toolchain, "host"), "-shared", "check.cpp"])
    if (log := run_steps([step], folder)) is not None:
        raise RuntimeError(
            f"load_ops: cannot set up a build with {shlex.join(toolchain.compiler)}; see that it "
            f"is a C++20 compiler, such as g++ 12 or later, or set CXX to one\n{log}".rstrip()
        )
