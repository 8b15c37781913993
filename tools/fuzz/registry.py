"""A registry, with its signatures and formulas, gives code or diagnostics that point into it."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from random import Random

from codegen.diagnostics import RegistryError
from codegen.driver import compile_registry, load_library
from codegen.front.natives import Natives, library_headers, scan_natives
from codegen.ir.model import Registry
from codegen.render import render

from .mutations import mutated_tokens
from .target import ROOT

_TOKEN = re.compile(rb"\w+|\s+|.")
_ENTRY = re.compile(rb"^- op:.*\n(?:\n* .*\n)+", re.MULTILINE)
_WORDS = (
    *("None", "none", "True", "grad", "out", "builtin", "inf", "nan", "0", "-1", "1e999", "9" * 30),
    *("Tensor", "Tensor?", "Tensor[]", "int[]", "float[]", "Scalar", "str", "bool", "int", "DType"),
    *("all", "[]", "[0]", "()", "''", "2147483647", "x[0]", "x[1:]", "shape(x)", "row_sum(x)"),
    *("(x > 0)", "detach(x)", "(x, x)", "(1 // 0)", "[i for i in range(2)]", "rowwise", "view"),
)
_STRAYS = (
    *_WORDS,
    *"\t\n\r\0\x85\u2028\ufeffé'\"\\#&*!|>%@`?~=^,:-()[]{}",
    *(" if ", " is ", " not ", " in ", " ** ", " and ", "&a ", "*a", "---\n", "\n- "),
    *("\n  inplace: x", "\n  backward: none", "\n  dtypes: all", "\n  axis: axis"),
)


@cache
def _library() -> tuple[Registry, Natives]:
    natives = scan_natives(library_headers(ROOT / "kernels"), "user")
    return load_library(ROOT / "ops.yaml"), natives


@cache
def _entries() -> list[bytes]:
    files = ("ops.yaml", "tests/codegen/plausible.yaml", "tests/cpp/scratch/strained/ops.yaml")
    found = _ENTRY.findall(b"".join((ROOT / name).read_bytes() for name in files))
    # Only the library may have builtins, so these would never get past the front end.
    return [entry for entry in found if b": builtin" not in entry]


def seeds(folder: Path) -> list[bytes]:
    return _entries()


def mutated(data: bytes, random: Random) -> bytes:
    tokens, other = _TOKEN.findall(data), random.choice(_entries())
    words = [at for at, token in enumerate(tokens) if token.isalnum()]
    match random.randrange(8):
        case 0:
            return data + other
        case 1:
            return data + random.choice(other.splitlines(keepends=True))
        case 2 | 3 if words:
            tokens[random.choice(words)] = tokens[random.choice(words)]
        case 4 | 5 if words:
            tokens[random.choice(words)] = random.choice(_WORDS).encode()
        case _:
            return mutated_tokens(tokens, [each.encode() for each in _STRAYS], random)
    return b"".join(tokens)


def check(data: bytes, folder: Path) -> bool:
    (path := folder / "user.yaml").write_bytes(data)
    try:
        files = render(compile_registry(path, "user", *_library()), shards=1)
    except RegistryError as error:
        for line in str(error).split("\n"):
            place = re.fullmatch(r".*user\.yaml:(\d+):[1-9]\d*: error: .+", line)
            assert place and 1 <= int(place[1]) <= len(re.split(b"[\r\n]", data)), line
        return False
    for name in ("test_ops.py", "_op_stubs.pyi", "_top.py"):
        compile(files[name], name, "exec")
    return True
