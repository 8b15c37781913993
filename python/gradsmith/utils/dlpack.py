"""Paddle's older home of `gradsmith.from_dlpack` and `gradsmith.to_dlpack`."""

from .._dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
