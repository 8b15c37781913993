"""Training in mixed precision."""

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
