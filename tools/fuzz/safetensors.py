"""A safetensors file, or the structure that one of ours holds, loads or is refused by name.

An input that starts as a JSON object does is a structure, and gets a file with sound checksums.
"""

from __future__ import annotations

import io
import json
from pathlib import Path
from random import Random

import gradsmith as gs
from gradsmith import _C

from .loading import check_file, sample_objects
from .mutations import mutated_bytes, mutated_json

_STRUCTURE = "gradsmith_structure"
_HEADER_WORDS = ("BOOL", "U16", "U64", "F8_E5M2", "F64", "C64", [0, 0], [0, 2**58], [0])
_STRUCTURE_WORDS = (
    *("tensor", "text", "int", "float", "complex", "bytes", "dtype", "scalar", "set", "dict"),
    *("uint16", "bfloat16", "w", "on", ["tensor", "w"], ["text", "program", "{}"]),
    *(["dtype", "int8"], {"array": True}, {"parameter": True}, {"stop_gradient": False}),
)


def _split(data: bytes) -> tuple[bytes, bytes]:
    end = 8 + int.from_bytes(data[:8], "little")
    return data[8:end], data[end:]


def _joined(header: bytes, elements: bytes) -> bytes:
    return len(header).to_bytes(8, "little") + header + elements


def seeds(folder: Path) -> list[bytes]:
    found: list[bytes] = []
    for obj in sample_objects():
        gs.save(obj, file := io.BytesIO())
        text, elements = _split(file.getvalue())
        header = json.loads(text)
        structure = header["__metadata__"][_STRUCTURE]
        header["__metadata__"] = {"format": "np"}
        found += file.getvalue(), structure.encode(), _joined(json.dumps(header).encode(), elements)
    return found


def mutated(data: bytes, random: Random) -> bytes:
    if data.startswith(b'{"'):
        return mutated_json(data, _STRUCTURE_WORDS, random)
    if random.random() < 0.2:
        return mutated_bytes(data, random)
    header, elements = _split(data)
    return _joined(mutated_json(header, _HEADER_WORDS, random), elements)


def _file_with(structure: str) -> bytes:
    tensors = [
        ("tensor", gs.arange(5), "I64"),
        ("w", gs.ones([2, 2]), "F32"),
        ("on", gs.to_tensor([True]), "BOOL"),
        ("none", gs.ones([0, 2], "int8"), "I8"),
        ("half", gs.ones([], "bfloat16"), "BF16"),
        ("3.2.0", gs.ones([2, 1], "int32"), "U32"),
    ]
    pieces: list[bytes] = []
    _C._write_stored(tensors, {_STRUCTURE: structure}, pieces.append, None)
    return b"".join(pieces)


def check(data: bytes, folder: Path) -> bool:
    is_structure = data.startswith(b'{"')
    return check_file(_file_with(data.decode(errors="replace")) if is_structure else data, folder)
