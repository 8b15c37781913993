"""Penalties on the size of weights, for an optimizer's `weight_decay` or a `ParamAttr`."""

from __future__ import annotations

from ._argument_checks import checked_number

__all__ = ["L1Decay", "L2Decay"]


class _Decay:
    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = checked_number(self, "coeff", coeff)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(coeff={self._coeff})"


class L1Decay(_Decay):
    """The L1 penalty `coeff * sum(abs(parameter))`.

    Pass it as an optimizer's `weight_decay`, or as the `regularizer` of a `gs.ParamAttr`. A step
    then adds `coeff * sign(parameter)` to the gradient that it uses. The loss does not include the
    penalty.

    Args:
        coeff: The strength of the penalty, which must not be negative.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> p = nn.Parameter(gs.to_tensor([4.0, -2.0]))
        >>> optimizer = gs.optimizer.SGD(1.0, [p], weight_decay=gs.regularizer.L1Decay(0.25))
        >>> p.grad = gs.zeros([2])
        >>> optimizer.step()
        >>> p.tolist()
        [3.75, -1.75]
    """


class L2Decay(_Decay):
    """The L2 penalty `0.5 * coeff * sum(parameter**2)`.

    Pass it as an optimizer's `weight_decay`, or as the `regularizer` of a `gs.ParamAttr`. A step
    then adds `coeff * parameter` to the gradient that it uses. The loss does not include the
    penalty.

    Args:
        coeff: The strength of the penalty, which must not be negative.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> p = nn.Parameter(gs.to_tensor([4.0, -2.0]))
        >>> optimizer = gs.optimizer.SGD(1.0, [p], weight_decay=gs.regularizer.L2Decay(0.25))
        >>> p.grad = gs.zeros([2])
        >>> optimizer.step()
        >>> p.tolist()
        [3.0, -1.5]
    """
