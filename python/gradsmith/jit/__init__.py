"""Saving functions and layers as programs, which replay in C++ and need no Python source."""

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
