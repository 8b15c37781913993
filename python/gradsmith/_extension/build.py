"""Compiles a user's ops with Meson and Ninja.

No path or text of the user's enters the build's description or a command: the sources are copied
under names of our own, and every folder is reached through a link.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import _C
from . import installation
from .binaries import Manifest
from .dependencies import LINKED, Dependencies
from .project import Project
from .toolchain import Toolchain

_LIBRARIES = {
    "libgradsmith.so": installation.PACKAGE / "lib" / "libgradsmith.so",
    "libgradsmith_python.so": Path(_C.__file__).absolute(),
}
_INCLUDES = [
    "-I../include",
    "-I../include/gradsmith/internal",
    "-isystem../third_party",
    "-I../python",
]
# What compiles the generated files. Meson can so be set up while they are being written.
_UNITS = {
    "host.cpp": ("ops.cpp", "python.cpp"),
    "kernels.cpp": ("cpu.cpp",),
    "kernels.cu": ("cuda.cu",),
}
_LOG_LINES_SHOWN = 60


def _list(items: Iterable[str]) -> str:
    return "[" + ", ".join(f"'{item}'" for item in items) + "]"


def _cuda_rules(project: Project) -> list[str]:
    """Returns the Meson lines that build the CUDA module.

    nvcc links it, to add the CUDA runtime.
    """
    common = [*installation.flags().nvcc, "-std=c++20", "-O2", "-DNDEBUG", "-Xcompiler=-fPIC"]
    includes = [each.replace("-isystem", "-I") for each in _INCLUDES]
    lines = ["nvcc = find_program('nvcc')", "objects = []"]
    # The .cpp files may hold kernels that serve every device, or what the .cu files call.
    for unit in ("kernels.cu", *project.units):
        own = [f"-I../beside_{unit}", "-MD", "-MF", f"{unit}.d"] * (unit in project.units)
        command = _list([*common, *includes, *own, "-c", "@INPUT@", "-o", "@OUTPUT@"])
        rule = f"input: '{unit}', output: '{unit}.o', command: [nvcc, {command}]"
        lines.append(f"objects += custom_target({rule})")
    link = ["-shared", "@INPUT@", "../libgradsmith.so", "../libgradsmith_cuda.so", "-o", "@OUTPUT@"]
    link += ["-Xlinker=--version-script=../exports.map", *installation.flags().nvcc]
    rule = f"input: objects, output: 'cuda.so', command: [nvcc, {_list(link)}]"
    return [*lines, f"custom_target({rule}, build_by_default: true)"]


def _description(project: Project, toolchain: Toolchain) -> str:
    """Returns the text of meson.build.

    It builds one complete module for each instruction set, of which a process loads only one.
    """
    flags = installation.flags()
    options = ["cpp_std=c++20", "optimization=2", "debug=false", "b_ndebug=true", "warning_level=0"]
    link = [
        "../libgradsmith.so",
        "../libgradsmith_python.so",
        "-Wl,--version-script=../exports.map",
    ]
    lines = [
        f"project('ops', 'cpp', default_options: {_list(options)})",
        f"add_project_arguments({_list([*flags.cpp, *_INCLUDES])}, language: 'cpp')",
        "host = static_library('host', 'host.cpp')",
    ]
    for isa in toolchain.instruction_sets:
        args = flags.instruction_sets[isa]
        lines.append("parts = [host]")
        for unit in (f"source_{i}.cpp" for i in range(len(project.cpp_sources))):
            own = _list([*args, f"-iquote../beside_{unit}"])
            lines.append(f"parts += static_library('{isa}_{unit}', '{unit}', cpp_args: {own})")
        listing = [f"-Wl,--dependency-file={isa}.{LINKED}"] * bool(project.units)
        lines.append(
            f"shared_module('{isa}', 'kernels.cpp', name_prefix: '', cpp_args: {_list(args)}, "
            f"link_whole: parts, link_args: {_list([*link, *listing])})"
        )
    return "\n".join([*lines, *(_cuda_rules(project) if toolchain.nvcc else ()), ""])


def _python_headers() -> Path:
    folder = Path(sysconfig.get_path("include"))
    if not (folder / "Python.h").is_file():
        raise RuntimeError(
            f"load_ops: building ops needs Python's headers, and {folder} has no Python.h; install "
            "them (on Debian and Ubuntu: apt install python3-dev)"
        )
    return folder


def _copy_source(source: Path, copy: Path) -> None:
    """Copies a source into the build, with a `#line` so that errors name the user's file."""
    path = source.absolute()
    spelt = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    text = source.read_text("utf-8-sig", "surrogateescape")
    copy.write_text(f'#line 1 "{spelt}"\n{text}', "utf-8", "surrogateescape")
    copy.with_name(f"beside_{copy.name}").symlink_to(path.parent)


def _prepare_build_folder(project: Project, toolchain: Toolchain, work: Path) -> None:
    links = {name: installation.PACKAGE / name for name in ("include", "third_party")}
    if back_end := installation.cuda_library():
        links["libgradsmith_cuda.so"] = back_end
    for name, target in {**links, **_LIBRARIES, "python": _python_headers()}.items():
        (work / name).symlink_to(target)
    for unit, source in project.units.items():
        _copy_source(source, work / unit)
    for unit, parts in _UNITS.items():
        (work / unit).write_text("".join(f'#include "code/{part}"\n' for part in parts))
    (work / "code").mkdir()
    # Two versions of one file may be loaded at once, and must not see each other's symbols.
    (work / "exports.map").write_text("{ local: *; };\n")
    (work / "meson.build").write_text(_description(project, toolchain))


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
    raise RuntimeError("load_ops: building ops needs Meson and Ninja: pip install meson ninja")


def _run(command: list[str], work: Path, toolchain: Toolchain, failure: str) -> None:
    environment = {**os.environ, "CXX": shlex.join(toolchain.compiler), "NINJA": _ninja()}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, filter(None, sys.path)))
    environment["LANGUAGE"] = "C"  # missing_kernels.py reads the linker's messages.
    if toolchain.nvcc:
        folders = [os.path.dirname(toolchain.nvcc), environment.get("PATH", os.defpath)]
        environment["PATH"] = os.pathsep.join(folders)
    result = subprocess.run(
        command,
        cwd=work,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if result.returncode != 0:
        # Ninja shows each command that failed, and what matters is what that command said.
        log = re.sub(r"\x1b\[[\d;]*[mK]", "", result.stdout.decode(errors="replace"))
        log = re.sub(r"(?m)^(FAILED: .*\n.*|ninja: .*|\[\d+/\d+\] .*|A full log .*)\n", "", log)
        raise RuntimeError(
            "\n".join([f"load_ops: {failure}", *log.splitlines()[:_LOG_LINES_SHOWN]])
        )


def _generate(project: Project, label: str, folder: Path) -> list[str]:
    from .generate import compile_project, write_code

    return write_code(compile_project(project, label), folder)


def build(project: Project, toolchain: Toolchain, label: str, out: Path) -> Dependencies:
    """Fills the empty folder `out` with the binaries, their manifest and their type stubs."""
    # Ninja cannot spell every path, and the system's temporary folder may not run programs.
    is_plain = re.fullmatch(r"[\w ./+-]*", str(out.absolute()))
    with tempfile.TemporaryDirectory(
        prefix="gradsmith-", dir=out.absolute() if is_plain else None, ignore_cleanup_errors=True
    ) as name:
        work = Path(name)
        _prepare_build_folder(project, toolchain, work)
        setup = [sys.executable, "-P", "-m", "mesonbuild.mesonmain", "setup", "build"]
        failure = (
            f"Meson cannot set up a build with {shlex.join(toolchain.compiler)}; see that it "
            "is a C++20 compiler, such as g++ 12 or later, or set CXX to one"
        )
        with ThreadPoolExecutor(1) as pool:
            is_set_up = pool.submit(_run, setup, work, toolchain, failure)
            names = _generate(project, label, work / "code")
            is_set_up.result()
        failure = (
            f"{project.registry} did not compile; correct what the compiler says, and load it again"
        )
        jobs = str(len(os.sched_getaffinity(0)))
        ninja = [_ninja(), "-C", "build", "-j", jobs, "-d", "keepdepfile"]
        try:
            _run(ninja, work, toolchain, failure)
        except RuntimeError as error:
            from .missing_kernels import check_kernels_linked

            check_kernels_linked(project, str(error))
            raise
        devices = [*toolchain.instruction_sets, *["cuda"] * bool(toolchain.nvcc)]
        binaries = {device: work / "build" / f"{device}.so" for device in devices}
        Manifest.write(out, label, names, binaries)
        shutil.copyfile(work / "code" / "_op_stubs.pyi", out / "__init__.pyi")
        return Dependencies.of_build(project, work)
