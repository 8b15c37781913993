"""The numbered names, such as `linear_0`, by which static mode knows its variables."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .. import _unique_names

__all__ = ["generate", "guard"]


def generate(key: str) -> str:
    """The key with the next number for it."""
    return _unique_names.numbered(key)


@contextmanager
def guard() -> Iterator[None]:
    """Counts from 0 within a `with` block, so that a model built there gets the same names."""
    before, _unique_names._numbers = _unique_names._numbers, {}
    try:
        yield
    finally:
        _unique_names._numbers = before
