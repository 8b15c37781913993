"""Stochastic gradient descent."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _C
from .._C import Tensor
from ._base import Optimizer


class SGD(Optimizer):
    """Subtracts `learning_rate` times the gradient."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        parameters: Iterable[Tensor] | None = None,
        weight_decay: float | None = None,
        *,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, multi_precision=multi_precision)

    def _update(self, index: int, parameter: Tensor, gradient: Tensor) -> None:
        _C._sgd_(parameter, gradient, self._learning_rate, self._weight_decay)
