"""Writes `.pdparams` and `.pdopt`, as pickles of protocol 4.

Python's pickler would want each tensor whole, as an array and again as bytes. So this lays out the
opcodes first, which finds whatever cannot be stored, and then writes the elements in pieces.
"""

from __future__ import annotations

import pickle
import struct
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from .. import _C
from .._C import Tensor
from .._element_count import ElementCount
from .outline import UNSIGNED, cast_dtype, item_size
from .paddle_reader import NAME_TABLE, SLICE_TABLE
from .safe_globals import DTYPES
from .streams import PIECE_BYTES, write_all
from .visitor import SaveVisitor, is_array, is_numpy_scalar

_CODES = {dtype: code for code, dtype in DTYPES.items()} | {"bfloat16": "u2"}
# NumPy 1 and 2 both know its reconstructors by this name.
_MULTIARRAY = "numpy.core.multiarray"


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _sized(short: bytes, long: bytes, size: int) -> bytes:
    return short + bytes([size]) if size < 256 else long + size.to_bytes(8, "little")


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _atom(value: object) -> bytes | None:
    if value is None:
        return pickle.NONE
    if type(value) is bool:
        return pickle.NEWTRUE if value else pickle.NEWFALSE
    if isinstance(value, int) and type(value) in (int, ElementCount):
        if -(2**31) <= value < 2**31:
            return pickle.BININT + struct.pack("<i", value)
        size = value.bit_length() // 8 + 1
        return pickle.LONG4 + struct.pack("<i", size) + value.to_bytes(size, "little", signed=True)
    if type(value) is float:
        return pickle.BINFLOAT + struct.pack(">d", value)
    if type(value) is str:
        data = value.encode(errors="surrogatepass")
        return _sized(pickle.SHORT_BINUNICODE, pickle.BINUNICODE8, len(data)) + data
    if type(value) is bytes:
        return _sized(pickle.SHORT_BINBYTES, pickle.BINBYTES8, len(value)) + value
    if type(value) is complex:
        return _global("builtins", "complex") + _atoms(value.real, value.imag) + pickle.REDUCE
    return None


def _known_atom(value: object) -> bytes:
    opcodes = _atom(value)
    assert opcodes is not None
    return opcodes


def _atoms(*values: object) -> bytes:
    return _tuple(*map(_known_atom, values))


def _numpy_dtype(dtype: str) -> bytes:
    made = _global("numpy", "dtype") + _atoms(_CODES[dtype], False, True) + pickle.REDUCE
    order = "|" if item_size(dtype) == 1 else "<"
    return made + _atoms(3, order, None, None, None, -1, -1, 0) + pickle.BUILD


class _OpcodeWriter(SaveVisitor):
    def __init__(self, obj: object, as_fp16: bool) -> None:
        super().__init__()
        # Opcodes, and tensors with the dtype of their bytes.
        self.parts: list[bytes | tuple[Tensor, str]] = [pickle.PROTO + b"\x04"]
        self._as_fp16 = as_fp16
        # It keeps the values alive too, so that no other object can reuse their ids.
        self._memo: dict[int, tuple[bytes, object]] = {}
        self._has_pairs = False
        if isinstance(obj, Mapping):
            if SLICE_TABLE in obj:
                raise ValueError(f"save: the key {SLICE_TABLE!r} is reserved in Paddle's format")
            self._add_state({key: value for key, value in obj.items() if key != NAME_TABLE})
        else:
            self._add(obj)
        self.parts.append(pickle.STOP)

    def _add_state(self, state: dict[object, object]) -> None:
        """Writes a top-level dict with the names of its tensors.

        As in Paddle, a flat dict has them in a separate table, and a nested one stores each tensor
        as a (name, array) pair.
        """
        names = {key: value.name for key, value in state.items() if isinstance(value, Tensor)}
        self._add_mapping(state, bare_tensors=True)
        if self._has_pairs and names:
            del self.parts[1:]
            self._memo.clear()
            self._add_mapping(state, bare_tensors=False)
        elif names:
            self._add(NAME_TABLE)
            self._add(names)
            self.parts.append(pickle.SETITEM)

    def _add_mapping(self, value: Mapping[object, object], *, bare_tensors: bool) -> None:
        ordered = _global("collections", "OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE
        self.parts += ordered if isinstance(value, OrderedDict) else pickle.EMPTY_DICT, pickle.MARK
        with self.inside(len(value)):
            for key, item in value.items():
                self.path[-1] = key
                self.check_key(key)
                self._add(key)
                if bare_tensors and isinstance(item, Tensor):
                    self._add_array(item)
                else:
                    self._add(item)
        self.parts.append(pickle.SETITEMS)

    def _add_items(self, start: bytes, items: Any, end: bytes) -> None:
        if isinstance(items, set | frozenset):
            self.check_key(frozenset(items))
        self.parts.append(start + pickle.MARK)
        with self.inside(len(items)):
            for self.path[-1], item in enumerate(items):
                self._add(item)
        self.parts.append(end)

    def _stored_dtype(self, value: Any, as_fp16: bool) -> str:
        dtype = cast_dtype(self.dtype_of(value), as_fp16)
        is_ambiguous = dtype in ("uint16", "bfloat16") and not isinstance(value, Tensor)
        if dtype not in _CODES or is_ambiguous:
            kind = "a tensor" if isinstance(value, Tensor) else "NumPy's"
            raise TypeError(
                f"save: {self.where()} is {kind} {dtype}, which would lose its type in Paddle's "
                "format; cast it, or use a name that does not end in .pdparams or .pdopt"
            )
        return dtype

    def _add_array(self, value: Any) -> None:
        if id(value) in self._memo:
            self.parts.append(pickle.LONG_BINGET + self._memo[id(value)][0])
            return
        dtype, tensor = self._stored_dtype(value, self._as_fp16), self.as_tensor(value)
        index = struct.pack("<I", len(self._memo))
        self._memo[id(value)] = index, value
        arguments = _tuple(_global("numpy", "ndarray"), _atoms(0), _known_atom(b"b"))
        size = tensor.size * item_size(dtype)
        self.parts += [
            _global(_MULTIARRAY, "_reconstruct") + arguments + pickle.REDUCE,
            pickle.LONG_BINPUT + index + pickle.MARK + _known_atom(1) + _atoms(*tensor.shape),
            _numpy_dtype(dtype) + pickle.NEWFALSE,
            _sized(pickle.SHORT_BINBYTES, pickle.BINBYTES8, size),
            (tensor, UNSIGNED.get(dtype, dtype)),
            pickle.TUPLE + pickle.BUILD,
        ]

    def _add(self, value: Any) -> None:
        if (opcodes := _atom(value)) is not None:
            self.parts.append(opcodes)
        elif isinstance(value, Tensor):
            self._has_pairs = True
            self._add(str(value.name))
            self._add_array(value)
            self.parts.append(pickle.TUPLE2)
        elif is_array(value):
            self._add_array(value)
        elif is_numpy_scalar(value) and isinstance(value, str):
            self._add(str(value))
        elif is_numpy_scalar(value):
            dtype = _numpy_dtype(self._stored_dtype(value, False))
            arguments = _tuple(dtype, _known_atom(value.tobytes()))
            self.parts.append(_global(_MULTIARRAY, "scalar") + arguments + pickle.REDUCE)
        elif isinstance(value, Mapping):
            self._add_mapping(value, bare_tensors=False)
        elif isinstance(value, list):
            self._add_items(pickle.EMPTY_LIST, value, pickle.APPENDS)
        elif isinstance(value, tuple):
            if len(value) == 2 and isinstance(value[0], str) and is_array(value[1]):
                raise TypeError(
                    f"save: {self.where()} is a string and an array, which Paddle's format takes "
                    "for a tensor; make it a list"
                )
            self._add_items(b"", value, pickle.TUPLE)
        elif isinstance(value, set):
            self._add_items(pickle.EMPTY_SET, value, pickle.ADDITEMS)
        elif isinstance(value, frozenset):
            self._add_items(b"", value, pickle.FROZENSET)
        else:
            raise self.unsupported_type_error(value)


def write_paddle(obj: object, file: Any, *, as_fp16: bool = False) -> None:
    opcodes = bytearray()
    for part in _OpcodeWriter(obj, as_fp16).parts:
        if isinstance(part, bytes):
            opcodes += part
            continue
        write_all(file, bytes(opcodes))
        opcodes.clear()
        tensor, dtype = part
        step = PIECE_BYTES // item_size(dtype)
        for first in range(0, tensor.size, step):
            write_all(file, _C._range_bytes(tensor, first, min(step, tensor.size - first), dtype))
    write_all(file, bytes(opcodes))
