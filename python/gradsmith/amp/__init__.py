"""Automatic mixed precision (AMP): training with most ops in float16 or bfloat16."""

from .. import _hints
from .._modes.auto_cast import auto_cast
from . import debugging
from ._decorate import decorate
from ._scaler import GradScaler
from ._support import is_bfloat16_supported, is_float16_supported

__all__ = [
    "GradScaler",
    "auto_cast",
    "debugging",
    "decorate",
    "is_bfloat16_supported",
    "is_float16_supported",
]

_hints.explain_module(__name__)
