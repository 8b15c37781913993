"""The ranks of a mesh check that they give a call the same operands.

Each computes a part of the result, and parts from different operands are no rank's result. A plain
tensor is compared by a checksum of its values, and a distributed one by the origin in its layout.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping

from .. import _C
from .._C import Tensor
from .._nesting import map_leaves
from ._agreement import Agreement, dtype_and_shape
from ._buffers import checksum_of
from ._groups import member_channel
from ._mesh import DistributedLayout

ADVICE = (
    "every rank of the mesh must make the same calls on distributed tensors, with the same plain "
    "tensors and numbers"
)


def text_of(caller: str, value: object) -> str:
    """Describes an op's argument, an index or an assigned value, for the ranks to compare."""
    text: str = map_leaves(
        lambda leaf: _text_of_leaf(caller, leaf),
        value,
        is_container=lambda each: isinstance(each, list | tuple),
        rebuild=lambda _, texts: f"[{', '.join(texts)}]",
    )
    return text


def _text_of_leaf(caller: str, value: object) -> str:
    if isinstance(value, Tensor):
        if (layout := _C._get_layout(value)) is None:
            checksum = checksum_of(caller, value)
            return f"a plain {dtype_and_shape(value)} with the checksum {checksum:08x}"
        return f"{value.dtype.name} {layout.describe()}"
    if isinstance(value, slice):
        return ":".join(text_of(caller, each) for each in (value.start, value.stop, value.step))
    if value is None or value is ... or isinstance(value, int | float | str):
        return str(value)
    import numpy

    array = numpy.asarray(value)
    if array.dtype.hasobject:
        return str(value.__index__()) if hasattr(value, "__index__") else type(value).__name__
    if array.ndim == 0:
        return str(array)
    return f"an array {list(array.shape)} with the checksum {zlib.crc32(array.tobytes()):08x}"


def signature_of(caller: str, operands: Mapping[str, object]) -> str:
    """Describes the operands with one line each, so that an error can show the one that differs."""
    return (
        "".join(f"\n'{name}' as {text_of(caller, each)}" for name, each in operands.items()) + "\n"
    )


def agree_on(caller: str, layout: DistributedLayout, operands: Mapping[str, object]) -> None:
    """Compares the operands across the layout's mesh. If they differ, all of its ranks raise."""
    channel = member_channel(caller, layout.group)
    if channel.size > 1:
        with Agreement(caller, channel, ADVICE) as call:
            call.signature = signature_of(caller, operands)


@_C._provide
def agree_on_outputs(outputs: list[Tensor | None]) -> None:
    """Compares the outputs across their meshes before backward. The compiled core calls this."""
    for output in outputs:
        if output is not None and (layout := _C._get_layout(output)) is not None:
            agree_on("backward", layout, {"output": output})
