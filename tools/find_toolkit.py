"""Prints the folders in which the toolkit of an nvcc may have its files, the likeliest first.

The nvcc on the PATH is often a link, or a script that starts the real one, so its own path need
not lie in the toolkit. nvcc itself says where it is.
"""

import os
import re
import subprocess
import sys
from pathlib import Path


def toolkit_roots(nvcc: Path) -> list[Path]:
    command = [str(nvcc), "--dryrun", "-E", "-x", "cu", os.devnull]
    steps = subprocess.run(command, capture_output=True, check=False).stderr
    own = re.findall(rb"^#\$ _HERE_=(.+)$", steps, re.MULTILINE)
    # A distribution may keep the real nvcc apart, and the rest beside the script: under /usr.
    folders = [*(Path(os.fsdecode(each)) for each in own), nvcc.resolve().parent, nvcc.parent]
    return list(dict.fromkeys(folder.resolve().parent for folder in folders))


if __name__ == "__main__":
    print(*toolkit_roots(Path(sys.argv[1])), sep="\n")
