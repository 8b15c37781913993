"""RMSProp and Adagrad, which divide the gradient by a measure of its past magnitude."""

from __future__ import annotations

from .. import _C
from .._argument_checks import checked_flag, checked_fraction, checked_number
from .._C import Tensor
from .._hints import explain_constructor
from ..nn._clip import GradientClip
from ._base import Optimizer
from ._groups import COMMON_CHECKS, Parameters, WeightDecay
from ._slot import Slot
from .lr import LRScheduler


@explain_constructor
class RMSProp(Optimizer):
    """The RMSProp optimizer, which divides the gradient by its running root mean square.

    For each parameter `p` with the gradient `g`, it keeps `s` and `v`, which start at zero:

        s = rho * s + (1 - rho) * g**2
        v = momentum * v + learning_rate * g / sqrt(s + epsilon)
        p -= v

    PyTorch's `RMSprop` divides by `sqrt(s) + eps` instead, keeps the learning rate out of `v`, and
    has the defaults `alpha=0.99` and `eps=1e-8`.

    Args:
        learning_rate: A number that is at least 0, or a scheduler from `gs.optimizer.lr`.
        rho: The decay rate of `s`, from 0 to 1. It is PyTorch's `alpha`.
        epsilon: A small number that keeps the divisor above zero.
        momentum: The factor by which `v` decays in each step, at least 0.
        centered: Whether to keep the running mean `m = rho * m + (1 - rho) * g` too, and to use the
            variance `s - m**2` in place of `s` under the root.
        parameters: The tensors to update, such as `model.parameters()`, or a list of parameter
            groups as `Optimizer` describes them. It is required, except in static mode.
        weight_decay: A number `c` or `L2Decay(c)` adds `c * p` to the gradient, and `L1Decay(c)`
            adds `c * sign(p)`. None adds nothing.
        grad_clip: An `nn.ClipGradByValue`, `nn.ClipGradByNorm` or `nn.ClipGradByGlobalNorm` that
            clips the gradients before weight decay is added, or None.
        name: Has no effect. It is accepted for compatibility with Paddle.

    Examples:
        >>> import gradsmith as gs
        >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> optimizer = gs.optimizer.RMSProp(0.1, rho=0.75, parameters=[p])
        >>> (p * p).sum().backward()
        >>> optimizer.step()  # Here sqrt(s) is g / 2, so it subtracts 0.2.
        >>> [round(value, 4) for value in p.tolist()]
        [0.8, 1.8]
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


@explain_constructor
class Adagrad(Optimizer):
    """The Adagrad optimizer, which divides the gradient by the norm of all gradients so far.

    For each element of a parameter `p` with the gradient `g`, it keeps a sum of squares `s`:

        s += g**2
        p -= learning_rate * g / (sqrt(s) + epsilon)

    This is PyTorch's rule without `lr_decay`. PyTorch's `eps` is 1e-10 by default.

    Args:
        learning_rate: A number that is at least 0, or a scheduler from `gs.optimizer.lr`.
        epsilon: A small number that keeps the divisor above zero.
        parameters: The tensors to update, such as `model.parameters()`, or a list of parameter
            groups as `Optimizer` describes them. It is required, except in static mode.
        weight_decay: A number `c` or `L2Decay(c)` adds `c * p` to the gradient, and `L1Decay(c)`
            adds `c * sign(p)`. None adds nothing.
        grad_clip: An `nn.ClipGradByValue`, `nn.ClipGradByNorm` or `nn.ClipGradByGlobalNorm` that
            clips the gradients before weight decay is added, or None.
        name: Has no effect. It is accepted for compatibility with Paddle.
        initial_accumulator_value: The value at which `s` starts, at least 0.

    Examples:
        >>> import gradsmith as gs
        >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> optimizer = gs.optimizer.Adagrad(0.1, parameters=[p])
        >>> for _ in range(2):  # It subtracts 0.1, and then 0.1 / sqrt(2).
        ...     p.sum().backward()
        ...     optimizer.step()
        ...     optimizer.clear_grad()
        ...     print([round(value, 3) for value in p.tolist()])
        [0.9, 1.9]
        [0.829, 1.829]
    """

    _CHECKS = COMMON_CHECKS | {
        "epsilon": checked_number,
        "initial_accumulator_value": checked_number,
    }
    _IGNORES_ZEROS = True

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
