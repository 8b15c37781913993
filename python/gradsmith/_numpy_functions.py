"""Lets NumPy's functions take tensors, as arrays of their values.

Left alone, `numpy.mean(x)` and its kind would call the tensor's own method with NumPy's arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _C
from ._C import Tensor


def _values(argument: Any) -> Any:
    """The copies are read-only, since a write such as that to `out=` would be lost."""
    if isinstance(argument, Tensor):
        array = argument.__array__()
        array.flags.writeable = False
        return array
    if type(argument) in (list, tuple):
        return type(argument)(map(_values, argument))
    return argument


def _array_function(
    self: Tensor,
    function: Callable[..., Any],
    types: object,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    import numpy

    # Without its dispatch, or a tensor in some other container would lead back here.
    plain = getattr(function, "__wrapped__", function)
    result = plain(*map(_values, args), **{key: _values(each) for key, each in kwargs.items()})
    is_frozen = isinstance(result, numpy.ndarray) and not result.flags.writeable
    return result.copy() if is_frozen else result


_C._add_member("__array_function__", _array_function)
