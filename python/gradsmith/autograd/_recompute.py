"""Activation checkpointing: trading a second forward run for the memory of the first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from .. import _C
from .._C import Tensor
from .._nesting import tensors_in
from .._scope import Intercepting

Result = TypeVar("Result")


def recompute(
    function: Callable[..., Result],
    /,
    *args: Any,
    preserve_rng_state: bool = True,
    use_reentrant: bool | None = None,
    **keywords: Any,
) -> Result:
    """Calls `function(*args, **keywords)`, and frees what its ops saved for backward.

    A pass that needs those tensors calls the function again, with the same random numbers and the
    same `auto_cast`, and raises if they come out differently. `use_reentrant` has no effect.
    """
    if not callable(function):
        raise TypeError(f"recompute: 'function' must be callable, got {type(function).__name__}")
    if not _C._is_grad_enabled():
        return function(*args, **keywords)
    precision = Intercepting(_C._current_auto_cast())
    first: list[Result] | None = []

    def run() -> list[Tensor]:
        if first is None:
            with precision:
                return tensors_in(function(*args, **keywords))
        first.append(function(*args, **keywords))
        return tensors_in(first)

    _C._run_recomputed(run, tensors_in((args, keywords)), preserve_rng_state)
    assert first is not None
    result, first = first[0], None
    return result
