"""Optimizers. Each updates a parameter with one fused kernel."""

from ._adam import Adam
from ._base import Optimizer
from ._sgd import SGD

__all__ = ["SGD", "Adam", "Optimizer"]
