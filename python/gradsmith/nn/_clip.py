"""Limits on gradients, for an optimizer's `grad_clip`. None of them waits for a GPU."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache

from .. import _C
from .._argument_checks import checked_flag, checked_positive, checked_real
from .._C import Tensor
from .._modes.auto_cast import auto_cast
from .._modes.multi_tensor import multi_tensor_scope
from ..autograd import no_grad
from ._gradient_norms import joint_norm, norms_in_groups


def _promotable(gradient: Tensor) -> Tensor:
    """Float8 needs a cast to meet a float32 factor. An op reads half precision as it is."""
    return gradient.astype("float32") if gradient.dtype.name.startswith("float8") else gradient


def _clip_divisor(norm: Tensor, limit: float) -> Tensor:
    """The divisor that brings a norm down to the limit."""
    return _C.clip(norm / limit, min=1)


class GradientClip(ABC):
    """The base of the clips."""

    def __call__(
        self, params_grads: Iterable[tuple[Tensor, Tensor | None]]
    ) -> list[tuple[Tensor, Tensor]]:
        """Clips the gradient of each (parameter, gradient) pair, unless `need_clip` is False.

        Pairs with no gradient are left out.
        """
        pairs = [(each, gradient) for each, gradient in params_grads if gradient is not None]
        chosen = [i for i, (each, _) in enumerate(pairs) if getattr(each, "need_clip", True)]
        if chosen:
            with no_grad(), auto_cast(enable=False), multi_tensor_scope():
                clipped = self._clip([pairs[index][1] for index in chosen])
            for index, gradient in zip(chosen, clipped, strict=True):
                pairs[index] = pairs[index][0], gradient
        return pairs

    @abstractmethod
    def _clip(self, gradients: list[Tensor]) -> list[Tensor]: ...


class ClipGradByValue(GradientClip):
    """Limits each element of the gradients to a range, as an optimizer's `grad_clip`.

    The step uses `clip(gradient, min, max)`.

    Args:
        max: The upper limit.
        min: The lower limit. None means `-max`.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> p = nn.Parameter(gs.zeros([2]))
        >>> optimizer = gs.optimizer.SGD(1.0, [p], grad_clip=nn.ClipGradByValue(1.0))
        >>> p.grad = gs.to_tensor([0.5, -4.0])
        >>> optimizer.step()
        >>> p.tolist()
        [-0.5, 1.0]
    """

    def __init__(self, max: float, min: float | None = None) -> None:
        if min is None:
            min = -checked_positive(self, "max", max)
        self.max = checked_real(self, "max", max)
        self.min = checked_real(self, "min", min)
        if self.min > self.max:
            raise ValueError(f"ClipGradByValue: 'min' must be at most 'max', {max}, got {min}")

    def _clip(self, gradients: list[Tensor]) -> list[Tensor]:
        return [_C.clip(each, self.min, self.max) for each in gradients]

    def __repr__(self) -> str:
        return f"ClipGradByValue(max={self.max}, min={self.min})"


class ClipGradByNorm(GradientClip):
    """Limits the Euclidean norm of each gradient separately, as an optimizer's `grad_clip`.

    The step uses `gradient / max(norm(gradient) / clip_norm, 1)`.

    Args:
        clip_norm: The largest norm, which must be positive.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> p = nn.Parameter(gs.zeros([2]))
        >>> optimizer = gs.optimizer.SGD(1.0, [p], grad_clip=nn.ClipGradByNorm(2.5))
        >>> p.grad = gs.to_tensor([3.0, 4.0])
        >>> optimizer.step()
        >>> p.tolist()
        [-1.5, -2.0]
    """

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = checked_positive(self, "clip_norm", clip_norm)

    def _clip(self, gradients: list[Tensor]) -> list[Tensor]:
        clipped = list(gradients)
        for positions, norms in norms_in_groups(gradients, 2):
            divisors = _clip_divisor(norms, self.clip_norm)
            for i, position in enumerate(positions):
                gradient = gradients[position]
                clipped[position] = (_promotable(gradient) / divisors[i]).to(gradient.dtype)
        return clipped

    def __repr__(self) -> str:
        return f"ClipGradByNorm(clip_norm={self.clip_norm})"


class ClipGradByGlobalNorm(GradientClip):
    """Limits the joint Euclidean norm of all gradients, as an optimizer's `grad_clip`.

    It divides each gradient in place by `max(global_norm / clip_norm, 1)`, where `global_norm` is
    the norm of all of them as one vector. It does the work of PyTorch's `clip_grad_norm_`.

    Args:
        clip_norm: The largest joint norm, which must be positive.
        group_name: Has no effect.
        auto_skip_clip: Has no effect.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> a, b = nn.Parameter(gs.zeros([1])), nn.Parameter(gs.zeros([1]))
        >>> optimizer = gs.optimizer.SGD(1.0, [a, b], grad_clip=nn.ClipGradByGlobalNorm(2.5))
        >>> (3 * a + 4 * b).backward()
        >>> optimizer.step()
        >>> a.item(), b.item()
        (-1.5, -2.0)
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm = checked_positive(self, "clip_norm", clip_norm)
        self.group_name = group_name
        self.auto_skip_clip = checked_flag(self, "auto_skip_clip", auto_skip_clip)

    def _clip(self, gradients: list[Tensor]) -> list[Tensor]:
        excess = _clip_divisor(joint_norm(gradients, 2), self.clip_norm)
        divisor_for = cache(excess.to)
        # Two parameters may have been given one tensor as their gradient.
        for gradient in {id(each): each for each in gradients}.values():
            dtype = "float64" if gradient.dtype == "float64" else "float32"
            quotient = _promotable(gradient).divide_(divisor_for(gradient.place, dtype))
            if quotient is not gradient:
                gradient.copy_(quotient)
        return gradients

    def __repr__(self) -> str:
        return f"ClipGradByGlobalNorm(clip_norm={self.clip_norm})"
