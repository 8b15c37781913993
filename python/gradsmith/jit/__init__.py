"""Traces layers and functions, and saves them as programs that run without their Python source.

A program is the list of ops that a trace has recorded. `save` does the job of PyTorch's `jit.trace`
and `export`, and `load` returns a layer that replays the program in C++.
"""

from .. import _hints
from ._function import StaticFunction, enable_to_static, not_to_static, to_static
from ._loaded import TranslatedLayer, load
from ._saving import save

__all__ = [
    "StaticFunction",
    "TranslatedLayer",
    "enable_to_static",
    "load",
    "not_to_static",
    "save",
    "to_static",
]

_hints.explain_module(__name__)
