"""Utilities that Paddle keeps under this name: DLPack exchange, and automatic names."""

from .. import _hints
from . import dlpack, unique_name

__all__ = ["dlpack", "unique_name"]

_hints.explain_module(__name__)
