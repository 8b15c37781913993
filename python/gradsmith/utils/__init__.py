"""What Paddle keeps under this name."""

from . import dlpack

__all__ = ["dlpack"]
