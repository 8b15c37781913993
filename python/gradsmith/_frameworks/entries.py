"""What an adapter knows of a registry entry. The generated module states it as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

# A size is an int, or a symbol while the framework traces.
Shape = tuple[Any, ...]


class Spec(NamedTuple):
    """A tensor of which only the shape and the dtype are known."""

    shape: Shape
    dtype: Any


class Pattern(NamedTuple):
    """A tensor's item of `shapes`. `... t (2 h)` has the dims `(("t",), (2, "h"))`."""

    has_batch: bool = True
    dims: tuple[tuple[str | int, ...], ...] = ()


class Argument(NamedTuple):
    name: str
    type: str  # As the registry spells it, without "?".
    is_optional: bool = False
    is_promoted: bool = False  # It is a tensor of values, and not of conditions or integers.


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    arguments: tuple[Argument, ...]
    # By position among a call's values. Without `shapes`, each is `...`, as are those of no tensor.
    patterns: tuple[Pattern, ...]
    targets: tuple[int, ...]  # The arguments that the in-place variant writes to.
    keywords: Mapping[str, str]  # Other names for arguments, such as `dim`.
    dtypes: tuple[str, ...]
    amp: str
    has_rows: bool  # It is rowwise, and has no `shapes`.
    axis: int | None  # The argument that says which elements form a row.
    draws: bool

    @staticmethod
    def of(fields: Mapping[str, Any]) -> Entry:
        arguments = tuple(Argument(*each) for each in fields["arguments"])
        patterns = tuple(Pattern(*each) for each in fields["patterns"])
        return Entry(**{**fields, "arguments": arguments, "patterns": patterns})

    @property
    def seed(self) -> int:
        """The position of the seed among a call's values. See gradsmith/c_api.h for their order."""
        return len(self.arguments)

    @property
    def results(self) -> range:
        """The positions of the results among a derivative's values."""
        return range(self.seed + 1, len(self.patterns))
