"""Making batches from a data set, which is the same in a worker and in the caller's process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ._samplers import in_batches


class Fetcher(NamedTuple):
    dataset: Any
    collate: Callable[[Any], Any] | None
    batched: bool
    # For a stream. A data set with indices gets its batches from a sampler.
    batch_size: int
    drop_last: bool

    def _collated(self, samples: Any) -> Any:
        return samples if self.collate is None else self.collate(samples)

    def fetch(self, indices: Any) -> Any:
        dataset = self.dataset
        return self._collated([dataset[i] for i in indices] if self.batched else dataset[indices])

    def stream(self) -> Iterator[Any]:
        items = self.dataset
        for samples in (
            in_batches(items, self.batch_size, self.drop_last) if self.batched else items
        ):
            yield self._collated(samples)
