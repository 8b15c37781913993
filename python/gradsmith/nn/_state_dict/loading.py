"""Loading values into parameters and buffers by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ... import _C
from ..._C import Tensor
from ..._tensors import checked_state
from .._parameter import Parameter
from .keys import check_numbering, matching_keys, refuse_unmatched, warn_of_keys

if TYPE_CHECKING:
    from .._layer import Layer


def _same_values(first: Tensor, second: Tensor) -> bool:
    import numpy

    # Not with ops, whose inputs `auto_cast` may round.
    return numpy.array_equal(first.numpy(), second.numpy(), equal_nan=True)


def mark_buffer(layer: Layer, attribute: str, tensor: Tensor) -> None:
    """Sets a buffer's `persistable`, and gives it a name that is the same in every process.

    Static mode finds variables by such names.
    """
    if _C._is_variable(tensor):
        raise TypeError(
            f"'{attribute}' is a buffer, and a program cannot bind it anew in each run; "
            "write to it with copy_()"
        )
    tensor.persistable = layer._buffer_persists[attribute]
    vars(tensor).setdefault("name", f"{layer.full_name()}.{attribute}")


def by_own_name(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    named: dict[str, Tensor] = {}
    for tensor in tensors.values():
        if named.setdefault(tensor.name, tensor) is not tensor:
            raise ValueError(f"set_state_dict: two tensors have the name {tensor.name!r}")
    return named


def load_state(
    parameters: Mapping[str, Tensor],
    state: Mapping[str, object],
    check_keys: Callable[[list[str], list[str]], None] = warn_of_keys,
) -> tuple[list[str], list[str]]:
    """Loads `state`. `check_keys` gets the missing and the unexpected keys before any write."""
    if not isinstance(state, Mapping):
        raise TypeError(f"set_state_dict: takes a dict, got {type(state).__name__}")
    found = matching_keys(parameters, state)
    used = set(found.values())
    missing = [key for key in parameters if key not in found]
    unexpected = [key for key in state if key not in used]
    if not found and (missing or unexpected):
        refuse_unmatched(missing, unexpected)
    if missing and unexpected:
        check_numbering(parameters, [*found, *unexpected])
    loads: dict[int, tuple[str, Tensor]] = {}
    for key, stored_key in found.items():
        parameter = parameters[key]
        value = checked_state(stored_key, state[stored_key], parameter, parameter.dtype.name)
        first_key, first = loads.setdefault(id(parameter), (key, value))
        if first is not value and not _same_values(first, value):
            raise ValueError(
                f"set_state_dict: {first_key!r} and {key!r} are one tied parameter, "
                "but were given different values"
            )
    check_keys(missing, unexpected)
    _write([(key, parameters[key], value) for key, value in loads.values()])
    return missing, unexpected


def _write(loads: list[tuple[str, Tensor, Tensor]]) -> None:
    """Writes all of the values or none.

    Only a write to a buffer can fail, if it is read-only or overlaps itself. So the buffers go
    first, and are restored after a failure.
    """
    with ExitStack() as undo:
        for key, target, value in loads:
            if not isinstance(target, Parameter):
                before = Tensor(target, place=target.place)
                try:
                    target.set_value(value)
                except (RuntimeError, ValueError) as error:
                    raise type(error)(f"set_state_dict: {key!r}: {error}") from None
                undo.callback(target.set_value, before)
        undo.pop_all()
    for _, target, value in loads:
        if isinstance(target, Parameter):
            target.set_value(value)
