"""Writes all of a call but its tensors as a list of ints, which a traced graph can hold.

The list has the default dtype, the batch rank, the length of the steps and the steps. Then each
value has its GsKind, followed by what that kind needs. python/native/export/xla_handler.cpp reads
the same list.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from .calls import Call, Kernel, Step
from .entries import Spec

_NONE, _BOOL, _INT, _FLOAT, _TEXT, _INTS, _FLOATS, _DTYPE, _TENSOR, _SHAPE = range(10)


def _halves(number: float) -> tuple[int, ...]:
    """The bits of a float, in two words. PyTorch keeps the lowest ints for its symbols."""
    return struct.unpack("<II", struct.pack("<d", number))


def _words_of(kernel: Kernel, value: Any) -> list[Any]:
    match value:
        case None:
            return [_NONE]
        case bool():
            return [_BOOL, int(value)]
        case int():
            return [_INT, value]
        case float():
            return [_FLOAT, *_halves(value)]
        case str():
            return [_TEXT, len(value.encode()), *value.encode()]
        case Spec(shape, dtype):
            return [_SHAPE, kernel.binary.codes[dtype], len(shape), *shape]
        case tuple():
            return [_INTS, len(value), *value]
        case list():
            return [_FLOATS, len(value), *(half for each in value for half in _halves(each))]
    return [_TENSOR] if isinstance(value, kernel.tensor) else [_DTYPE, kernel.binary.codes[value]]


def encode(call: Call, values: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Returns the call's tensors, and its words."""
    kernel, steps = call.kernel, call.layout.words
    words = [kernel.binary.codes[call.default_dtype], call.batch_rank, len(steps), *steps]
    for value in values:
        words += _words_of(kernel, value)
    return [each for each in values if isinstance(each, kernel.tensor)], words


def _counted(words: Iterator[Any]) -> tuple[Any, ...]:
    return tuple(islice(words, next(words)))


def _float(words: Iterator[Any]) -> Any:
    return struct.unpack("<d", struct.pack("<II", next(words), next(words)))[0]


def decode(
    kernel: Kernel, tensors: Iterable[Any], encoded: Sequence[Any]
) -> tuple[Call, list[Any]]:
    """Undoes `encode`. Anything may stand for the tensors."""
    words, rest, dtypes = iter(encoded), iter(tensors), kernel.binary.by_code
    default_dtype, batch_rank, of_steps = dtypes[next(words)], next(words), iter(_counted(words))
    steps = tuple(Step(bool(mode), _counted(of_steps), _counted(of_steps)) for mode in of_steps)
    values: list[Any] = []
    for kind in words:
        if kind == _TENSOR:
            values.append(next(rest))
        elif kind == _NONE:
            values.append(None)
        elif kind == _SHAPE:
            dtype = dtypes[next(words)]
            values.append(Spec(_counted(words), dtype))
        elif kind == _FLOAT:
            values.append(_float(words))
        elif kind in (_BOOL, _INT):
            values.append(bool(next(words)) if kind == _BOOL else next(words))
        elif kind in (_TEXT, _INTS):
            values.append(bytes(_counted(words)).decode() if kind == _TEXT else _counted(words))
        elif kind == _FLOATS:
            values.append([_float(words) for _ in range(next(words))])
        else:
            values.append(dtypes[next(words)])
    return Call(kernel, default_dtype, batch_rank, steps), values
