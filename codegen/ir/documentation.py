"""What an entry tells its readers besides `doc`: its arguments, its result and an example."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..diagnostics import Location

# A Python literal. A list is a tuple here.
Value = None | bool | int | float | str | tuple["Value", ...]


@dataclass(frozen=True)
class ExampleCall:
    """The arguments of an example. The generator writes the call, and computes its output."""

    arguments: Mapping[str, Value]
    location: Location


@dataclass(frozen=True)
class Documentation:
    params: Mapping[str, str] = field(default_factory=dict)  # Descriptions, by argument.
    returns: str = ""
    example: ExampleCall | str | None = None  # A str is a doctest, written out in full.
