"""Checks of the settings that layers, optimizers, schedules, loaders and the like take."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any


def _prefix(owner: object, name: str) -> str:
    """Starts an error message. `owner` is a function's name, or the object under construction."""
    return f"{owner if isinstance(owner, str) else type(owner).__name__}: '{name}' must be"


def checked_real(owner: object, name: str, value: object) -> float:
    """Returns `value` as a float, and raises unless it is a number other than NaN."""
    if not isinstance(value, float | Real) or isinstance(value, bool):
        raise TypeError(f"{_prefix(owner, name)} a number, got {type(value).__name__}")
    if math.isnan(value):
        raise ValueError(f"{_prefix(owner, name)} a number, got nan")
    return float(value)


def checked_number(owner: object, name: str, value: object, below: float = math.inf) -> float:
    """Returns `value` as a float, and raises unless `0 <= value < below`."""
    if not 0 <= (number := checked_real(owner, name, value)) < below:
        raise ValueError(f"{_prefix(owner, name)} at least 0 and less than {below}, got {value}")
    return number


def checked_positive(owner: object, name: str, value: object, most: float = math.inf) -> float:
    if not 0 < (number := checked_real(owner, name, value)) <= most:
        limit = f" and at most {most}" if most < math.inf else ""
        raise ValueError(f"{_prefix(owner, name)} above 0{limit}, got {value}")
    return number


def checked_fraction(owner: object, name: str, value: object) -> float:
    if not 0 <= (number := checked_real(owner, name, value)) <= 1:
        raise ValueError(f"{_prefix(owner, name)} from 0 to 1, got {value}")
    return number


def checked_int(owner: object, name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{_prefix(owner, name)} an int, got {value!r}")
    if int(value) < least:
        raise ValueError(f"{_prefix(owner, name)} at least {least}, got {value}")
    return int(value)


def checked_flag(owner: object, name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{_prefix(owner, name)} a bool, got {value!r}")
    return value


def checked_choice(owner: object, name: str, value: object, *choices: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{_prefix(owner, name)} one of {list(choices)}, got {value!r}")
    return value


def checked_function(owner: object, name: str, value: object) -> Callable[..., Any]:
    if not callable(value):
        raise TypeError(f"{_prefix(owner, name)} a function, got {type(value).__name__}")
    return value


def optional_function(owner: object, name: str, value: object) -> Callable[..., Any] | None:
    return None if value is None else checked_function(owner, name, value)
