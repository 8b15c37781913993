"""A recurrent layer with a head that labels every step of a sequence."""

from typing import Any

from ..libraries import Library
from .layers import composed


def tagger(library: Library, kind: str, width: int, classes: int) -> Any:
    """`kind` is "LSTM" or "GRU". It maps [steps, batch, width] to [steps * batch, classes]."""
    nn = library.module.nn
    options = {} if library.column.is_torch else {"time_major": True}

    def forward(self: Any, x: Any) -> Any:
        return self.head(self.rnn(x)[0].flatten(0, 1))

    rnn = getattr(nn, kind)(width, width, **options)
    return composed(library, forward, rnn=rnn, head=nn.Linear(width, classes))
