"""The numbered names of layers and parameters, such as `linear_0`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

_numbers: dict[str, Iterator[int]] = {}


def numbered(prefix: str) -> str:
    """Returns `prefix` with its next number. Each prefix counts from 0 throughout the process."""
    return f"{prefix}_{next(_numbers.setdefault(prefix, count()))}"


def snake_case(name: str) -> str:
    """Converts a class name as Paddle does: `conv2d_transpose`, `mse_loss`, `leaky_re_lu`."""
    parts = [name[:1]]
    for before, letter, after in zip(name, name[1:], name[2:] + " ", strict=False):
        starts_word = letter.isupper() and (before.islower() or after.islower())
        parts.append(f"_{letter}" if starts_word else letter)
    return "".join(parts).lower()
