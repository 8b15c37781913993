"""Many parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from ... import _C
from ..._C import Tensor
from ..._modes.auto_cast import auto_cast
from ._tensors import tensor_list


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """The flattened parameters one after another, as a differentiable copy."""
    if not (tensors := tensor_list("parameters_to_vector", parameters)):
        raise ValueError("parameters_to_vector: 'parameters' is empty")
    with auto_cast(enable=False):
        return _C.concat([each.flatten() for each in tensors])


def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Copies the parts of `vec` into the parameters, each in its own dtype."""
    tensors = tensor_list("vector_to_parameters", parameters)
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters: 'vec' must be a tensor, got {type(vec).__name__}")
    if vec.shape != [total := sum(each.size for each in tensors)]:
        raise ValueError(f"vector_to_parameters: 'vec' must have shape [{total}], got {vec.shape}")
    # A copy, because the vector may be on the memory of a parameter.
    values, start = Tensor(vec, place=vec.place), 0
    for each in tensors:
        each.set_value(values[start : start + each.size].reshape(each.shape).astype(each.dtype))
        start += each.size
