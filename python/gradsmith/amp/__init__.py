"""Training in mixed precision."""

from . import debugging
from ._auto_cast import auto_cast

__all__ = ["auto_cast", "debugging"]
