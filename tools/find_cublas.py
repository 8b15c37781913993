"""Prints the folder of cuBLAS's headers and the paths of its two libraries, for the build.

It looks in the toolkit's folders, which are its arguments, and then in NVIDIA's wheel,
nvidia-cublas.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARY = "libcublas.so.13"
LT_LIBRARY = "libcublasLt.so.13"


def roots(toolkit: list[Path]) -> Iterator[Path]:
    yield from toolkit
    if home := os.environ.get("CUDA_HOME"):
        yield Path(home)
    yield from (Path(folder, "nvidia", "cu13") for folder in sys.path)


def cublas_files(toolkit: list[Path]) -> tuple[Path, Path, Path] | None:
    for root in roots(toolkit):
        libraries = [*root.glob(f"lib*/{LIBRARY}"), *root.glob(f"lib/*-linux-gnu/{LIBRARY}")]
        if libraries and (root / "include" / "cublas_v2.h").exists():
            return root / "include", libraries[0], libraries[0].with_name(LT_LIBRARY)
    return None


if __name__ == "__main__":
    found = cublas_files(list(map(Path, sys.argv[1:])))
    if found is None:
        sys.exit(
            f"there is no cuBLAS ({LIBRARY} and cublas_v2.h) in the toolkit at {sys.argv[1]} or "
            f"among the packages of {sys.executable}; install it, as with pip install nvidia-cublas"
        )
    print(*found, sep="\n")
