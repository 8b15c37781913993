"""Activation checkpointing: trading a second forward run for the memory of the first."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from .. import _C
from .._C import Tensor
from .._modes.context import InterceptorMode
from .._nesting import copy_containers, tensors_in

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
    if not _C._is_grad_enabled() or _C._recording_style():
        return function(*args, **keywords)
    precision = InterceptorMode(_C._current_auto_cast())
    arguments = copy_containers((args, keywords))  # The caller may change a list before backward.
    first: list[Callable[[], Result]] = [partial(function, *args, **keywords)]
    results: list[Result] = []

    def run() -> list[Tensor]:
        if first:
            results.append(first.pop()())
            return tensors_in(results)
        args, keywords = copy_containers(arguments)
        with precision:
            return tensors_in(function(*args, **keywords))

    if effect := _C._run_recomputed(run, tensors_in(arguments), preserve_rng_state):
        message = f"recompute saves no memory here, since the function cannot run twice: {effect}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return results.pop()
