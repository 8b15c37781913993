"""RMSProp and Adagrad, which divide the gradient by the size that it has had."""

from __future__ import annotations

from .. import _C
from .._argument_checks import checked_flag, checked_fraction, checked_number
from .._C import Tensor
from ..nn._clip import GradientClip
from ._base import Optimizer
from ._groups import COMMON_CHECKS, Parameters, WeightDecay
from ._slot import Slot
from .lr import LRScheduler


class RMSProp(Optimizer):
    """Divides by the root of `epsilon` plus the running mean square of the gradient.

    With `centered`, its running variance takes the place of the mean square.
    """

    _CHECKS = COMMON_CHECKS | {
        "rho": checked_fraction,
        "epsilon": checked_number,
        "momentum": checked_number,
        "centered": checked_flag,
    }
    _CONSTANTS = ("rho", "epsilon", "momentum", "centered")

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            rho=rho,
            epsilon=epsilon,
            momentum=momentum,
            centered=centered,
        )

    def _initial_state(self, slot: Slot) -> dict[str, float]:
        return {"mean_square": 0, "mean_grad": 0, "momentum": 0}

    def _update(self, slot: Slot, target: Tensor, gradient: Tensor, rate: float) -> None:
        square, mean, move = slot.state
        rho, epsilon, momentum, centered = slot.constants
        _C._rmsprop_(
            target, gradient, square, mean, move, rate, rho, epsilon, momentum, centered, slot.l2
        )


class Adagrad(Optimizer):
    """Divides by `epsilon` plus the root of the sum of the squares of all gradients so far."""

    _CHECKS = COMMON_CHECKS | {
        "epsilon": checked_number,
        "initial_accumulator_value": checked_number,
    }

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            epsilon=epsilon,
            initial_accumulator_value=initial_accumulator_value,
        )

    def _initial_state(self, slot: Slot) -> dict[str, float]:
        return {"moment": slot.settings["initial_accumulator_value"]}

    def _update(self, slot: Slot, target: Tensor, gradient: Tensor, rate: float) -> None:
        _C._adagrad_(target, gradient, slot.state[0], rate, slot.settings["epsilon"], slot.l2)
