"""Reads `.pdparams` and `.pdopt`: pickles in which NumPy's arrays stand for tensors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from .._C import Tensor
from .array_types import BITS
from .elements import byte_count, fill
from .outline import MAX_DEPTH, UNSIGNED, Unread, Unreadable
from .pickled import READ_DTYPES, Latin1, PickledArray, PickledDType, look_up
from .streams import Blob, Input
from .unpickler import Invalid, LongText, StandIn, Unpickler, plain

NAME_TABLE = "StructuredToParameterName@@"
SLICE_TABLE = "UnpackBigParamInfor@@"


def _join_slices(state: dict[Any, Any]) -> None:
    """Protocols 2 and 3 have an array of a gibibyte or more as several flat ones."""
    table = state.pop(SLICE_TABLE, {})
    if not isinstance(table, dict):
        raise Invalid("its table of slices is invalid")
    for key, facts in table.items():
        match facts:
            case {"OriginShape": tuple(shape), "slices": [_, *_] as names}:
                parts = [state.pop(n, None) if isinstance(n, str) else None for n in names]
            case _:
                raise Invalid("its table of slices is invalid")
        arrays = [part for part in parts if isinstance(part, PickledArray)]
        blobs = [array.data for array in arrays if array.data is not None]
        if len(blobs) != len(parts) or any(vars(a.dtype) != vars(arrays[0].dtype) for a in arrays):
            raise Invalid("a slice of a large array is missing, or of another dtype")
        kind = Latin1 if any(isinstance(blob, Latin1) for blob in blobs) else Blob
        data = kind(sum(blob.size for blob in blobs), partial(_chained, blobs))
        state[key] = PickledArray()
        state[key].set_state((1, shape, arrays[0].dtype, False, data))


def _chained(blobs: list[Blob]) -> Iterator[bytes]:
    for blob in blobs:
        yield from blob.pieces()


def _pieces(source: Input, array: PickledArray, data: Blob, dtype: str) -> Iterator[bytes]:
    """In our byte order and layout. An array in another is rare, and is converted whole."""
    import numpy

    try:
        if not (array.dtype.is_big_endian or array.is_column_major or array.axes):
            yield from data.pieces()
            return
        if len(whole := data.whole()) != byte_count(source, array.shape, dtype):
            raise source.damaged("an array's data does not match its shape")
    except UnicodeError:
        raise source.damaged("an array's data is invalid") from None
    code = array.dtype.code
    shape: Any = array.shape
    elements = numpy.frombuffer(whole, (">" if array.dtype.is_big_endian else "<") + code)
    elements = elements.reshape(shape, order="F" if array.is_column_major else "C")
    yield elements.transpose(array.axes or range(len(shape))).astype(code).tobytes()


def _unreadable_in(key: object) -> Unreadable | None:
    if isinstance(key, tuple | set | frozenset):
        return next(filter(None, map(_unreadable_in, key)), None)
    return key if isinstance(key, Unreadable) else None


class _Outliner:
    """Turns what the pickle built into an outline."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self.arrays: dict[PickledArray, Unread] = {}
        self.has_pairs = False
        # By id: the result, and how deep it is nested.
        self._done: dict[int, tuple[object, int]] = {}

    def _unread(self, array: PickledArray) -> Unread:
        if array in self.arrays:
            return self.arrays[array]
        if (data := array.data) is None:
            raise Invalid("an array has no data")
        source, dtype = self._source, READ_DTYPES[array.dtype.code]
        size = byte_count(source, array.shape, dtype)
        if not size <= data.size <= size * (2 if isinstance(data, Latin1) else 1):
            raise Invalid("an array's data does not match its shape")

        def read(target: Tensor) -> None:
            fill(source, _pieces(source, array, data, unread.dtype), unread.dtype, target)

        shape: Any = [array.shape[axis] for axis in array.axes or range(len(array.shape))]
        unread = Unread("an array", dtype, shape, len(self.arrays), read, is_array=True)
        self.arrays[array] = unread
        return unread

    def outline(self, value: Any, depth: int = 0) -> tuple[Any, int]:
        match value:
            case PickledArray(unreadable=Unreadable() as found) | (
                tuple((str(), PickledArray(unreadable=Unreadable() as found)))
            ):
                return found, 0
            case PickledArray():
                return self._unread(value), 0
            case tuple((str(name), PickledArray() as array)):
                self.has_pairs = True
                return _as_tensor(self._unread(array), name), 0
            case PickledDType() | StandIn():
                return Unreadable("holds a type or a function as a value"), 0
        if not isinstance(value, dict | list | tuple | set | frozenset | Blob | LongText):
            return value, 0
        if id(value) not in self._done and depth <= MAX_DEPTH:
            self._done[id(value)] = self._outline_parts(value, depth)
        # A shared container may have been met first at a smaller depth.
        if depth > MAX_DEPTH or depth + self._done[id(value)][1] > MAX_DEPTH:
            return Unreadable(f"contains itself, or is nested more than {MAX_DEPTH} deep"), 0
        return self._done[id(value)]

    def _outline_parts(self, value: Any, depth: int) -> tuple[object, int]:
        if isinstance(value, Blob | LongText):
            return plain(value), 0
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        results = [self.outline(part, depth + 1) for part in parts]
        items = [item for item, _ in results]
        height = 1 + max((height for _, height in results), default=0)
        if isinstance(value, dict):
            # Only values are ever read, so an unreadable key makes its value so.
            pairs = zip(items[: len(value)], items[len(value) :], strict=True)
            return type(value)((key, _unreadable_in(key) or item) for key, item in pairs), height
        if isinstance(value, set | frozenset) and (found := _unreadable_in(tuple(items))):
            return found, 0
        return type(value)(items), height


def _as_tensor(unread: Unread, name: str | None) -> Unread:
    if unread.dtype == "uint16":
        unread.dtype = "bfloat16"
    unread.is_array = unread.dtype in UNSIGNED or unread.dtype in BITS
    unread.name = name
    return unread


def read_paddle(source: Input, keep_name_table: bool) -> object:
    """Arrays become tensors where Paddle's loader makes them so."""
    outliner, unpickler = _Outliner(source), Unpickler(source, look_up)
    try:
        stored = unpickler.run()
        end = source.position
        if isinstance(stored, dict):
            _join_slices(stored)
        outline, _ = outliner.outline(stored)
        # Arrays that shared their bytes would each get a copy.
        if sum(array.data.size for array in outliner.arrays if array.data) > end:
            raise Invalid("its arrays are larger than the file")
        source.move_to(end)
    except (Invalid, UnicodeError) as error:
        if (unknown := unpickler.unknown_name) is not None:
            raise ValueError(f"load: {source.name} {unknown.reason}; also, {error}") from None
        raise source.damaged(str(error)) from None
    if isinstance(outline, dict) and NAME_TABLE in outline:
        table = outline[NAME_TABLE] if keep_name_table else outline.pop(NAME_TABLE)
        if not isinstance(table, dict) or not table.keys() <= outline.keys():
            raise source.damaged("its table of names does not match its keys")
        for key, name in table.items():
            if isinstance(outline[key], Unread):
                _as_tensor(outline[key], name if isinstance(name, str) else None)
    elif not outliner.has_pairs:
        for unread in outliner.arrays.values():
            _as_tensor(unread, None)
    return outline
