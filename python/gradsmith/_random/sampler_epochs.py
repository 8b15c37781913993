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
from typing import NamedTuple, Protocol


class SamplerKey(NamedTuple):
    """What a sampler has in common with the one that it resumes, on any number of ranks."""

    samples: int
    batch_size: int  # Over all ranks.


class SavedEpoch(NamedTuple):
    position: int  # Among the samplers of its sizes, in the order in which they were made.
    epoch: int


class ShufflingSampler(Protocol):
    epoch: int
    local_rank: int

    def _key(self) -> SamplerKey: ...


class _Usage:
    used_at: int = 0
    was_set_explicitly: bool = False


_clock = itertools.count(1)
# In the order in which they were made.
_samplers: weakref.WeakKeyDictionary[ShufflingSampler, _Usage] = weakref.WeakKeyDictionary()
# The next epoch of the sampler of those sizes that was used last, which may be gone.
_latest: dict[SamplerKey, tuple[int, weakref.ref[ShufflingSampler]]] = {}
# What was restored, each with the ranks whose samplers have since been used.
_restored: dict[SamplerKey, tuple[list[SavedEpoch], set[int]]] = {}


def _samplers_like(sampler: ShufflingSampler) -> list[ShufflingSampler]:
    own = sampler._key(), sampler.local_rank
    return [each for each in list(_samplers) if (each._key(), each.local_rank) == own]


def _resume(samplers: list[ShufflingSampler], saved: list[SavedEpoch]) -> None:
    """Gives the samplers their saved epochs.

    The last item of `saved` is of the sampler that was used last, and also serves any extra
    samplers.
    """
    epochs = (each.epoch for each in sorted(saved[-len(samplers) :]))
    for sampler in samplers:
        usage, epoch = _samplers[sampler], next(epochs, saved[-1].epoch)
        if not usage.was_set_explicitly:
            sampler.epoch = max(sampler.epoch, epoch) if usage.used_at else epoch


def _unused(samplers: Iterable[ShufflingSampler]) -> list[ShufflingSampler]:
    return [each for each in samplers if not _samplers[each].used_at]


def register(sampler: ShufflingSampler) -> None:
    _samplers[sampler] = _Usage()
    if _restored and (restored := _restored.get(sampler._key())):
        saved, ranks = restored
        if sampler.local_rank not in ranks:
            _resume(_unused(_samplers_like(sampler)), saved)


def record_use(sampler: ShufflingSampler, *, explicitly: bool = False) -> None:
    usage = _samplers.setdefault(sampler, _Usage())  # A copy was never new.
    usage.used_at, usage.was_set_explicitly = next(_clock), usage.was_set_explicitly or explicitly
    _latest[key := sampler._key()] = sampler.epoch, weakref.ref(sampler)
    if key in _restored:
        _restored[key][1].add(sampler.local_rank)


def _saved(key: SamplerKey) -> list[SavedEpoch]:
    epoch, held = _latest[key]
    if (last := held()) is None or last._key() != key:
        return [SavedEpoch(0, epoch)]
    by_use = sorted(enumerate(_samplers_like(last)), key=lambda each: _samplers[each[1]].used_at)
    return [SavedEpoch(position, sampler.epoch) for position, sampler in by_use]


def current() -> dict[SamplerKey, list[SavedEpoch]]:
    waiting = {key: saved for key, (saved, ranks) in _restored.items() if not ranks}
    return {key: _saved(key) for key in _latest} | waiting


def restore(epochs: Mapping[SamplerKey, list[SavedEpoch]]) -> None:
    _restored.clear()
    _restored.update({key: (saved, set()) for key, saved in epochs.items()})
    groups = defaultdict(list)
    for sampler in list(_samplers) if epochs else ():
        groups[sampler._key(), sampler.local_rank].append(sampler)
    for (key, _), samplers in groups.items():
        if saved := epochs.get(key):
            is_whole = len(samplers) == len(saved)
            _resume(samplers if is_whole else _unused(samplers) or samplers[-len(saved) :], saved)


def forget_earlier_runs() -> None:
    """Drops the restored epochs, and those of samplers that no longer exist.

    Live samplers keep theirs, because a run may reseed at each step.
    """
    _restored.clear()
    for key in [key for key, (_, sampler) in _latest.items() if sampler() is None]:
        del _latest[key]
