"""A folder holds few enough files to take in at a glance."""

import subprocess
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
MOST_FILES = 32


def test_no_source_folder_is_crowded():
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z", ":!docs"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")[:-1]
    sizes = Counter(Path(name).parent.as_posix() for name in names)
    assert sizes["runtime/base"] > 0
    crowded = {folder: size for folder, size in sizes.items() if size > MOST_FILES}
    assert not crowded, "split these by subject"
