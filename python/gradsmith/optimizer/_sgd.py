"""Stochastic gradient descent, with momentum or without."""

from __future__ import annotations

from .. import _C
from .._argument_checks import checked_flag, checked_number
from .._C import Tensor
from .._hints import explain_constructor
from ..nn._clip import GradientClip
from ._base import Optimizer
from ._groups import COMMON_CHECKS, Parameters, WeightDecay
from ._precision import wide_dtype
from ._slot import Slot
from .lr import LRScheduler


@explain_constructor
class SGD(Optimizer):
    """Stochastic gradient descent, which updates `p -= learning_rate * g`.

    `p` is a parameter, and `g` is its gradient after clipping and weight decay. For PyTorch's
    `SGD(momentum=...)`, use `Momentum`.

    Args:
        learning_rate: A number that is at least 0, or a scheduler from `gs.optimizer.lr`.
        parameters: The tensors to update, such as `model.parameters()`, or a list of parameter
            groups as `Optimizer` describes them. It is required, except in static mode.
        weight_decay: A number `c` or `L2Decay(c)` adds `c * p` to the gradient, and `L1Decay(c)`
            adds `c * sign(p)`. None adds nothing.
        grad_clip: An `nn.ClipGradByValue`, `nn.ClipGradByNorm` or `nn.ClipGradByGlobalNorm` that
            clips the gradients before weight decay is added, or None.
        multi_precision: Whether to keep a float32 master weight for each low-precision parameter,
            so that small updates add up instead of being rounded away.
        name: Has no effect. It is accepted for compatibility with Paddle.

    Examples:
        >>> import gradsmith as gs
        >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> optimizer = gs.optimizer.SGD(learning_rate=0.25, parameters=[p])
        >>> for _ in range(2):
        ...     (p * p).sum().backward()
        ...     optimizer.step()
        ...     optimizer.clear_grad()
        ...     print(p.tolist())
        [0.5, 1.0]
        [0.25, 0.5]
    """

    _IGNORES_ZEROS = True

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


@explain_constructor
class Momentum(Optimizer):
    """Stochastic gradient descent with momentum, like PyTorch's `SGD(momentum=...)`.

    For each parameter `p` with the gradient `g`, it keeps a velocity `v` that starts at zero:

        v = momentum * v + g
        p -= learning_rate * v                     # by default
        p -= learning_rate * (g + momentum * v)    # with use_nesterov=True

    Args:
        learning_rate: A number that is at least 0, or a scheduler from `gs.optimizer.lr`.
        momentum: The factor by which the velocity decays in each step, at least 0.
        parameters: The tensors to update, such as `model.parameters()`, or a list of parameter
            groups as `Optimizer` describes them. It is required, except in static mode.
        use_nesterov: Whether to use Nesterov momentum. It is PyTorch's `nesterov`.
        weight_decay: A number `c` or `L2Decay(c)` adds `c * p` to the gradient, and `L1Decay(c)`
            adds `c * sign(p)`. None adds nothing.
        grad_clip: An `nn.ClipGradByValue`, `nn.ClipGradByNorm` or `nn.ClipGradByGlobalNorm` that
            clips the gradients before weight decay is added, or None.
        multi_precision: Whether to keep a float32 master weight for each low-precision parameter,
            so that small updates add up instead of being rounded away.
        rescale_grad: A factor that multiplies the gradient after clipping, and before L2 weight
            decay is added.
        use_multi_tensor: Has no effect. It is accepted for compatibility with Paddle.
        name: Has no effect. It is accepted for compatibility with Paddle.

    Examples:
        >>> import gradsmith as gs
        >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> optimizer = gs.optimizer.Momentum(0.25, momentum=0.5, parameters=[p])
        >>> for _ in range(2):  # The gradient is always 1, so v is 1 and then 1.5.
        ...     p.sum().backward()
        ...     optimizer.step()
        ...     optimizer.clear_grad()
        ...     print(p.tolist())
        [0.75, 1.75]
        [0.375, 1.375]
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
