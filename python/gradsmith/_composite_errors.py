"""Completes the message of an error that leaves a composite op with the caller's own arguments.

A composite calls other ops, often on reshaped or transposed tensors. Their errors carry the
composite's name, but may quote shapes and axes that the caller has never seen.
"""

from __future__ import annotations

import re
import reprlib
from collections.abc import Iterator, Mapping

from . import _C
from ._size import Size

_LIST_OF_INTS = re.compile(r"\[(?:-?\d+(?:, -?\d+)*)?\]")
_AXIS = re.compile(r"\baxis (-?\d+)")


def _describe(value: object) -> str:
    """Shows a tensor or an array by its dtype and shape, as the messages of the core do."""
    if isinstance(value, list | tuple):
        items = [*map(_describe, value[:16]), *["..."] * (len(value) > 16)]
        return f"[{', '.join(items)}]"
    if isinstance(value, Size):
        return str(value._value)
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return f"{value.dtype.name}{_describe(value.shape)}"
    return reprlib.repr(value)


def _axes(described: Mapping[str, str]) -> Iterator[int]:
    """The ints among the caller's arguments, with each negative one also counted from the front."""
    ranks = [len(re.findall(r"\d+", shape)) for shape in _LIST_OF_INTS.findall(str(described))]
    for text in described.values():
        if re.fullmatch(r"[-\d, \[\]]+", text):
            for axis in map(int, re.findall(r"-?\d+", text)):
                yield from (axis, *(axis + rank for rank in ranks if axis < 0))


def _quotes_intermediates(message: str, described: Mapping[str, str]) -> bool:
    """Whether the message has a shape or an axis that none of the caller's arguments has."""
    shapes = {*_LIST_OF_INTS.findall(str(described)), *(f"[{x}]" for x in described.values())}
    axes = set(map(int, _AXIS.findall(message)))
    return not (set(_LIST_OF_INTS.findall(message)) <= shapes and axes <= set(_axes(described)))


@_C._provide
def composite_error(
    message: str, arguments: Mapping[str, object], default_ints: Mapping[str, int]
) -> str:
    """Completes the core's message, given the call's arguments and the op's defaults."""
    if re.search(r"; got \w+=", message):
        return message  # The composite's own `assert` has failed, and has quoted its arguments.
    given = {name: value for name, value in arguments.items() if value is not None}
    described = _C._unrecorded(lambda: {name: _describe(value) for name, value in given.items()})
    if _quotes_intermediates(message, {k: str(v) for k, v in default_ints.items()} | described):
        message += " (in an inner step, with its own shapes and axes)"
    call = ", ".join(f"{name}={text}" for name, text in described.items())
    return f"{message}; called with {call}" if call else message
