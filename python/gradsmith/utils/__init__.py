"""What Paddle keeps under this name."""

from . import dlpack, unique_name

__all__ = ["dlpack", "unique_name"]
