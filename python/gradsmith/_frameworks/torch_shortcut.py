"""What python/native/export/torch_shortcut.h needs of PyTorch and of an op."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from .entries import Entry

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"these ops need PyTorch 2.10 or later, and this is {torch.__version__}")

_TENSORS = (torch.Tensor, torch.nn.Parameter)
_NUMBERS = (float, int, bool)
# By the type of an argument, the values that need no conversion.
_TYPES = {
    "Tensor": (*_TENSORS, *_NUMBERS),
    "Scalar": _NUMBERS,
    "float": (float, int),
    "int": (int,),
    "bool": (bool,),
    "str": (str,),
    # The caller converts these three first, so no list is one that the user could change.
    "int[]": (tuple,),
    "float[]": (list,),
    "DType": (torch.dtype,),
}
# Each is true while something wants to see the operators that are called.
_OBSTACLES = (
    torch._C._are_functorch_transforms_active,
    torch._C._is_torch_function_mode_enabled,
    torch._C._is_tracing,
)


# The address of PyTorch's own parallel loop, which is part of its stable ABI.
PARALLEL_FOR = (
    ctypes.cast(ctypes.CDLL(torch._C.__file__).torch_parallel_for, ctypes.c_void_p).value or 0
)


def _exchange() -> int:
    """The address of DLPack's table of functions, through which C reads a tensor in one call."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_in = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    return int(pointer_in(torch.Tensor.__dlpack_c_exchange_api__, b"dlpack_exchange_api"))


_EXCHANGE = _exchange()


def models_of(entry: Entry) -> tuple[tuple[int, ...], ...]:
    """For each result, the arguments whose order of axes in memory it may take on."""
    return tuple(
        tuple(i for i in range(entry.seed) if entry.patterns[i] == entry.patterns[result])
        for result in entry.results
    )


class Shortcut(NamedTuple):
    """The C++ reads these by position."""

    target: tuple[Any, ...]
    types: tuple[tuple[type, ...], ...]  # For each argument, exactly those that it may have.
    models: tuple[tuple[int, ...], ...]
    obstacles: tuple[Callable[[], Any], ...]
    apply_node: Callable[..., Any]
    plans: dict[bytes, Any]  # The C++ fills it.
    exchange: int = _EXCHANGE
    mode_count: Callable[[], int] = torch._C._len_torch_dispatch_stack
    tensor_types: tuple[type, ...] = _TENSORS
    empty_like: Callable[..., Any] = torch.empty_like
    is_grad_enabled: Callable[[], bool] = torch.is_grad_enabled
    default_dtype: Callable[[], Any] = torch.get_default_dtype
    thread_count: Callable[[], int] = torch.get_num_threads
    parallel_for: int = PARALLEL_FOR

    @staticmethod
    def of(entry: Entry, target: tuple[Any, ...], apply_node: Callable[..., Any]) -> Shortcut:
        types = tuple((*_TYPES[a.type], *[type(None)] * a.is_optional) for a in entry.arguments)
        return Shortcut(target, types, models_of(entry), _OBSTACLES, apply_node, {})
