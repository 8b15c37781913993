"""What `load` owes any file, whatever its format."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np

import gradsmith as gs

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic, np.ndarray)


def sample_objects() -> list[object]:
    """Those that both of our writers take."""
    weight = gs.nn.Parameter([[1.5, -2.0], [0.0, 3.0]])
    return [
        gs.arange(5),
        {"w": weight, "tied": weight, "on": gs.to_tensor([True]), "none": gs.ones([0, 2], "int8")},
        {"half": gs.ones([], "bfloat16"), 3: (None, 0.5, [np.ones((2, 1), "uint32")])},
        [2**70, float("inf"), 1j, b"\0", "é", np.float32(1), {(1, "a"): {2}}, frozenset([3])],
    ]


def _check_is_data(value: object, seen: set[int]) -> None:
    if isinstance(value, gs.Tensor):
        assert isinstance(value.name, str), value.name
    elif not isinstance(value, list | tuple | set | frozenset | dict):
        assert isinstance(value, (*_PLAIN, gs.dtype, gs.static.Program)), type(value)
    elif id(value) not in seen:
        seen.add(id(value))
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_is_data(part, seen)


def _loads(source: Path | io.BytesIO, name: str, **options: Any) -> bool:
    try:
        loaded = gs.load(source, **options)
    except (MemoryError, TypeError, ValueError) as error:
        assert str(error).startswith("load: ") and name in str(error), repr(error)
        assert not isinstance(error, TypeError) or "tensors cannot be" in str(error), repr(error)
        # Only a stream, whose size is unknown, may be believed about a tensor's.
        assert not isinstance(error, MemoryError) or not isinstance(source, Path), repr(error)
        return False
    _check_is_data(loaded, set())
    return True


def check_file(data: bytes, folder: Path, names: list[str] | None = None) -> bool:
    """From a path and from a stream, which take different ways through the readers."""
    (path := folder / "fuzzed").write_bytes(data)
    _loads(io.BytesIO(data), "the BytesIO", names=names, return_numpy=True, load_as_fp16=True)
    return _loads(path, str(path), names=names)
