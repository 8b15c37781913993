"""How a tensor prints."""

from __future__ import annotations

from . import _C

_EDGE_ITEMS = 3
_THRESHOLD = 1000


def format_tensor(tensor: _C.Tensor) -> str:
    import numpy

    values = tensor.detach()
    if tensor.size > _THRESHOLD:
        values = _edges(values)
    if tensor.dtype.name.startswith(("bfloat", "float8")):
        values = values.astype("float32")
    indent = " " * len("Tensor(")
    body = numpy.array2string(
        values.numpy(),
        max_line_width=100,
        separator=", ",
        prefix=indent,
        edgeitems=_EDGE_ITEMS,
        threshold=0 if tensor.size > _THRESHOLD else _THRESHOLD,
    )
    return (
        f"Tensor(shape={tensor.shape}, dtype={tensor.dtype.name}, place={tensor.place}, "
        f"stop_gradient={tensor.stop_gradient},\n{indent}{body})"
    )


def _edges(values: _C.Tensor) -> _C.Tensor:
    """Cuts the middle out of each long axis, so that a huge tensor prints without a huge copy."""
    kept = _EDGE_ITEMS + 1  # One more than is shown, so that NumPy still prints the "...".
    for axis, size in enumerate(values.shape):
        if size > 2 * kept:
            lead = (slice(None),) * axis
            ends = [values[(*lead, slice(kept))], values[(*lead, slice(-kept, None))]]
            return _C.concat([_edges(end) for end in ends], axis)
    return values
