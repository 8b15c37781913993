"""Prints the notices of what the CUDA back end links statically or compiles in, for the wheel.

They come from the toolkit's folders, which are its arguments: NVIDIA's licence, which covers CUDA's
runtime, and the comments that open the headers of CUB, Thrust and libcu++.
"""

import re
import sys
from pathlib import Path

# Where NVIDIA's installer, its Debian packages, Conda and its wheels put the licence, from the root
# of the toolkit.
LICENCES = (
    "EULA.txt",
    "../../share/doc/cuda-cudart-*/copyright",
    "share/doc/nvidia-cuda-toolkit/copyright",
    "LICENSE",
    "*/nvidia_cuda_runtime-*.dist-info/licenses/License.txt",
    "../../nvidia_cuda_runtime-*.dist-info/licenses/License.txt",
)
HEADERS = {
    "CUB": "cub/device/device_radix_sort.cuh",
    "Thrust": "thrust/iterator/counting_iterator.h",
    "libcu++": "cuda/std/array",
}
INCLUDE_FOLDERS = ("include/cccl", "targets/*/include/cccl", "include")
OPENING_COMMENT = re.compile(r"/\*.*?\*/|(?://[^\n]*\n)+", re.DOTALL)


def first_text(roots: list[Path], patterns: list[str]) -> str | None:
    found = (path for root in roots for each in patterns for path in sorted(root.glob(each)))
    return next((path.read_text(encoding="utf-8", errors="replace") for path in found), None)


def notices(roots: list[Path]) -> dict[str, str | None]:
    """The text for each component, or None if the toolkit does not have it."""
    found = {"CUDA's runtime library": first_text(roots, list(LICENCES))}
    for name, header in HEADERS.items():
        text = first_text(roots, [f"{folder}/{header}" for folder in INCLUDE_FOLDERS])
        comment = OPENING_COMMENT.match(text or "")
        found[name] = comment[0] if comment else None
    return found


def main() -> None:
    roots = list(map(Path, sys.argv[1:]))
    for name, text in notices(roots).items():
        if text is None:
            print(f"found no notice of {name} in {roots[0]}; add it to ship", file=sys.stderr)
        else:
            sys.stdout.buffer.write(f"{name}\n{'=' * len(name)}\n\n{text.strip()}\n\n\n".encode())


if __name__ == "__main__":
    main()
