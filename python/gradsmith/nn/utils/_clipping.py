"""Clipping gradients in place."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ... import _C
from ..._C import Tensor
from ..._modes.auto_cast import auto_cast
from ...autograd import no_grad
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
    """Scales the gradients by `max_norm / (norm + 1e-6)`, if that is less than 1.

    Returns `norm`, that of all of them as one vector, from before.
    """
    max_norm = _not_negative("clip_grad_norm_", "max_norm", max_norm)
    if (order := _not_negative("clip_grad_norm_", "norm_type", norm_type)) == 0:
        raise ValueError("clip_grad_norm_: 'norm_type' must be positive, got 0")
    gradients = [each for each in _gradients("clip_grad_norm_", parameters) if each.size]
    if not gradients:
        return _C.zeros([])
    with no_grad(), auto_cast(enable=False):
        place = gradients[0].place
        norms = [_C.norm(widened(each).flatten(), order).to(place) for each in gradients]
        total = _C.norm(_C.stack(norms), order)
        if error_if_nonfinite and not total.isfinite():
            raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {total.item()}")
        if max_norm < math.inf:
            factor = (max_norm / (total + 1e-6)).clip(max=1)
            for each in gradients:
                each.copy_(widened(each) * factor.to(each.place))
    return total


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limits each element of the gradients to within `clip_value` of zero."""
    limit = _not_negative("clip_grad_value_", "clip_value", clip_value)
    with no_grad():
        for each in _gradients("clip_grad_value_", parameters):
            each.clip_(-limit, limit)
