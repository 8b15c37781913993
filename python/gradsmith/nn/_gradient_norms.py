"""The norms of many gradients, in as few calls as their places and dtypes allow."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from .. import _C
from .._C import Tensor


def norms_in_groups(tensors: Sequence[Tensor], order: float) -> Iterator[tuple[list[int], Tensor]]:
    """Yields the positions of some of the tensors, and a vector of their norms.

    The vector is on their place, in float64 for that dtype and otherwise in float32.
    """
    groups: dict[Hashable, list[int]] = {}
    for position, each in enumerate(tensors):
        # A call gathers all of its distributed tensors at once, so each of those gets its own.
        key = position if each.is_dist() else (each.place, each.dtype == "float64")
        groups.setdefault(key, []).append(position)
    for positions in groups.values():
        yield positions, _C._norms([tensors[i] for i in positions], order)


def joint_norm(tensors: Sequence[Tensor], order: float) -> Tensor:
    """Returns the norm of all the tensors as one vector, on the place of the first."""
    norms = [each.to(tensors[0].place) for _, each in norms_in_groups(tensors, order)]
    return _C._norms([norms[0] if len(norms) == 1 else _C.concat(norms)], order).reshape([])
