"""The epochs of shuffling `DistributedBatchSampler`s, which are a part of the random state.

The ranks' random streams may differ, so such a sampler shuffles by its count of epochs. A resumed
run makes a new sampler, before or after `set_rng_state`, which finds that count here by its sizes.
A sampler that has begun is never moved: one rank alone may restore its state, and the ranks must
keep one order.
"""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Sizes(NamedTuple):
    """What a sampler has in common with the one that it resumes, on any number of ranks."""

    samples: int
    batch_size: int  # Over all ranks.


class Shuffler(Protocol):
    epoch: int
    local_rank: int

    def _sizes(self) -> Sizes: ...


# The next epoch of the sampler of those sizes that was used last.
_latest: dict[Sizes, tuple[int, weakref.ref[Shuffler]]] = {}
_unused: weakref.WeakSet[Shuffler] = weakref.WeakSet()
# The restored epochs, each with the ranks whose samplers have since been used.
_restored: dict[Sizes, tuple[int, set[int]]] = {}


def note_new(sampler: Shuffler) -> None:
    _unused.add(sampler)
    if _restored and (restored := _restored.get(sampler._sizes())):
        epoch, ranks = restored
        sampler.epoch = 0 if sampler.local_rank in ranks else epoch


def note_use(sampler: Shuffler) -> None:
    _unused.discard(sampler)
    _latest[sizes := sampler._sizes()] = sampler.epoch, weakref.ref(sampler)
    if sizes in _restored:
        _restored[sizes][1].add(sampler.local_rank)


def current() -> dict[Sizes, int]:
    waiting = {sizes: epoch for sizes, (epoch, ranks) in _restored.items() if not ranks}
    return {sizes: epoch for sizes, (epoch, _) in _latest.items()} | waiting


def restore(epochs: Mapping[Sizes, int]) -> None:
    _restored.clear()
    _restored.update({sizes: (epoch, set()) for sizes, epoch in epochs.items()})
    for sampler in list(_unused):
        if sampler._sizes() in epochs:
            note_new(sampler)


def forget_earlier_runs() -> None:
    """Keeps the epochs of the samplers that still exist, since a run may reseed at each step."""
    _restored.clear()
    for sizes in [sizes for sizes, (_, sampler) in _latest.items() if sampler() is None]:
        del _latest[sizes]
