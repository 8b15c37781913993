"""Each rank's share of every batch."""

from __future__ import annotations

from collections.abc import Iterator, Sized

from .._argument_checks import checked_int
from .._random import sampler_epochs
from ..distributed import get_rank, get_world_size
from ._samplers import BatchSampler, in_batches


class DistributedBatchSampler(BatchSampler):
    """A batch sampler for data-parallel training, which yields this rank's part of each batch.

    It cuts the indices into batches of `batch_size * num_replicas`, and gives each rank a
    consecutive part of each. The first indices are repeated at the end until all ranks have equally
    many. Pass it to a `DataLoader` as `batch_sampler`.

    Unlike PyTorch's `DistributedSampler`, it yields whole batches, does not shuffle by default, and
    advances its epoch by itself. `gs.get_rng_state` includes that epoch, so a resumed run continues
    with the same orders.

    Args:
        dataset: The dataset, of which only the length is used.
        batch_size: The number of indices in a batch on one rank.
        num_replicas: The number of ranks, by default the world size.
        rank: This process's rank among them, by default its global rank.
        shuffle: Whether each epoch has a new order. The order depends only on the number of the
            epoch, so that the ranks agree on it whatever their seeds are.
        drop_last: Whether to drop a last batch that is smaller than `batch_size`.

    Examples:
        >>> import gradsmith as gs
        >>> for rank in range(2):
        ...     print(list(gs.io.DistributedBatchSampler(range(7), 2, num_replicas=2, rank=rank)))
        [[0, 1], [4, 5]]
        [[2, 3], [6, 0]]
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
        """The number of indices for each rank in an epoch, before `drop_last` removes any."""
        return -(-len(self.dataset) // self.nranks)

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch, which determines the shuffled order of the next iteration.

        Args:
            epoch: The number of the epoch, from 0. It must be the same on all ranks.
        """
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
