"""How a tensor prints."""

from __future__ import annotations

import math

from . import _C

_SUMMARY_THRESHOLD = 1000


@_C._provide
def format_tensor(tensor: _C.Tensor) -> str:
    import numpy

    if _C._is_variable(tensor):
        name = f"name={tensor.name!r}, " if "name" in vars(tensor) else ""
        return f"Variable({name}sample_shape={tensor.shape}, dtype={tensor.dtype.name})"
    if tensor.is_dist():
        # Only this rank's part, so that one rank can print without the others.
        return (
            f"Tensor(shape={tensor.shape}, process_mesh={tensor.process_mesh}, "
            f"placements={tensor.placements}, local=\n{format_tensor(tensor.local_value())})"
        )
    values = tensor.detach()
    edge = _edge_items(tensor.shape)
    if tensor.size > _SUMMARY_THRESHOLD:
        values = _edges(values, edge)
    if tensor.dtype.name.startswith(("bfloat", "float8")):
        values = values.astype("float32")
    indent = " " * len("Tensor(")
    body = numpy.array2string(
        values.numpy(),
        max_line_width=100,
        separator=", ",
        prefix=indent,
        edgeitems=edge,
        threshold=0 if tensor.size > _SUMMARY_THRESHOLD else _SUMMARY_THRESHOLD,
    )
    return (
        f"Tensor(shape={tensor.shape}, dtype={tensor.dtype.name}, place={tensor.place}, "
        f"stop_gradient={tensor.stop_gradient},\n{indent}{body})"
    )


def _edge_items(shape: list[int]) -> int:
    """How many items to show at each end of an axis: fewer where many axes multiply them."""
    return 3 if math.prod(min(size, 6) for size in shape) <= 6**4 else 1


def _edges(values: _C.Tensor, edge: int) -> _C.Tensor:
    """Cuts the middle out of each long axis, so that a huge tensor prints without a huge copy."""
    for axis, size in enumerate(values.shape):
        if size > 2 * edge + 1:  # One more than is shown stays, so that NumPy prints the "...".
            lead = (slice(None),) * axis
            ends = [values[(*lead, slice(edge + 1))], values[(*lead, slice(-edge, None))]]
            return _C.concat([_edges(end, edge) for end in ends], axis)
    return values
