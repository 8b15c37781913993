"""Taking a list of tensors, and working on them at their own precision."""

from __future__ import annotations

from collections.abc import Iterable

from ..._C import Tensor


def tensor_list(caller: str, parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    if isinstance(parameters, Tensor):
        return [parameters]
    items = list(parameters) if isinstance(parameters, Iterable) else [parameters]
    for item in items:
        if not isinstance(item, Tensor):
            raise TypeError(f"{caller}: 'parameters' must be tensors, got {type(item).__name__}")
    return items


def widened(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype in ("float32", "float64") else tensor.astype("float32")
