"""Each rank's share of every batch."""

from __future__ import annotations

from collections.abc import Iterator, Sized

from .._argument_checks import checked_int
from .._random import sampler_epochs
from ..distributed import get_rank, get_world_size
from ._samplers import BatchSampler, in_batches


class DistributedBatchSampler(BatchSampler):
    """Cuts the data into batches of `batch_size * num_replicas`, and gives this rank's part.

    The first indices are repeated until the ranks have equally many. A shuffled order depends on
    the epoch alone, so that the ranks share it whatever their seeds; each pass counts one epoch.
    `get_rng_state` includes that count, for the sampler of a run that resumes.
    """

    def __init__(
        self,
        dataset: Sized,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        super().__init__(dataset, None, shuffle, batch_size, drop_last)
        self.dataset, self.epoch = dataset, 0
        count = get_world_size() if num_replicas is None else num_replicas
        self.nranks = checked_int(self, "num_replicas", count)
        self.local_rank = checked_int(self, "rank", get_rank() if rank is None else rank, least=0)
        if self.local_rank >= self.nranks:
            raise ValueError(
                f"DistributedBatchSampler: 'rank' must be below {count}, got {self.local_rank}"
            )
        if self.shuffle:
            sampler_epochs.register(self)

    def _key(self) -> sampler_epochs.SamplerKey:
        return sampler_epochs.SamplerKey(len(self.dataset), self.batch_size * self.nranks)

    @property
    def num_samples(self) -> int:
        """The number of indices for each rank, before `drop_last` takes any."""
        return -(-len(self.dataset) // self.nranks)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass."""
        self.epoch = checked_int(self, "epoch", epoch, least=0)
        if self.shuffle:
            sampler_epochs.record_use(self, explicitly=True)

    def __iter__(self) -> Iterator[list[int]]:
        import numpy

        order = numpy.arange(len(self.dataset))
        if self.shuffle:
            numpy.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
            sampler_epochs.record_use(self)
        padded: list[int] = numpy.resize(order, self.num_samples * self.nranks).tolist()
        return map(self._part_of, in_batches(padded, self.batch_size * self.nranks, self.drop_last))

    def _part_of(self, batch: list[int]) -> list[int]:
        size = len(batch) // self.nranks
        return batch[self.local_rank * size : (self.local_rank + 1) * size]

    def __len__(self) -> int:
        whole, rest = divmod(self.num_samples, self.batch_size)
        return whole + (rest > 0 and not self.drop_last)
