"""The generator's command line, which the build runs."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from .diagnostics import RegistryError, unknown
from .front.check import load_registry
from .front.natives import scan_natives
from .model import LIBRARY
from .render import render, render_specimen, write_changed


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="codegen", description="Generates code from a registry.")
    parser.add_argument("registry", type=Path)
    parser.add_argument("--out", type=Path, help="the folder to write to; without it, only check")
    parser.add_argument("--shards", type=int, default=1, help="how many files of each kind")
    parser.add_argument("--base", type=Path, help="the library's registry, if this one extends it")
    parser.add_argument("--name", default="user", help="the C++ namespace of such a registry")
    parser.add_argument(
        "--natives", type=Path, nargs="*", default=[], help="C++ files whose functions entries name"
    )
    parser.add_argument("--specimen", metavar="OP", help="write only this op's output")
    parser.add_argument("--depfile", type=Path, help="list the generator's files here, for Ninja")
    return parser


def _write_depfile(depfile: Path, target: Path) -> None:
    own = sorted(p for p in Path(__file__).parent.rglob("*") if p.suffix in (".py", ".j2"))
    names = [re.sub(r"([ #])", r"\\\1", str(path)).replace("$", "$$") for path in (target, *own)]
    depfile.write_text(f"{names[0]}: {' '.join(names[1:])}\n", encoding="utf-8")


def main(argv: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    if options.shards < 1:
        parser.error("--shards must be at least 1")
    if not (options.name.isascii() and options.name.isidentifier()) or options.name == LIBRARY:
        parser.error(f"--name must be a C++ identifier other than {LIBRARY}")
    try:
        natives = scan_natives(options.natives)
        base = load_registry(options.base, LIBRARY) if options.base else None
        registry = load_registry(options.registry, options.name if base else LIBRARY, base, natives)
        if options.specimen is None:
            files = render(registry, options.shards)
        elif options.specimen in registry.ops:
            files = render_specimen(registry, options.specimen)
        else:
            parser.error(unknown("op", options.specimen, registry.ops))
        if options.out:
            write_changed(files, options.out)
        if options.out and options.depfile:
            _write_depfile(options.depfile, options.out / "ops_0.cpp")
    except (RegistryError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
