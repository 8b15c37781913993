"""Lets NumPy's functions take tensors, as arrays of their values, unless that drops a gradient.

Left alone, `numpy.mean(x)` and its kind would call the tensor's own method with NumPy's arguments.

`x.sum() + numpy.sum(x * x)` would get only a part of its gradient. So a function that makes floats
from a tensor that needs a gradient raises. NumPy meets a tensor in three ways, and each has a hook:

    numpy.sum(x)        a function that dispatches     `__array_function__`
    numpy.exp(x)        a ufunc                        `__array_wrap__`
    numpy.sum([x, y])   a conversion inside NumPy      `__array__`, which calls `check_conversion`

`__array_ufunc__` would take over `array + x` and `array += x` too, and could not tell them from
`numpy.add`. They come to the tensor's own operators by `__array_priority__`.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FrameType
from typing import Any

from . import _C
from ._C import Tensor
from ._nesting import leaves_of, map_leaves

# These may drop a gradient: they are step functions, explicit copies or histograms.
_WITHOUT_GRADIENT = frozenset(
    {
        *("around", "ceil", "fix", "floor", "floor_divide", "rint", "round", "sign", "trunc"),
        *("array", "asanyarray", "asarray", "copy", "require"),
        *("histogram", "histogram2d", "histogram_bin_edges", "histogramdd"),
    }
)
# A conversion does not see the result, so it has to know which functions make no floats.
_WITHOUT_FLOATS = frozenset(
    {
        *("all", "allclose", "any", "array_equal", "array_equiv", "isclose", "isin"),
        *("argmax", "argmin", "argpartition", "argsort", "nanargmax", "nanargmin"),
        *("argwhere", "count_nonzero", "digitize", "flatnonzero", "nonzero", "searchsorted"),
        *("iscomplexobj", "isrealobj", "ndim", "shape", "size", "ones_like", "zeros_like"),
        *("save", "savetxt", "savez", "savez_compressed"),
    }
)
# These modules only plot or check values, so they need no gradient.
_READ_ONLY_CALLERS = ("matplotlib.", "mpl_toolkits.", "numpy.testing.")


def _module_of(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}."


def _is_inside_numpy(frame: FrameType) -> bool:
    module = _module_of(frame)
    return module.startswith(("numpy.", f"{__name__}.")) and not module.startswith(
        _READ_ONLY_CALLERS
    )


def _check_no_gradient_lost(name: str, tensors: Iterable[Tensor]) -> None:
    """Raises if the NumPy function `name` would drop the gradient of one of `tensors`.

    The error is a RuntimeError, because after a TypeError NumPy would call the hook again.
    """
    if name in _WITHOUT_GRADIENT or not any(each._has_gradient_to_lose() for each in tensors):
        return
    caller = sys._getframe()
    while _is_inside_numpy(caller) and caller.f_back is not None:
        caller = caller.f_back
    if not _module_of(caller).startswith(_READ_ONLY_CALLERS):
        raise RuntimeError(
            f"{name}: got a tensor that needs a gradient, which cannot pass through NumPy; "
            "use gradsmith's ops, or give it x.detach() or x.numpy() for the values alone"
        )


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple | deque)


def _has_floats(result: Any) -> bool:
    leaves = leaves_of(result, lambda each: isinstance(each, list | tuple))
    names = (each.dtype.name if hasattr(each, "dtype") else type(each).__name__ for each in leaves)
    return any("float" in name or "complex" in name for name in names)


def _to_arrays(argument: Any, found: list[Tensor]) -> Any:
    """Replaces each tensor in `argument` by a copy as an array, and appends the tensor to `found`.

    The copies are read-only, because a write to one, as with `out=`, would be lost.
    """

    def convert(leaf: object) -> object:
        if not isinstance(leaf, Tensor):
            return leaf
        found.append(leaf)
        array = leaf.__array__()
        array.flags.writeable = False
        return array

    def rebuild(sequence: object, items: list[Any]) -> object:
        return tuple(items) if isinstance(sequence, tuple) else items

    return map_leaves(convert, argument, is_container=_is_sequence, rebuild=rebuild)


def _array_function(
    self: Tensor,
    function: Callable[..., Any],
    types: object,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    import numpy

    found: list[Tensor] = []
    arrays = _to_arrays(list(args), found)
    options = {key: _to_arrays(each, found) for key, each in kwargs.items()}
    if function.__name__.endswith("_like"):
        del found[:1]  # It gives only its shape and dtype.
    # Without its dispatch, or a tensor in some other container would lead back here.
    result = getattr(function, "__wrapped__", function)(*arrays, **options)
    if _has_floats(result):
        _check_no_gradient_lost(function.__name__, found)
    is_frozen = isinstance(result, numpy.ndarray) and not result.flags.writeable
    return result.copy() if is_frozen else result


def _array_wrap(
    self: Tensor,
    array: Any,
    context: tuple[Any, Sequence[Any], int] | None = None,
    return_scalar: bool = False,
) -> Any:
    """Checks the result of a ufunc. `context` is None for a ufunc's method, such as `reduce`."""
    name, operands = ("ufunc", [self]) if context is None else (context[0].__name__, context[1])
    if _has_floats(array):
        _check_no_gradient_lost(name, [each for each in operands if isinstance(each, Tensor)])
    # NumPy chose this hook by priority, so call the one that it skipped, such as a masked array's.
    others = [x for x in operands if hasattr(x, "__array_wrap__") and not isinstance(x, Tensor)]
    wrapper = max(others, key=lambda each: getattr(each, "__array_priority__", 0), default=None)
    if (
        context is not None
        and wrapper is not None
        and getattr(wrapper, "__array_priority__", 0) > 0
    ):
        context = context[0], _to_arrays(tuple(operands), []), context[2]
        return wrapper.__array_wrap__(array, context, return_scalar)
    return array[()] if return_scalar else array


@_C._provide
def check_conversion(tensor: Tensor) -> None:
    """Raises if a NumPy function is converting a tensor internally and would drop its gradient.

    An explicit `numpy.asarray(x)` passes, because its caller asks for the values alone.
    """
    name, frame = None, sys._getframe().f_back
    while frame is not None and _module_of(frame).startswith("numpy.") and _is_inside_numpy(frame):
        name, frame = frame.f_code.co_qualname, frame.f_back
    if name is not None and name not in _WITHOUT_FLOATS:
        _check_no_gradient_lost(name, [tensor])


_C._add_member("__array_function__", _array_function)
_C._add_member("__array_wrap__", _array_wrap)
