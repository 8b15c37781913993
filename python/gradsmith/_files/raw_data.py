"""Fills a tensor from raw elements in one of Paddle's files, piece by piece."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from .. import _C
from .._C import Tensor
from .array_types import BITS
from .outline import UNSIGNED, item_size
from .streams import InputFile

_MAX_RANK = 16
_MAX_EXTENT = 2**58


def check_shape(source: InputFile, shape: Sequence[object]) -> list[int]:
    sizes = [size for size in shape[:_MAX_RANK] if type(size) is int and 0 <= size <= _MAX_EXTENT]
    if len(sizes) != len(shape) or math.prod(filter(None, sizes)) > _MAX_EXTENT:
        raise source.damaged(f"an array's shape is invalid, or has more than {_MAX_RANK} axes")
    return sizes


def byte_count(source: InputFile, shape: Sequence[object], dtype: str) -> int:
    """Checks the shape, and returns the number of bytes that such an array takes."""
    return math.prod(check_shape(source, shape)) * item_size(dtype)


def fill(source: InputFile, pieces: Iterable[bytes], dtype: str, target: Tensor) -> None:
    """Copies little-endian, row-major bytes into `target`. A piece may end within an element."""
    dtype = "uint8" if dtype in BITS else dtype
    size, done, rest = item_size(dtype), 0, b""
    for piece in pieces:
        data = rest + piece
        count = len(data) // size
        if done + count > target.size:
            raise source.damaged("an array has more data than its shape holds")
        _C._fill_range(target, done, data, UNSIGNED.get(dtype, dtype))
        done, rest = done + count, data[count * size :]
    if rest or done != target.size:
        raise source.damaged("an array's data does not match its shape")
