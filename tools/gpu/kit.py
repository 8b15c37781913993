"""Gathers in .gpu-kit what the build needs beyond compilers and common Python packages."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from tools.find_dlpack import dlpack_include_folder
from tools.find_openblas import openblas_files

ROOT = Path(__file__).resolve().parents[2]
KIT = ROOT / ".gpu-kit"
LIMIT = 50_000_000
# Each library's name for pkg-config, and its file or folder among the headers.
HEADERS = {
    "fmt": "fmt",
    "spdlog": "spdlog",
    "xsimd": "xsimd",
    "nlohmann_json": "nlohmann",
    "libxxhash": "xxhash.h",
    "catch2": "catch2",
}
OPENBLAS = ("openblas.so", "OpenBLAS.txt")


def missing_from(kit: Path) -> list[str]:
    names = [*(f"include/{name}" for name in (*HEADERS.values(), "dlpack")), *OPENBLAS]
    return [name for name in names if not (kit / name).exists()]


def headers_of(library: str) -> Path:
    command = ["pkg-config", "--variable=includedir", library]
    found = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    path = Path(found or "/usr/include", HEADERS[library])
    if not path.exists():
        sys.exit(f"gpu-kit: the headers of {library} are not installed; there is no {path}")
    return path


def gather(kit: Path) -> int:
    """Returns its size in bytes."""
    headers = {library: headers_of(library) for library in HEADERS}
    if not (headers["catch2"] / "catch.hpp").exists():
        sys.exit("gpu-kit: it needs Catch2 2, which is only headers, and this machine has 3")
    shutil.rmtree(kit, ignore_errors=True)
    (kit / "include").mkdir(parents=True)
    for path in (*headers.values(), dlpack_include_folder() / "dlpack"):
        if path.is_dir():
            shutil.copytree(path, kit / "include" / path.name)
        else:
            shutil.copyfile(path, kit / "include" / path.name)
    for source, name in zip(openblas_files(), OPENBLAS, strict=True):
        shutil.copyfile(source, kit / name)
    return sum(path.stat().st_size for path in kit.rglob("*") if path.is_file())


def main() -> None:
    argparse.ArgumentParser(prog="tools/dev gpu-kit", description=__doc__).parse_args()
    size = gather(KIT)
    if size >= LIMIT:
        sys.exit(
            f"gpu-kit: {KIT} has {size / 1e6:.0f} MB, and is meant to stay under {LIMIT / 1e6:.0f}"
        )
    print(
        f"{KIT}: {size / 1e6:.1f} MB. Copy it with the checkout, and run tools/dev gpu-check there."
    )


if __name__ == "__main__":
    main()
