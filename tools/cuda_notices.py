"""Prints the notices of what the CUDA back end links statically or compiles in, for the wheel.

They come from the toolkit of the nvcc that it is given: NVIDIA's licence, which covers CUDA's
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


def first_text(root: Path, patterns: list[str]) -> str | None:
    found = (path for pattern in patterns for path in sorted(root.glob(pattern)))
    return next((path.read_text(encoding="utf-8", errors="replace") for path in found), None)


def notices(root: Path) -> dict[str, str | None]:
    """The text for each component, or None if the toolkit does not have it."""
    found = {"CUDA's runtime library": first_text(root, list(LICENCES))}
    for name, header in HEADERS.items():
        text = first_text(root, [f"{folder}/{header}" for folder in INCLUDE_FOLDERS])
        comment = OPENING_COMMENT.match(text or "")
        found[name] = comment[0] if comment else None
    return found


def main() -> None:
    root = Path(sys.argv[1]).resolve().parents[1]
    for name, text in notices(root).items():
        if text is None:
            print(f"found no notice of {name} in {root}; add it before you ship", file=sys.stderr)
        else:
            sys.stdout.buffer.write(f"{name}\n{'=' * len(name)}\n\n{text.strip()}\n\n\n".encode())


if __name__ == "__main__":
    main()
