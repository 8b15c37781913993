"""Clipping gradients in place."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache

from ... import _C
from ..._C import Tensor
from ..._modes.auto_cast import auto_cast
from ..._modes.multi_tensor import multi_tensor_scope
from ...autograd import no_grad
from .._gradient_norms import joint_norm
from ._tensors import tensor_list, widened


def _gradients(caller: str, parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    distinct = {id(each): each for each in tensor_list(caller, parameters)}
    return [gradient for each in distinct.values() if (gradient := each.grad) is not None]


def _not_negative(caller: str, argument: str, value: float) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{caller}: '{argument}' must be a number, got {value!r}")
    if not float(value) >= 0:
        raise ValueError(f"{caller}: '{argument}' must not be negative, got {value}")
    return float(value)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scales gradients in place, so that their joint norm is at most `max_norm`.

    It multiplies each by `min(max_norm / (norm + 1e-6), 1)`, where `norm` is that of all of them as
    one vector. Call it between `backward` and the optimizer's `step`.

    Args:
        parameters: A tensor, or an iterable of them. Those without a gradient are skipped.
        max_norm: The largest joint norm.
        norm_type: The order of the norm, which is positive and may be `inf`.
        error_if_nonfinite: Whether a norm that is NaN or infinite raises `RuntimeError`.

    Returns:
        The norm before clipping, as a 0-d tensor.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> p = nn.Parameter(gs.zeros([2]))
        >>> p.grad = gs.to_tensor([3.0, 4.0])
        >>> nn.utils.clip_grad_norm_([p], max_norm=1.0).item()
        5.0
        >>> print(p.grad.numpy().round(3))
        [0.6 0.8]
    """
    max_norm = _not_negative("clip_grad_norm_", "max_norm", max_norm)
    if (order := _not_negative("clip_grad_norm_", "norm_type", norm_type)) == 0:
        raise ValueError("clip_grad_norm_: 'norm_type' must be positive, got 0")
    gradients = [each for each in _gradients("clip_grad_norm_", parameters) if each.size]
    if not gradients:
        return _C.zeros([])
    with no_grad(), auto_cast(enable=False), multi_tensor_scope():
        total = joint_norm(gradients, order)
        if error_if_nonfinite and not total.isfinite():
            raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {total.item()}")
        if max_norm < math.inf:
            factor = (max_norm / (total + 1e-6)).clip(max=1)
            factor_on = cache(factor.to)
            for each in gradients:
                if each.dtype.name.startswith("float8"):
                    each.copy_(widened(each) * factor_on(each.place))
                else:
                    each.multiply_(factor_on(each.place))
    return total


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limits each element of the gradients in place, to within `clip_value` of zero.

    Args:
        parameters: A tensor, or an iterable of them. Those without a gradient are skipped.
        clip_value: The largest magnitude.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> p = nn.Parameter(gs.zeros([2]))
        >>> p.grad = gs.to_tensor([0.5, -4.0])
        >>> nn.utils.clip_grad_value_([p], 1.0)
        >>> p.grad.tolist()
        [0.5, -1.0]
    """
    limit = _not_negative("clip_grad_value_", "clip_value", clip_value)
    with no_grad(), multi_tensor_scope():
        for each in _gradients("clip_grad_value_", parameters):
            each.clip_(-limit, limit)
