"""Gradient checkpointing, which saves memory by running a function again in the backward pass."""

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
    """Calls a function with gradient checkpointing, like PyTorch's `utils.checkpoint.checkpoint`.

    It frees the intermediate tensors that the function's ops saved. When a backward pass needs
    them, it calls the function again under the same `auto_cast` settings, and raises an error if
    they come out differently. `gs.grad`, hooks and higher-order derivatives all work.

    A function cannot run twice if it calls `backward`, or writes to a tensor that its own ops did
    not create. `recompute` then keeps the saved tensors, and gives a RuntimeWarning.

    Args:
        function: A function or a layer. The parameters that it uses get their gradients.
        *args: The positional arguments of `function`. Do not modify their tensors in place before
            the backward pass.
        preserve_rng_state: Whether the second run draws the same random numbers as the first, as
            dropout requires.
        use_reentrant: Has no effect. It is accepted for compatibility with Paddle and PyTorch.
        **keywords: The keyword arguments of `function`.

    Returns:
        The result of `function(*args, **keywords)`.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> def block(x):
        ...     print("block runs")
        ...     return (x + 1) * (x + 2)
        >>> y = gs.autograd.recompute(block, x)
        block runs
        >>> y.sum().backward()
        block runs
        >>> x.grad.tolist()
        [5.0, 7.0]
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
