"""A pickle or a `.pdiparams` file loads as plain data, or is refused by name."""

from __future__ import annotations

import pickle
import pickletools
import warnings
from collections import OrderedDict
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np

import gradsmith as gs

from .loading import check_file, sample_objects
from .mutations import EDGES, mutated_bytes, mutated_tokens
from .target import ROOT

_VALUES = (*EDGES, None, True, 0.5, "", "f4", "u2", ">", "F", b"", b"\xff" * 4, "é" * 4096)
_STRAYS = (
    *(pickle.dumps(value, 3)[2:-1] for value in _VALUES),
    *(pickle.BINGET + bytes([index]) for index in range(40)),
    *(bytes([opcode]) for opcode in b"()]}tRbaesu\x85\x86\x87\x8f\x90\x91\x93\x94"),
    *(b"cbuiltins\n%s\n" % name for name in (b"tuple", b"set", b"frozenset", b"complex")),
)


def seeds(folder: Path) -> list[bytes]:
    fixtures = ROOT / "tests/python/files/fixtures"
    found = [path.read_bytes() for path in sorted(fixtures.glob("*.pd*"))]
    for obj in sample_objects():
        gs.save(obj, path := folder / "seed.pdparams")
        found.append(path.read_bytes())
    part = np.ones(3, "f4")
    slices = {"w": {"OriginShape": (2, 3), "slices": ["w@@.0", "w@@.1"]}}
    objects = [
        {"w@@.0": part, "w@@.1": part + 1, "UnpackBigParamInfor@@": slices},
        OrderedDict(w=np.ones((2, 3), ">i2", order="F"), n=np.int8(1), pair=("name", part)),
        {"long": np.ones(1024, "f4"), "keys": {1, (2, 3)}, "StructuredToParameterName@@": {}},
    ]
    return found + [pickle.dumps(obj, protocol) for obj in objects for protocol in (2, 4, 5)]


def mutated(data: bytes, random: Random) -> bytes:
    try:
        with warnings.catch_warnings(action="ignore"):
            starts = [position for _, _, position in pickletools.genops(data)]
    except (MemoryError, OverflowError, ValueError):
        starts = []
    if not starts or random.random() < 0.2:
        return mutated_bytes(data, random)
    return mutated_tokens([data[a:b] for a, b in pairwise([*starts, None])], _STRAYS, random)


def check(data: bytes, folder: Path) -> bool:
    return check_file(data, folder, ["bias", "weight"] if data.startswith(bytes(4)) else None)
