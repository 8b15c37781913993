"""The generator's command line, which the build runs."""

from __future__ import annotations

import argparse
import gc
import re
import sys
from pathlib import Path

from .diagnostics import RegistryError, unknown
from .driver import compile_registry, load_library
from .front.natives import scan_natives
from .ir.cpp_reserved import CPP_RESERVED
from .ir.model import LIBRARY
from .render import render, render_specimen, write_changed

# Generated code names these namespaces without a qualifier.
_NAMESPACES = (
    LIBRARY,
    "std",
    "cpu",
    "cuda",
    "formula",
    "generated",
    "math",
    "ops",
    "portable",
    "python",
    "rowwise",
    "shapes",
    "views",
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="codegen", description="Generates code from a registry.")
    parser.add_argument("registry", type=Path)
    parser.add_argument("--out", type=Path, help="the folder to write to; without it, only check")
    parser.add_argument("--shards", type=int, default=1, help="how many files of each kind")
    parser.add_argument("--base", type=Path, help="the library's registry, if this one extends it")
    parser.add_argument("--name", default="user", help="the C++ namespace of such a registry")
    parser.add_argument(
        "--natives",
        type=Path,
        nargs="*",
        default=[],
        help="C++ files with the shape functions and views that entries name",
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
    if not re.fullmatch(r"[a-z][a-z0-9_]*", options.name):
        parser.error("--name must be a C++ identifier in lower case")
    if options.name in (*CPP_RESERVED, *_NAMESPACES):
        parser.error(f"--name cannot be '{options.name}', which the generated C++ already uses")
    name = options.name if options.base else LIBRARY
    try:
        natives = scan_natives(options.natives, name)
        base = load_library(options.base) if options.base else None
        compiled = compile_registry(options.registry, name, base, natives)
        if options.specimen is None:
            files = render(compiled, options.shards)
        elif options.specimen in compiled.registry.ops:
            files = render_specimen(compiled, options.specimen)
        else:
            parser.error(unknown("op", options.specimen, compiled.registry.ops))
        if options.out:
            write_changed(files, options.out)
        if options.out and options.depfile:
            _write_depfile(options.depfile, options.out / "ops_0.cpp")
    except (RegistryError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    gc.disable()  # Nearly all that it makes lives to the end, so collecting only takes time.
    sys.exit(main())
