"""Saving functions and layers as programs, which replay in C++ and need no Python source."""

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
