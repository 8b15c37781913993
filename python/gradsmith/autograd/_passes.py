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
    """Runs one backward pass from several tensors, and adds the results to the leaves' `grad`.

    Args:
        tensors: The output to differentiate, or a sequence of outputs.
        grad_tensors: The gradient with respect to each output, with that output's shape. None
            stands for ones. Unlike in PyTorch, it does so for an output of any shape.
        retain_graph: Whether to keep the tensors that ops saved, so that another pass can go
            through the graph. The default is `create_graph`.
        create_graph: Whether to record the backward pass, so that its results are differentiable.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> gs.autograd.backward([(x * x).sum(), 10 * x], [None, gs.to_tensor([1.0, 0.0])])
        >>> x.grad.tolist()
        [12.0, 4.0]
    """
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
    """Returns the gradients of the outputs with respect to the inputs, and changes no `grad`.

    It is PyTorch's `torch.autograd.grad`. With several outputs, their gradients are added up.

    Args:
        outputs: The tensor to differentiate, or a sequence of tensors.
        inputs: The tensor with respect to which to differentiate, or a sequence of tensors. Each
            must need a gradient, but need not be a leaf.
        grad_outputs: The gradient with respect to each output, with that output's shape. None
            stands for ones. Unlike in PyTorch, it does so for an output of any shape.
        retain_graph: Whether to keep the tensors that ops saved, so that another pass can go
            through the graph. The default is `create_graph`.
        create_graph: Whether to record the backward pass, so that its results are differentiable.
        only_inputs: Must be True. To fill the `grad` of the leaves, use `backward`.
        allow_unused: Whether an input on which the outputs do not depend gives None instead of an
            error.
        no_grad_vars: A tensor, or several, through which no gradient flows.

    Returns:
        A list, even for a single input, with a gradient of each input's shape.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor(2.0, stop_gradient=False)
        >>> (first,) = gs.grad(x * x * x, x, create_graph=True)
        >>> (second,) = gs.grad(first * 10, x)
        >>> first.item(), second.item(), x.grad
        (12.0, 120.0, None)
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
