"""Reads the parameters of Paddle's `jit.save`: records with no names, in the order of the names."""

from __future__ import annotations

from collections.abc import Iterator

from .outline import LazyTensor
from .raw_data import byte_count, fill
from .streams import InputFile

_DTYPES = {
    0: "bool",
    1: "int16",
    2: "int32",
    3: "int64",
    4: "float16",
    5: "float32",
    6: "float64",
    20: "uint8",
    21: "int8",
    22: "bfloat16",
    23: "complex64",
    24: "complex128",
    32: "float8_e4m3fn",
    33: "float8_e5m2",
}
# Protobuf's tags for the two fields of a descriptor.
_DTYPE_TAG, _SIZE_TAG = 0x08, 0x10
_MAX_DESCRIPTOR_BYTES = 256


def _varints(source: InputFile, data: bytes) -> Iterator[int]:
    value, shift = 0, 0
    for byte in data:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield value
            value, shift = 0, 0
    if shift:
        raise source.damaged("a tensor's descriptor is cut short")


def _read_descriptor(source: InputFile) -> tuple[str, list[int]]:
    if (length := source.number(4)) > _MAX_DESCRIPTOR_BYTES:
        raise source.damaged(f"a tensor's descriptor claims {length} bytes")
    numbers = list(_varints(source, source.read(length)))
    tags, values = numbers[::2], numbers[1::2]
    if not values or tags != [_DTYPE_TAG] + [_SIZE_TAG] * (len(values) - 1):
        raise source.damaged("a tensor's descriptor is invalid")
    if values[0] not in _DTYPES:
        raise ValueError(f"load: {source.name} has Paddle's dtype {values[0]}, which tensors lack")
    return _DTYPES[values[0]], values[1:]


def _read_version(source: InputFile) -> None:
    if version := source.number(4):
        raise source.damaged(f"a record has version {version}, and only 0 is known")


def _read_record(source: InputFile, name: str) -> LazyTensor:
    _read_version(source)
    for _ in range(source.number(8)):  # Levels of sequence offsets, which parameters do not use.
        length = source.number(8)
        source.move_to(source.position + length)
    _read_version(source)
    dtype, shape = _read_descriptor(source)
    position = source.position
    data = source.lazy_bytes(byte_count(source, shape, dtype))
    return LazyTensor(
        repr(name),
        dtype,
        shape,
        position,
        lambda target: fill(source, data.pieces(), dtype, target),
        name=name,
    )


def read_records(source: InputFile, names: list[str]) -> dict[str, LazyTensor]:
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"load: 'names' must be a list of strings, got {names!r}")
    if len(set(names)) != len(names):
        raise ValueError("load: 'names' has a name twice; a tied parameter is stored once")
    records: dict[str, LazyTensor] = {}
    for name in sorted(names):
        if not source.peek(1):
            raise ValueError(
                f"load: {source.name} ends after {len(records)} tensors, and 'names' has "
                f"{len(names)}"
            )
        records[name] = _read_record(source, name)
    if source.peek(1):
        raise ValueError(
            f"load: {source.name} goes on after the {len(names)} tensors that 'names' lists"
        )
    return {name: records[name] for name in names}
