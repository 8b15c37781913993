"""Formats the changed files, or checks the staged ones. It is quick enough for a commit hook."""

import argparse
import subprocess
import sys
from pathlib import Path

_SOURCES = ("*.py", "*.pyi", "*.h", "*.cpp", "*.cu", "*.cuh", ":!generated/relu")


def _git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], stdout=subprocess.PIPE, check=True).stdout


def _sources(*command: str) -> list[str]:
    return _git(*command, "-z", "--", *_SOURCES).decode().split("\0")[:-1]


def formatted(name: str, text: bytes) -> bytes:
    """The file's text as the formatters want it. The name chooses the language and the settings."""
    if name.endswith((".py", ".pyi")):
        ruff = [sys.executable, "-m", "ruff"]
        source = ["--quiet", "--stdin-filename", name, "-"]
        commands = [
            [*ruff, "check", "--select=I", "--fix-only", *source],
            [*ruff, "format", *source],
        ]
    else:
        commands = [["clang-format", f"--assume-filename={name}"]]
    for command in commands:
        result = subprocess.run(command, input=text, stdout=subprocess.PIPE)
        if result.returncode != 0:
            sys.exit(f"error: {name} could not be formatted")
        text = result.stdout
    return text


def check_staged() -> bool:
    """Reads the index and not the files, since a commit may take only some of a file's changes."""
    staged = _sources("diff", "--cached", "--name-only", "--diff-filter=d")
    unformatted = [
        name for name in staged if formatted(name, text := _git("show", f":{name}")) != text
    ]
    for name in unformatted:
        print(
            f"{name} is not formatted; run `tools/dev format`, and stage it again", file=sys.stderr
        )
    return not unformatted


def format_changed() -> None:
    changed = _sources("diff", "HEAD", "--name-only", "--diff-filter=d")
    for name in changed + _sources("ls-files", "--others", "--exclude-standard"):
        path = Path(name)
        if (text := formatted(name, path.read_bytes())) != path.read_bytes():
            path.write_bytes(text)
            print(f"formatted {name}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev format", description=__doc__)
    parser.add_argument("--staged", action="store_true", help="only check what is to be committed")
    if parser.parse_args().staged:
        return int(not check_staged())
    format_changed()
    return 0


if __name__ == "__main__":
    sys.exit(main())
