"""Adam (Kingma and Ba, 2015)."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _C
from .._C import Tensor
from ._base import Optimizer, checked_number


class _Moments:
    """One parameter's state. Narrow floats keep theirs in float32, where squares do not vanish."""

    def __init__(self, parameter: Tensor) -> None:
        dtype = "float64" if parameter.dtype == "float64" else "float32"
        self.first = _C.zeros_like(parameter, dtype)
        self.second = _C.zeros_like(parameter, dtype)
        self.steps = 0
        # float8 does not promote with the moments, so its step runs on a float32 copy.
        self.needs_cast = parameter.dtype.name.startswith("float8")


class Adam(Optimizer):
    """Steps by the running mean of the gradient over the root of that of its square."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Iterable[Tensor] | None = None,
        weight_decay: float | None = None,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay)
        self._beta1 = checked_number(self, "beta1", beta1, below=1)
        self._beta2 = checked_number(self, "beta2", beta2, below=1)
        self._epsilon = checked_number(self, "epsilon", epsilon)
        self._moments: dict[int, _Moments] = {}

    def _update(self, index: int, parameter: Tensor, gradient: Tensor) -> None:
        moments = self._moments.get(index) or self._moments.setdefault(index, _Moments(parameter))
        target = parameter
        if moments.needs_cast:
            target, gradient = parameter.astype("float32"), gradient.astype("float32")
        _C._adam_(
            target,
            gradient,
            moments.first,
            moments.second,
            moments.steps + 1,
            self._learning_rate,
            self._beta1,
            self._beta2,
            self._epsilon,
            self._weight_decay,
        )
        if moments.needs_cast:
            parameter.copy_(target)
        moments.steps += 1
