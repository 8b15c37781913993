"""The epochs of shuffling `DistributedBatchSampler`s, which are a part of the random state.

The ranks' random streams may differ, so such a sampler shuffles by its count of epochs. A resumed
run makes new samplers, before or after `set_rng_state`, which find their counts here by their
sizes. Several of the same sizes pair up in the order in which they were made. A process may also
hold those of an earlier run, so where fewer are resumed, the ones that were used last count:

    saved, as made          resumed     get
    9 (used last), 3        two         9, 3
    9 (used last), 3        one         9

A sampler that has begun never goes back: one rank alone may restore its state, and the ranks must
keep one order.
"""

from __future__ import annotations

import itertools
import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol


class Sizes(NamedTuple):
    """What a sampler has in common with the one that it resumes, on any number of ranks."""

    samples: int
    batch_size: int  # Over all ranks.


class Saved(NamedTuple):
    position: int  # Among the samplers of its sizes, in the order in which they were made.
    epoch: int


class Shuffler(Protocol):
    epoch: int
    local_rank: int

    def _sizes(self) -> Sizes: ...


@dataclass
class _Facts:
    used_at: int = 0
    is_set_by_hand: bool = False


_clock = itertools.count(1)
# In the order in which they were made.
_samplers: weakref.WeakKeyDictionary[Shuffler, _Facts] = weakref.WeakKeyDictionary()
# The next epoch of the sampler of those sizes that was used last, which may be gone.
_latest: dict[Sizes, tuple[int, weakref.ref[Shuffler]]] = {}
# What was restored, each with the ranks whose samplers have since been used.
_restored: dict[Sizes, tuple[list[Saved], set[int]]] = {}


def _like(sampler: Shuffler) -> list[Shuffler]:
    own = sampler._sizes(), sampler.local_rank
    return [each for each in list(_samplers) if (each._sizes(), each.local_rank) == own]


def _resume(samplers: list[Shuffler], saved: list[Saved]) -> None:
    """`saved` ends with the one that was used last, which also serves any further samplers."""
    epochs = (each.epoch for each in sorted(saved[-len(samplers) :]))
    for sampler in samplers:
        facts, epoch = _samplers[sampler], next(epochs, saved[-1].epoch)
        if not facts.is_set_by_hand:
            sampler.epoch = max(sampler.epoch, epoch) if facts.used_at else epoch


def _unused(samplers: Iterable[Shuffler]) -> list[Shuffler]:
    return [each for each in samplers if not _samplers[each].used_at]


def note_new(sampler: Shuffler) -> None:
    _samplers[sampler] = _Facts()
    if _restored and (restored := _restored.get(sampler._sizes())):
        saved, ranks = restored
        if sampler.local_rank not in ranks:
            _resume(_unused(_like(sampler)), saved)


def note_use(sampler: Shuffler, *, by_hand: bool = False) -> None:
    facts = _samplers.setdefault(sampler, _Facts())  # A copy was never new.
    facts.used_at, facts.is_set_by_hand = next(_clock), facts.is_set_by_hand or by_hand
    _latest[sizes := sampler._sizes()] = sampler.epoch, weakref.ref(sampler)
    if sizes in _restored:
        _restored[sizes][1].add(sampler.local_rank)


def _saved(sizes: Sizes) -> list[Saved]:
    epoch, held = _latest[sizes]
    if (last := held()) is None or last._sizes() != sizes:
        return [Saved(0, epoch)]
    by_use = sorted(enumerate(_like(last)), key=lambda each: _samplers[each[1]].used_at)
    return [Saved(position, sampler.epoch) for position, sampler in by_use]


def current() -> dict[Sizes, list[Saved]]:
    waiting = {sizes: saved for sizes, (saved, ranks) in _restored.items() if not ranks}
    return {sizes: _saved(sizes) for sizes in _latest} | waiting


def restore(epochs: Mapping[Sizes, list[Saved]]) -> None:
    _restored.clear()
    _restored.update({sizes: (saved, set()) for sizes, saved in epochs.items()})
    groups = defaultdict(list)
    for sampler in list(_samplers) if epochs else ():
        groups[sampler._sizes(), sampler.local_rank].append(sampler)
    for (sizes, _), samplers in groups.items():
        if saved := epochs.get(sizes):
            is_whole = len(samplers) == len(saved)
            _resume(samplers if is_whole else _unused(samplers) or samplers[-len(saved) :], saved)


def forget_earlier_runs() -> None:
    """Keeps the epochs of the samplers that still exist, since a run may reseed at each step."""
    _restored.clear()
    for sizes in [sizes for sizes, (_, sampler) in _latest.items() if sampler() is None]:
        del _latest[sizes]
