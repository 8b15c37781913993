"""Optimizers. Each updates a parameter with one fused kernel."""

from . import lr
from ._adam import Adam, AdamW
from ._adaptive import Adagrad, RMSProp
from ._base import Optimizer
from ._lbfgs import LBFGS
from ._sgd import SGD, Momentum

__all__ = ["LBFGS", "SGD", "Adagrad", "Adam", "AdamW", "Momentum", "Optimizer", "RMSProp", "lr"]
