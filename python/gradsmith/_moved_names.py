"""The migration of stored pickles that name a private module or class which has since moved.

A pickle names a function by the module that defined it, and a method by its defining class. Each
old name here leads to a module or a class that has the same functions.
"""

import sys

from . import amp, distributed, nn, static
from ._random import state
from .nn import _containers, _op_layers, _rnn

# Python looks here once it has imported the package, and before it looks for a file.
sys.modules.update(
    {
        "gradsmith._rng_state": state,
        "gradsmith.amp._auto_cast": amp,
        "gradsmith.distributed._pairs": distributed,
        "gradsmith.static._variables": static,
    }
)
vars(_containers).update(_Named=nn.LayerDict, _Ordered=nn.LayerList)
vars(_op_layers).update(OneInput=nn.ReLU)
vars(_rnn).update(_Stack=nn.LSTM)
