"""Our own format, which is safetensors with more in the metadata, and others' safetensors files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from .. import _C
from .._C import Tensor
from .array_types import BITS, is_size_of
from .outline import LazyTensor, cast_dtype
from .raw_data import check_shape
from .streams import InputFile, can_rewrite, write_all
from .structure import Encoder, decode

_STRUCTURE = "gradsmith_structure"
_OUR_KEYS = "gradsmith_"
_TYPES = {
    "bool": "BOOL",
    "int8": "I8",
    "int16": "I16",
    "int32": "I32",
    "int64": "I64",
    "uint8": "U8",
    "uint16": "U16",
    "uint32": "U32",
    "uint64": "U64",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "float16": "F16",
    "bfloat16": "BF16",
    "float32": "F32",
    "float64": "F64",
}
_DTYPES = {stored: dtype for dtype, stored in _TYPES.items()} | {
    "C64": "complex64",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn",
}


@contextmanager
def _prefix_errors(caller: str) -> Iterator[None]:
    """Starts the messages of the compiled core with the caller's name."""
    try:
        yield
    except (RuntimeError, TypeError, ValueError) as error:
        is_plain = type(error) in (RuntimeError, TypeError, ValueError)
        if is_plain and not str(error).startswith(f"{caller}: "):
            error.args = (f"{caller}: {error}",)
        raise


def write_checkpoint(
    obj: object, file: Any, metadata: Mapping[str, str] = {}, *, as_fp16: bool = False
) -> None:
    """Writes `obj` as safetensors at the file's position. The checksum covers `metadata` too."""
    if _STRUCTURE in metadata:
        raise ValueError(f"save: the metadata key {_STRUCTURE!r} is reserved")
    encoded = Encoder(obj)
    tensors = [
        (name, tensor, _TYPES[cast_dtype(dtype, as_fp16)])
        for name, (tensor, dtype) in encoded.tensors.items()
    ]
    # As `save_model` of the safetensors package notes them, for programs that skip the structure.
    tied = {key: name for key, name in encoded.tied.items() if not key.startswith(_OUR_KEYS)}
    start = file.tell() if can_rewrite(file) else None

    def rewrite_start(header: bytes) -> None:
        end = file.tell()
        file.seek(start)
        write_all(file, header)
        file.seek(end)

    with _prefix_errors("save"):
        _C._write_stored(
            tensors,
            {**tied, **metadata, _STRUCTURE: encoded.text},
            partial(write_all, file),
            None if start is None else rewrite_start,
        )


class Checkpoint:
    """A file whose header has been read and checked. `outline.materialize` reads its tensors."""

    def __init__(self, source: InputFile) -> None:
        descriptor = source.descriptor()
        with _prefix_errors("load"):
            self._file = _C._open_tensor_file(
                source.read_at if descriptor is None else descriptor, source.name
            )
        self.metadata, entries, self.size = _C._describe_tensor_file(self._file)
        tensors = {
            name: LazyTensor(
                repr(name),
                _DTYPES.get(stored, f"of type {stored.upper()}"),
                shape,
                position,
                partial(_fill, self._file, name),
            )
            for name, (stored, shape, position, _) in entries.items()
        }
        for name, (stored, shape, begin, end) in entries.items():
            dtype = tensors[name].dtype
            if dtype in BITS:
                check_shape(source, shape)
                if not is_size_of(end - begin, shape, dtype):
                    raise source.damaged(
                        f"{name!r}, {stored} {shape}, cannot lie at bytes {begin} to {end}"
                    )
        self.outline: object = tensors
        if "gradsmith_format" in self.metadata and _STRUCTURE in self.metadata:
            self.outline = decode(self.metadata[_STRUCTURE], tensors, source.name)


def _fill(file: object, name: str, target: Tensor) -> None:
    with _prefix_errors("load"):
        _C._read_stored(file, name, target)
