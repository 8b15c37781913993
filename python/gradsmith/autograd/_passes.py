"""Backward passes over several outputs."""

from __future__ import annotations

from collections.abc import Sequence, Set

from .. import _C
from .._C import Tensor


def _listed(tensors: Tensor | Sequence[Tensor | None] | None) -> Sequence[Tensor | None]:
    if tensors is None:
        return ()
    return (tensors,) if isinstance(tensors, Tensor) else tensors


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """Adds to `grad` of each leaf that the tensors depend on. A missing seed stands for ones."""
    seeds = _listed(grad_tensors)
    _C._run_backward(_listed(tensors), None, seeds, retain_graph, create_graph, False, ())


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensor | Sequence[Tensor] | Set[Tensor] | None = None,
) -> list[Tensor | None]:
    """The gradient of the outputs with respect to each input. No tensor's `grad` changes.

    With `create_graph` the results can be differentiated in turn, and `retain_graph` defaults to
    True. With `allow_unused`, an input that the outputs do not depend on gives None. No gradient
    flows through the tensors in `no_grad_vars`.
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs must be True; backward() fills in the leaves' `grad`")
    seeds = _listed(grad_outputs)
    constants = list(no_grad_vars) if isinstance(no_grad_vars, Set) else _listed(no_grad_vars)
    return _C._run_backward(
        _listed(outputs),
        _listed(inputs),
        seeds,
        retain_graph,
        create_graph,
        allow_unused,
        constants,
    )
