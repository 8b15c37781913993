"""Finding ranks that wait for each other, from what each tells the others after a long wait."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple


class Debt(NamedTuple):
    """Each of `ranks` has to begin `number` transfers of this kind for ours to end.

    Unless it `is_strict`, ours may end earlier too, as a send does that MPI has room to buffer.
    """

    kind: Hashable
    number: int
    ranks: Sequence[int]
    is_strict: bool

    def is_owed_by(self, rank: int, begun: Counter[Hashable]) -> bool:
        return rank in self.ranks and begun[self.kind] < self.number


class Stall(NamedTuple):
    """A rank that begins no more transfers until a strict debt is paid."""

    caller: str
    debt: Debt
    begun: Counter[Hashable]


def cycle_through(first: int, stalls: Mapping[int, Stall]) -> list[int] | None:
    """Ranks of which each waits for the next, and the last for `first`.

    Only the stall of `first` need be up to date: none of the others can have ended before it.
    """
    paths, seen = [[first]], {first}
    for path in paths:
        for rank, stall in stalls.items():
            if stalls[path[-1]].debt.is_owed_by(rank, stall.begun):
                if rank == first:
                    return path
                if rank not in seen:
                    seen.add(rank)
                    paths.append([*path, rank])
    return None
