"""The element types of files that arrays can have, and tensors cannot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

# With the bits that an element takes in a file.
BITS = {
    "complex64": 64,
    "complex128": 128,
    "float8_e4m3fnuz": 8,
    "float8_e5m2fnuz": 8,
    "float8_e8m0fnu": 8,
    "float4_e2m1fn": 4,
}


def is_size_of(size: int, shape: Sequence[int], dtype: str) -> bool:
    return 8 * size == math.prod(shape) * BITS[dtype]


def array_on(data: Any, shape: Sequence[int], dtype: str) -> Any:
    """Decodes `data`, a uint8 vector of little-endian elements in row-major order, as an array."""
    import ml_dtypes  # noqa: F401  (importing it teaches NumPy the names of the narrow floats)
    import numpy

    if BITS[dtype] == 4:  # A byte holds two, the first in its low half.
        data = numpy.stack([data & 15, data >> 4], axis=1).reshape(-1)
    return data.view(dtype).reshape(shape)
