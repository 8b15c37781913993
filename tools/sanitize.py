"""Builds the library again with sanitizers, and names the suites that run on each such build."""

import os
import shlex
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import gradsmith as gs

from .suites import CUDA_TESTS, Suite

_CPP_TESTS = "tests/cpp/library_tests"


@dataclass(frozen=True)
class _Build:
    folder: Path
    runtime: str
    settings: dict[str, str]

    def cpp(self, *arguments: str, **more: str) -> Suite:
        command = [str(self.folder / _CPP_TESTS), *arguments]
        return Suite(f"C++, in {self.folder.name}", command, self.settings | more)

    def pytest(self, *arguments: str, **more: str) -> Suite:
        # A report ends the process, so it must go to standard error and not into pytest's capture.
        command = [str(self.folder / "venv/bin/python"), "-m", "pytest", "-q", "--capture=sys"]
        command += ["-m", "not slow and not unsanitized", *arguments]
        # Python is not linked to the sanitizer, nor to the library whose `throw` it intercepts.
        preloaded = f"{_compiler_file(self.runtime)} {_compiler_file('libstdc++.so')}"
        environment = self.settings | {"LD_PRELOAD": preloaded} | more
        return Suite(f"pytest, in {self.folder.name}", command, environment)


def _compiler_file(name: str) -> str:
    command = [*shlex.split(os.environ.get("CXX", "c++")), f"-print-file-name={name}"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def _environment_in(folder: Path) -> Path:
    """Makes one that sees all of ours, and returns its own packages, which come first."""
    venv.create(folder, symlinks=True)
    own = Path(sysconfig.get_path("platlib", "venv", {"platbase": str(folder)}))
    (own / "development.pth").write_text(sysconfig.get_path("platlib") + "\n")
    # Where mpi4py looks for the link that `tools/dev mpi` makes.
    for library in Path(sys.prefix, "lib").glob("libmpi.so*"):
        (folder / "lib" / library.name).unlink(missing_ok=True)
        (folder / "lib" / library.name).symlink_to(library)
    return own


def _build(name: str, sanitizers: str, isas: Sequence[str]) -> Path:
    folder = Path(f"build-{name}").resolve()
    packages = _environment_in(folder / "venv")
    options = [
        *shlex.split(os.environ.get("GRADSMITH_MESON_ARGS", "")),
        *("-Dtests=true", "-Dcuda=disabled", "-Doptimization=1", "-Db_ndebug=false"),
        # A sanitizer's code makes GCC warn wrongly.
        *(f"-Db_sanitize={sanitizers}", "-Dwerror=false", "-Dwarning_level=0"),
        "-Dcpp_args=-g1 -fno-sanitize-recover=all",
        f"-Disas={','.join(isas)}",
        *(f"-Dpython.{kind}libdir={packages}" for kind in ("plat", "pure")),
    ]
    meson = [sys.executable, "-m", "mesonbuild.mesonmain"]
    steps = [
        ["ninja", "-C", str(folder), "all", _CPP_TESTS],
        [*meson, "install", "-C", str(folder), "--no-rebuild", "--only-changed", "--quiet"],
    ]
    if not (folder / "build.ninja").exists():
        steps.insert(0, [*meson, "setup", str(folder), *options])
    for step in steps:
        if subprocess.run(step, stdout=sys.stderr).returncode != 0:
            sys.exit(f"error: the build with -fsanitize={sanitizers} failed")
    return folder


def _address_suites() -> Iterator[Suite]:
    isas = gs.get_available_cpu_isas()
    build = _Build(
        _build("address", "address,undefined", isas[1:]),
        "libasan.so",
        {"ASAN_OPTIONS": "allocator_may_return_null=1", "UBSAN_OPTIONS": "print_stacktrace=1"},
    )
    # Python frees little at exit, so only the C++ suite looks for leaks.
    python = {
        "ASAN_OPTIONS": f"{build.settings['ASAN_OPTIONS']}:detect_leaks=0:malloc_context_size=3",
        "PYTHONMALLOC": "malloc",
    }
    kernels = "tests/python/kernels"
    yield build.pytest("tests/python", f"--ignore={kernels}", f"--ignore={CUDA_TESTS}", **python)
    for isa in isas:
        yield build.cpp(GRADSMITH_ISA=isa)
        ops = [str(build.folder / "generated/test_ops.py"), kernels]
        if isa != isas[-1]:
            ops += ["-k", "not test_replay_of"]
        yield build.pytest(*ops, GRADSMITH_ISA=isa, **python)


def _thread_suites() -> Iterator[Suite]:
    settings = {"TSAN_OPTIONS": "halt_on_error=1:allocator_may_return_null=1"}
    build = _Build(_build("thread", "thread", []), "libtsan.so", settings)
    yield build.pytest("tests/tools/test_stress.py", "-k", "threads")
    yield build.cpp()


SUITES: dict[str, Callable[[], Iterator[Suite]]] = {
    "address": _address_suites,
    "thread": _thread_suites,
}
