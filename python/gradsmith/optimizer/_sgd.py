"""Stochastic gradient descent, with momentum or without."""

from __future__ import annotations

from .. import _C
from .._argument_checks import checked_flag, checked_number
from .._C import Tensor
from ..nn._clip import GradientClip
from ._base import Optimizer
from ._groups import COMMON_CHECKS, Parameters, WeightDecay
from ._precision import wide_dtype
from ._slot import Slot
from .lr import LRScheduler


class SGD(Optimizer):
    """Subtracts `learning_rate` times the gradient."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClip | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, multi_precision=multi_precision
        )

    def _update(self, slot: Slot, target: Tensor, gradient: Tensor, rate: float) -> None:
        _C._sgd_(target, gradient, rate, slot.l2)


class Momentum(Optimizer):
    """Steps by a velocity, which decays by `momentum` and gains the gradient.

    `rescale_grad` multiplies the gradient after clipping, and before an L2 penalty joins it.
    """

    _CHECKS = COMMON_CHECKS | {
        "momentum": checked_number,
        "use_nesterov": checked_flag,
        "rescale_grad": checked_number,
    }
    _CONSTANTS = ("momentum", "use_nesterov", "rescale_grad")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClip | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            multi_precision=multi_precision,
            momentum=momentum,
            use_nesterov=use_nesterov,
            rescale_grad=rescale_grad,
        )

    def _initial_state(self, slot: Slot) -> dict[str, float]:
        return {"velocity": 0}

    def _update(self, slot: Slot, target: Tensor, gradient: Tensor, rate: float) -> None:
        momentum, nesterov, rescale = slot.constants
        if rescale != 1:
            # In place on a copy, which `auto_cast` leaves alone.
            gradient = Tensor(gradient, wide_dtype(gradient), place=gradient.place)
            gradient.scale_(rescale)
        _C._momentum_(target, gradient, slot.state[0], rate, momentum, nesterov, slot.l2)
