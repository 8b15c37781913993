"""Builds the manual, with an API reference, as a static site. Any warning fails the build."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import gradsmith

from . import pages, reference
from .links import Linker

ROOT = Path(__file__).resolve().parents[2]


def sources() -> dict[str, str | bytes]:
    """Returns everything that Sphinx reads, by its path in Sphinx's source folder."""
    found = pages.collect(ROOT)
    link_names = Linker(each.path for each in reference.exports_of(gradsmith))
    for page in (ROOT / "docs").glob("*.md"):
        found[page.name] = link_names(str(found[page.name]))
    registry = (ROOT / "ops.yaml").read_text(encoding="utf-8")
    return found | reference.pages(gradsmith, registry, str(found["api.md"]))


def build(files: Mapping[str, str | bytes], output: Path) -> int:
    """Runs Sphinx on `files`, and returns its exit status."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "docs")
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "--nitpicky"]
        command += ["--conf-dir", str(Path(__file__).parent), "--doctree-dir", f"{scratch}/cache"]
        command += ["--define", f"release={gradsmith.__version__}", "--jobs", "auto", "--no-color"]
        result = subprocess.run([*command, folder, output], stderr=subprocess.PIPE, text=True)
        # Without the scratch folder, a warning names the page as the repository has it.
        print(result.stderr.replace(f"{scratch}/", ""), end="", file=sys.stderr)
        return result.returncode


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev docs", description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=ROOT / "build/docs", help="the site's folder (build/docs)"
    )
    output = parser.parse_args().output.resolve()
    if status := build(sources(), output):
        return status
    print(f"The manual is at {(output / 'index.html').as_uri()}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
