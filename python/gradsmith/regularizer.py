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
    """Adds `coeff * sign(parameter)` to the gradient that a step uses."""


class L2Decay(_Decay):
    """Adds `coeff * parameter` to the gradient that a step uses."""
