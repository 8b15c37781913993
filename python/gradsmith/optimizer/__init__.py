"""Optimizers, which update parameters from their gradients, like PyTorch's `torch.optim`.

The learning rate schedulers are in `gs.optimizer.lr`.
"""

from .. import _hints
from . import lr
from ._adam import Adam, AdamW
from ._adaptive import Adagrad, RMSProp
from ._base import Optimizer
from ._lbfgs import LBFGS
from ._sgd import SGD, Momentum

__all__ = ["LBFGS", "SGD", "Adagrad", "Adam", "AdamW", "Momentum", "Optimizer", "RMSProp", "lr"]

_hints.explain_module(__name__)
