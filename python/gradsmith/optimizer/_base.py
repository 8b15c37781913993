"""What all optimizers share."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from numbers import Real

from .. import _C
from .._C import Tensor
from ._precision import ExactGradient, MasterWeight, is_float8, is_narrow


def checked_number(owner: object, name: str, value: object, below: float = math.inf) -> float:
    """A setting that must be a number from 0 up to but without `below`."""
    prefix = f"{type(owner).__name__}: '{name}' must be"
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{prefix} a number, got {type(value).__name__}")
    if not 0 <= float(value) < below:
        raise ValueError(f"{prefix} at least 0 and less than {below}, got {value}")
    return float(value)


class Optimizer(ABC):
    """`weight_decay` adds that multiple of a parameter to its gradient.

    With `multi_precision`, a narrow parameter is the rounded copy of a float32 master weight.
    """

    def __init__(
        self,
        learning_rate: float,
        parameters: Iterable[Tensor] | None,
        weight_decay: float | None = None,
        *,
        multi_precision: bool = False,
    ) -> None:
        self.set_lr(learning_rate)
        decay = 0.0 if weight_decay is None else weight_decay
        self._weight_decay = checked_number(self, "weight_decay", decay)
        self._parameters = self._checked_parameters(parameters)
        if not isinstance(multi_precision, bool):
            raise TypeError(
                f"{type(self).__name__}: 'multi_precision' must be a bool, got {multi_precision!r}"
            )
        self._multi_precision = multi_precision
        # Both by the parameter's position. A GradScaler supplies the gradients.
        self._masters: dict[int, MasterWeight] = {}
        self._exact_gradients: dict[int, ExactGradient] = {}

    def _checked_parameters(self, parameters: Iterable[Tensor] | None) -> list[Tensor]:
        name = type(self).__name__
        if isinstance(parameters, Tensor) or not isinstance(parameters, Iterable | None):
            given = type(parameters).__name__
            raise TypeError(f"{name}: 'parameters' must be a list of tensors, got a {given}")
        listed = list(parameters or ())
        if not listed:
            raise ValueError(f"{name}: needs parameters, as in parameters=model.parameters()")
        for index, each in enumerate(listed):
            if not isinstance(each, Tensor):
                raise TypeError(f"{name}: parameter {index} is {type(each).__name__}, not a tensor")
            if not each.is_leaf:
                raise ValueError(f"{name}: parameter {index} is the result of an op, not a leaf")
        return list({id(each): each for each in listed}.values())

    @abstractmethod
    def _update(self, index: int, parameter: Tensor, gradient: Tensor) -> None: ...

    def _update_precisely(self, index: int, parameter: Tensor, gradient: Tensor) -> None:
        exact = self._exact_gradients.get(index)
        precise = exact.values if exact and exact.stands_for(gradient) else gradient
        if not (self._multi_precision and is_narrow(parameter)):
            self._masters.pop(index, None)
            self._update(index, parameter, gradient if is_float8(parameter) else precise)
            return
        if (master := self._masters.get(index)) is None:
            master = self._masters[index] = MasterWeight(parameter, parameter)
        master.follow(parameter)
        if is_float8(precise):
            precise = precise.astype("float32")
        self._update(index, master.values, precise)
        master.store(parameter)

    def _use_masters(self, enabled: bool, originals: Mapping[int, Tensor]) -> None:
        """`originals` has, by `id`, the values of parameters from before they were rounded."""
        self._multi_precision = enabled
        if not enabled:
            self._masters.clear()
            return
        for index, parameter in enumerate(self._parameters):
            if id(parameter) in originals:
                self._masters[index] = MasterWeight(parameter, originals[id(parameter)])

    def step(self) -> None:
        """Updates each trainable parameter that has a gradient."""
        for parameter in self._parameters:
            if not parameter.is_leaf:
                index = [*map(id, self._parameters)].index(id(parameter))
                raise RuntimeError(
                    f"{type(self).__name__}: parameter {index} gets no gradient, because an "
                    "in-place op gave it a history while it was frozen; use set_value() for that"
                )
        plain = not (self._multi_precision or self._exact_gradients)
        recording = _C._swap_grad_mode(False)
        try:
            for index, parameter in enumerate(self._parameters):
                if not parameter.stop_gradient and (gradient := parameter.grad) is not None:
                    if plain:
                        self._update(index, parameter, gradient)
                    else:
                        self._update_precisely(index, parameter, gradient)
        finally:
            _C._swap_grad_mode(recording)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Makes each gradient read as zeros, or as None, which `step` then skips."""
        for parameter in self._parameters:
            parameter.clear_grad(set_to_zero)

    def get_lr(self) -> float:
        return self._learning_rate

    def set_lr(self, value: float) -> None:
        self._learning_rate = checked_number(self, "learning_rate", value)
