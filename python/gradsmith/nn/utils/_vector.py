"""Many parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from ... import _C
from ..._C import Tensor
from ..._modes.auto_cast import auto_cast
from ._tensors import tensor_list


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """Flattens parameters, and concatenates them into one vector.

    Args:
        parameters: One or more tensors.
        name: Has no effect. It is accepted because Paddle has it.

    Returns:
        A differentiable copy of their elements, with one axis.

    Examples:
        >>> from gradsmith import nn
        >>> nn.utils.parameters_to_vector(nn.Linear(3, 2).parameters()).shape
        [8]
    """
    if not (tensors := tensor_list("parameters_to_vector", parameters)):
        raise ValueError("parameters_to_vector: 'parameters' is empty")
    with auto_cast(enable=False):
        return _C.concat([each.flatten() for each in tensors])


def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Copies the parts of a vector into parameters, which undoes `parameters_to_vector`.

    Args:
        vec: A tensor with one axis, and as many elements as the parameters have in all.
        parameters: The tensors to overwrite. Each keeps its dtype.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.Linear(2, 1)
        >>> nn.utils.vector_to_parameters(gs.to_tensor([1.0, 2.0, 3.0]), layer.parameters())
        >>> layer.weight.tolist(), layer.bias.tolist()
        ([[1.0], [2.0]], [3.0])
    """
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
