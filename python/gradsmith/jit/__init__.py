"""Traces layers and functions, and saves them as programs that run without their Python source.

A program is the list of ops that a trace has recorded. `save` does the job of PyTorch's `jit.trace`
and `export`, and `load` returns a layer that replays the program in C++.
"""

from .._foreign_names import explain_attributes as _explain_attributes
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

_explain_attributes(
    __name__,
    trace="jit.save(layer, path, input_spec=[x]) traces a layer, and jit.load(path) returns it",
    script="no source is compiled; trace the layer with jit.save(layer, path, input_spec=[x])",
    export="decorate the method with jit.to_static, so that jit.save traces it too",
    ScriptModule="jit.load returns a jit.TranslatedLayer",
)
