"""Renders a user's ops as pieces, whose compiled code can serve in later versions of their file.

A piece is one op's code for the host, for the CPU or for CUDA. Its text says nothing of the file's
label, nor of the other ops but for the prototypes that it calls, so it can be a key in a cache.

Compiling each piece alone would parse the headers again and again, so an object may hold many. An
object that has `f` and `g` must then stay of use after `f` is edited. Three rules see to that:

- A piece has a version in all of its symbols: the old `f` is `op_f_1a`, and the new one `op_f_2b`.
- A piece does not register itself. The binary's table calls the registrations of `op_f_2b` and of
  `op_g_3c`, and the linker drops `op_f_1a`, which nothing reaches.
- What differs between files is bound by the linker. `g` calls the symbol `user_op_f`, which becomes
  an alias of the function in `op_f_2b`, and the table defines each string that has the label in it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from .back.api import OpCode
from .driver import Compiled
from .render import link_name, registration_name, render_file, render_template

HOST = "host"
EXPORTED_HOST = "exported"  # The host's code without the Python wrappers.
# The label to compile a registry with. It is random, so that no text of a user's can be the same.
LABEL = os.urandom(8).hex()
_VERSION = os.urandom(8).hex()
_LABELLED = re.compile(rf'"{LABEL}([^"]*)"')
# The files that a piece compiles, in order, and the headers that they include.
_SOURCES = {
    HOST: ("ops.cpp", "python.cpp"),
    EXPORTED_HOST: ("ops.cpp",),
    "cpu": ("cpu.cpp",),
    "cuda": ("cuda.cu",),
}
_HEADERS = {"cpu": ("functors.h",), "cuda": ("functors.h",)}


def _string_symbol(ending: str) -> str:
    return f"user_label_{ending.encode().hex()}"


@dataclass(frozen=True)
class Piece:
    part: str  # HOST, EXPORTED_HOST, "cpu" or "cuda".
    code: OpCode
    texts: Mapping[str, str]  # By template.
    endings: frozenset[str]  # What follows the label, in each of the strings that start with it.

    @property
    def unversioned_texts(self) -> list[str]:
        return [text.replace(self.code.version, "") for text in self.texts.values()]

    def with_version(self, version: str) -> Piece:
        texts = {
            name: text.replace(self.code.version, version) for name, text in self.texts.items()
        }
        return replace(self, code=replace(self.code, version=version), texts=texts)

    def file_name(self, template: str) -> str:
        return template.replace(".", f"_{self.code.version}.")


def _piece(code: OpCode, compiled: Compiled, part: str, label_length: int) -> Piece:
    def reference(literal: re.Match[str]) -> str:
        symbol = _string_symbol(literal[1])
        return f"::{symbol}" if literal[1] else f"std::string_view(::{symbol}, {label_length})"

    code = replace(code, version=_VERSION)
    texts, endings = {}, set[str]()
    for template in (*_SOURCES[part], *_HEADERS.get(part, ())):
        text = render_file(template, compiled.registry, [code], f"_{_VERSION}")
        endings |= (found := set(_LABELLED.findall(text)))
        declarations = [f"extern const char {_string_symbol(each)}[];\n" for each in sorted(found)]
        texts[template] = "".join(declarations) + _LABELLED.sub(reference, text)
    return Piece(part, code, texts, frozenset(endings))


def _has_code(code: OpCode, part: str) -> bool:
    is_handwritten = code.kernel is not None and part in code.kernel.namespaces
    return part in (HOST, EXPORTED_HOST) or is_handwritten or bool(code.fused_kernels)


def pieces_of(compiled: Compiled, part: str, label_length: int) -> list[Piece]:
    """The pieces of one part, for a registry that was compiled with LABEL. They need a version."""
    codes = [code for code in compiled.codes if _has_code(code, part)]
    return [_piece(code, compiled, part, label_length) for code in codes]


def render_batch(pieces: Sequence[Piece], name: str) -> dict[str, str]:
    """The files for compiling pieces of one part at once. The one to compile is called `name`."""
    files = {p.file_name(template): text for p in pieces for template, text in p.texts.items()}
    # Python's macros come in with the first python.cpp, and must not reach an ops.cpp.
    sources = [p.file_name(template) for template in _SOURCES[pieces[0].part] for p in pieces]
    return {**files, name: "".join(f'#include "{source}"\n' for source in sources)}


def render_table(pieces: Sequence[Piece], label: str, kernels_folder: str | None = None) -> str:
    """The source that registers these pieces under the label when their binary is loaded.

    The host's binary of exported ops also opens the kernels, which are in `kernels_folder`.
    """
    endings = sorted({ending for piece in pieces for ending in piece.endings})
    return render_template(
        "table.cpp",
        label=label,
        kernels_folder=kernels_folder,
        strings={_string_symbol(ending): label + ending for ending in endings},
        registrations=[
            registration_name(piece.code, template)
            for piece in pieces
            for template in _SOURCES[piece.part]
        ],
    )


def aliases(host_pieces: Iterable[Piece]) -> dict[str, str]:
    """For each symbol by which the ops call each other, the symbol of the function."""
    return {
        link_name(signature): link_name(signature, piece.code.version)
        for piece in host_pieces
        for signature in piece.code.signatures
    }
