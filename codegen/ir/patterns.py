"""Shape patterns: what an entry's `shapes` key says of one tensor, such as `... t (2 h)`."""

from __future__ import annotations

import math
from dataclasses import dataclass

# The name of the leading axes, which broadcast as usual. To a term they are one axis.
BATCH = "..."
# The name of the row, in a rowwise op without `shapes`.
ROW = "row"

# A name is an axis that the kernel loops over. A number is an axis of that many components.
Factor = str | int


@dataclass(frozen=True)
class Pattern:
    has_batch: bool
    # For each further axis of the tensor, its factors, the slowest first. `(2 h)` has two.
    dims: tuple[tuple[Factor, ...], ...]

    def __str__(self) -> str:
        spelt = [" ".join(map(str, dim)) for dim in self.dims]
        parts = [f"({each})" if " " in each else each for each in spelt]
        return " ".join([BATCH] * self.has_batch + parts) or "()"

    @property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(factor for dim in self.dims for factor in dim)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(factor for factor in self.factors if isinstance(factor, str))

    @property
    def axes(self) -> frozenset[str]:
        """The axes along which the tensor varies, with BATCH."""
        return frozenset([*self.names, *[BATCH] * self.has_batch])

    @property
    def components(self) -> tuple[int, ...]:
        """The lengths of the nested lists that a formula sees, the outermost first."""
        return tuple(factor for factor in self.factors if isinstance(factor, int))

    @property
    def component_count(self) -> int:
        return math.prod(self.components)
