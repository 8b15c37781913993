"""Reads `.pdparams` and `.pdopt`: pickles in which NumPy's arrays stand for tensors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from .._C import Tensor
from .array_types import BITS
from .outline import MAX_DEPTH, UNSIGNED, LazyTensor, Unreadable
from .raw_data import byte_count, fill
from .safe_globals import READ_DTYPES, Latin1, PickledArray, PickledDType, look_up
from .streams import InputFile, LazyBytes
from .unpickler import InvalidPickle, LazyText, SafeConstructor, Unpickler, materialized

NAME_TABLE = "StructuredToParameterName@@"
SLICE_TABLE = "UnpackBigParamInfor@@"


def _join_slices(state: dict[Any, Any]) -> None:
    """Joins the flat slices in which protocols 2 and 3 store an array of a gibibyte or more."""
    table = state.pop(SLICE_TABLE, {})
    if not isinstance(table, dict):
        raise InvalidPickle("its table of slices is invalid")
    for key, attributes in table.items():
        match attributes:
            case {"OriginShape": tuple(shape), "slices": [_, *_] as names}:
                parts = [state.pop(n, None) if isinstance(n, str) else None for n in names]
            case _:
                raise InvalidPickle("its table of slices is invalid")
        arrays = [part for part in parts if isinstance(part, PickledArray)]
        contents = [array.data for array in arrays if array.data is not None]
        if len(contents) != len(parts) or any(
            vars(a.dtype) != vars(arrays[0].dtype) for a in arrays
        ):
            raise InvalidPickle("a slice of a large array is missing, or of another dtype")
        kind = (
            Latin1 if any(isinstance(lazy_bytes, Latin1) for lazy_bytes in contents) else LazyBytes
        )
        data = kind(sum(lazy_bytes.size for lazy_bytes in contents), partial(_chained, contents))
        state[key] = PickledArray()
        state[key].set_state((1, shape, arrays[0].dtype, False, data))


def _chained(contents: list[LazyBytes]) -> Iterator[bytes]:
    for lazy_bytes in contents:
        yield from lazy_bytes.pieces()


def _pieces(source: InputFile, array: PickledArray, data: LazyBytes, dtype: str) -> Iterator[bytes]:
    """Yields an array's bytes in little-endian, row-major order.

    An array that is stored in another order is rare, so it is converted in one piece.
    """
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

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self.arrays: dict[PickledArray, LazyTensor] = {}
        self.has_pairs = False
        # By id: the result, and how deep it is nested.
        self._done: dict[int, tuple[object, int]] = {}

    def _lazy_tensor(self, array: PickledArray) -> LazyTensor:
        if array in self.arrays:
            return self.arrays[array]
        if (data := array.data) is None:
            raise InvalidPickle("an array has no data")
        source, dtype = self._source, READ_DTYPES[array.dtype.code]
        size = byte_count(source, array.shape, dtype)
        if not size <= data.size <= size * (2 if isinstance(data, Latin1) else 1):
            raise InvalidPickle("an array's data does not match its shape")

        def read(target: Tensor) -> None:
            fill(source, _pieces(source, array, data, lazy.dtype), lazy.dtype, target)

        shape: Any = [array.shape[axis] for axis in array.axes or range(len(array.shape))]
        lazy = LazyTensor("an array", dtype, shape, len(self.arrays), read, is_array=True)
        self.arrays[array] = lazy
        return lazy

    def outline(self, value: Any, depth: int = 0) -> tuple[Any, int]:
        match value:
            case PickledArray(unreadable=Unreadable() as found) | (
                tuple((str(), PickledArray(unreadable=Unreadable() as found)))
            ):
                return found, 0
            case PickledArray():
                return self._lazy_tensor(value), 0
            case tuple((str(name), PickledArray() as array)):
                self.has_pairs = True
                return _as_tensor(self._lazy_tensor(array), name), 0
            case PickledDType() | SafeConstructor():
                return Unreadable("holds a type or a function as a value"), 0
        if not isinstance(value, dict | list | tuple | set | frozenset | LazyBytes | LazyText):
            return value, 0
        if id(value) not in self._done and depth <= MAX_DEPTH:
            self._done[id(value)] = self._outline_parts(value, depth)
        # A shared container may have been met first at a smaller depth.
        if depth > MAX_DEPTH or depth + self._done[id(value)][1] > MAX_DEPTH:
            return Unreadable(f"contains itself, or is nested more than {MAX_DEPTH} deep"), 0
        return self._done[id(value)]

    def _outline_parts(self, value: Any, depth: int) -> tuple[object, int]:
        if isinstance(value, LazyBytes | LazyText):
            return materialized(value), 0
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


def _as_tensor(lazy: LazyTensor, name: str | None) -> LazyTensor:
    if lazy.dtype == "uint16":
        lazy.dtype = "bfloat16"
    lazy.is_array = lazy.dtype in UNSIGNED or lazy.dtype in BITS
    lazy.name = name
    return lazy


def read_paddle(source: InputFile, keep_name_table: bool) -> object:
    """Returns the outline of a Paddle pickle.

    Arrays become tensors wherever Paddle makes them so.
    """
    outliner, unpickler = _Outliner(source), Unpickler(source, look_up)
    try:
        stored = unpickler.run()
        end = source.position
        if isinstance(stored, dict):
            _join_slices(stored)
        outline, _ = outliner.outline(stored)
        # Arrays that shared their bytes would each get a copy.
        if sum(array.data.size for array in outliner.arrays if array.data) > end:
            raise InvalidPickle("its arrays are larger than the file")
        source.move_to(end)
    except (InvalidPickle, UnicodeError) as error:
        if (unknown := unpickler.unknown_name) is not None:
            raise ValueError(f"load: {source.name} {unknown.reason}; also, {error}") from None
        raise source.damaged(str(error)) from None
    if isinstance(outline, dict) and NAME_TABLE in outline:
        table = outline[NAME_TABLE] if keep_name_table else outline.pop(NAME_TABLE)
        if not isinstance(table, dict) or not table.keys() <= outline.keys():
            raise source.damaged("its table of names does not match its keys")
        for key, name in table.items():
            if isinstance(outline[key], LazyTensor):
                _as_tensor(outline[key], name if isinstance(name, str) else None)
    elif not outliner.has_pairs:
        for lazy in outliner.arrays.values():
            _as_tensor(lazy, None)
    return outline
