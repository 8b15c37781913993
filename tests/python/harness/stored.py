"""Streams, sample objects and an exact comparison, for the tests of `save` and `load`."""

import io
import json
import math
import struct
from collections import OrderedDict

import numpy as np

import gradsmith as gs

DTYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float8_e4m3fn", "float8_e5m2"]
DTYPES += ["float16", "bfloat16", "float32", "float64"]


class Pipe(io.RawIOBase):
    """It cannot seek, and moves at most `step` bytes at a time."""

    def __init__(self, data=b"", step=1 << 20):
        self.inner, self.step = io.BytesIO(data), step

    def readinto(self, buffer):
        return self.inner.readinto(memoryview(buffer)[: self.step])

    def write(self, data):
        return self.inner.write(data[: self.step])


class Metered(io.BytesIO):
    bytes_read = 0

    def read(self, count=-1):
        data = super().read(count)
        self.bytes_read += len(data)
        return data


def saved(obj, **options):
    gs.save(obj, file := io.BytesIO(), **options)
    return file.getvalue()


def counting(dtype, *shape):
    """0, 1, 2, 3, 4, 0 and so on, which every dtype but bool holds exactly."""
    return gs.to_tensor(np.arange(math.prod(shape)).reshape(shape) % 5).astype(dtype)


def plain_values():
    return {
        "none": None,
        "flags": [True, False],
        "ints": (0, -1, 2**31, 2**53 + 1, -(2**200), 10**5000),
        "floats": [0.1, -0.0, 1.0, 5e-324, math.inf, -math.inf, math.nan],
        "texts": ["", "\0 é \U0001f600 \ud800", "long" * 2000, b"\0\xff", b""],
        "keys": {1: "int", "1": "str", (2, "b"): "tuple", None: 0, 2.5: 1, False: 2},
        "sets": [{1, 2}, frozenset({"a"})],
        "ordered": OrderedDict(b=1, a=2),
        "empty": [[], (), {}],
        "complex": 1.5 - 2j,
        "scalars": [np.float32(0.1), np.float64(0.2), np.int8(-3), np.bool_(True), np.uint32(7)],
    }


def assert_same(actual, expected):
    """The same types, the same order, and the same bits."""
    assert type(actual) is type(expected)
    if isinstance(expected, gs.Tensor):
        assert_same(actual.numpy(), expected.numpy())
    elif isinstance(expected, np.ndarray | np.generic):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.tobytes() == expected.tobytes()
    elif isinstance(expected, dict):
        assert_same(list(actual.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, float):
        assert repr(actual) == repr(expected)
    else:
        assert actual == expected


def foreign_file(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def header_of(data):
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def with_each_bit_flipped(data):
    for bit in range(8 * len(data)):
        changed = bytearray(data)
        changed[bit // 8] ^= 1 << bit % 8
        yield bytes(changed)
