"""Runs clang-format, clang-tidy, ruff and mypy on a finished build. Any warning is a failure."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import frameworks
from .find_dlpack import dlpack_include_folder
from .tidy import clang_tidy

BUILD = Path("build")
RUFF = [sys.executable, "-m", "ruff"]
# The benchmark compiles this, against PyTorch's headers.
UNBUILT = "tools/bench/first_load/swiglu_for_torch.cpp"
# `load_ops` compiles this, against JAX's headers.
XLA_HANDLER = "python/native/export/xla_handler.cpp"
MYPY = [sys.executable, "-m", "mypy", "--strict"]


def passes(command: list[str]) -> bool:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def cpp_files() -> list[str]:
    """The hand-written ones, committed or not."""
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(
        [*command, "*.h", "*.cpp", "*.cu", "*.cuh", ":!generated/relu"], text=True
    )
    return [name for name in names.splitlines() if Path(name).exists()]


def translation_unit(source: str) -> str:
    """clang-tidy reads a CUDA source as the host emulation compiles it."""
    is_cuda = source.endswith(".cu")
    return str(BUILD / "tests/cpp/emulation" / f"{Path(source).name}.cpp") if is_cuda else source


def tidy(files: list[str]) -> bool:
    sources = {each for each in files if each.endswith((".cpp", ".cu"))} - {UNBUILT}
    headers = [*frameworks.PREFIX.glob("lib/python*/site-packages/jaxlib/include")][:1]
    if not headers:
        print(f"Skipped {XLA_HANDLER}: `tools/dev frameworks` installs the headers that it needs.")
        sources.remove(XLA_HANDLER)
    includes = (f"-isystem{each}" for each in (*headers, dlpack_include_folder()))
    command = shlex.join(["c++", "-std=c++20", "-I../runtime/include", *includes])
    return clang_tidy(BUILD, list(map(translation_unit, sorted(sources))), {XLA_HANDLER: command})


def mypy() -> bool:
    # The package is checked where it is installed, because some of its modules are generated.
    import gradsmith

    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "gradsmith")
        package.symlink_to(Path(gradsmith.__file__).parent)
        package_passes = passes([*MYPY, "--exclude=/_codegen/", str(package)])
    examples = [
        passes([*MYPY, str(each)]) for each in Path("examples").iterdir() if any(each.glob("*.py"))
    ]
    return passes([*MYPY, "-p", "codegen", "-p", "tools"]) and package_passes and all(examples)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev lint")
    parser.add_argument("--fix", action="store_true", help="format the files first")
    files = cpp_files()
    if parser.parse_args().fix:
        passes(["clang-format", "-i", *files])
        passes([*RUFF, "check", "--fix-only"])
        passes([*RUFF, "format"])
    checks: dict[str, Callable[[], bool]] = {
        "clang-format": lambda: passes(["clang-format", "--dry-run", "--Werror", *files]),
        "ruff check": lambda: passes([*RUFF, "check"]),
        "ruff format": lambda: passes([*RUFF, "format", "--check"]),
        "mypy": mypy,
        "clang-tidy": lambda: tidy(files),
    }
    clean = True
    # They run side by side, since only clang-tidy uses more than one core.
    with ThreadPoolExecutor(len(checks)) as pool:
        for name, passed in zip(checks, pool.map(lambda f: f(), checks.values()), strict=True):
            print(f"{name}: {'clean' if passed else 'FAILED'}", flush=True)
            clean &= passed
    return int(not clean)


if __name__ == "__main__":
    sys.exit(main())
