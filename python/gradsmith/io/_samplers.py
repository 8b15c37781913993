"""The order in which a loader reads a dataset. The random samplers follow `gs.seed`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any, Generic, TypeVar

from .._argument_checks import checked_flag, checked_int
from ._datasets import IterableDataset, listed_indices
from ._random import draw_generator

Index = TypeVar("Index", covariant=True)
Item = TypeVar("Item")


def in_batches(items: Iterable[Item], size: int, drop_last: bool) -> Iterator[list[Item]]:
    source = iter(items)
    while len(batch := list(islice(source, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def _checked_sized(owner: object, name: str, value: object) -> Sized:
    if isinstance(value, IterableDataset) or not isinstance(value, Sized):
        raise TypeError(
            f"{type(owner).__name__}: '{name}' must have a length, got {type(value).__name__}"
        )
    return value


class Sampler(Generic[Index]):
    """The base class of the samplers, which choose the order in which samples are read.

    A subclass defines `__iter__`, which yields indices, and `__len__` if it knows their number. To
    use it in a `DataLoader`, wrap it in a `BatchSampler`.

    Args:
        data_source: The dataset, or None. It is stored as the attribute `data_source`.

    Examples:
        >>> import gradsmith as gs
        >>> class Backwards(gs.io.Sampler):
        ...     def __iter__(self):
        ...         return reversed(range(len(self.data_source)))
        >>> dataset = [10, 20, 30]
        >>> batches = gs.io.BatchSampler(sampler=Backwards(dataset), batch_size=2)
        >>> [batch.tolist() for batch in gs.io.DataLoader(dataset, batch_sampler=batches)]
        [[30, 20], [10]]
    """

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__}: a Sampler must define __iter__")


class SequenceSampler(Sampler[int]):
    """A sampler that yields the indices of a dataset in order, like PyTorch's `SequentialSampler`.

    Args:
        data_source: The dataset, of which only the length is used.

    Examples:
        >>> import gradsmith as gs
        >>> list(gs.io.SequenceSampler(["a", "b", "c"]))
        [0, 1, 2]
    """

    def __init__(self, data_source: Sized) -> None:
        super().__init__(_checked_sized(self, "data_source", data_source))

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """A sampler that yields random indices of a dataset, which are drawn anew in each epoch.

    Args:
        data_source: The dataset, of which only the length is used.
        replacement: Whether an index may be drawn more than once.
        num_samples: The number of indices in an epoch, by default the length of the dataset. It may
            exceed that length only with `replacement`.
        generator: An iterator of indices to yield instead of random ones, or None. Unlike
            PyTorch's, it is not a random number generator: `gs.seed` seeds the sampler.

    Examples:
        >>> import gradsmith as gs
        >>> sampler = gs.io.RandomSampler(["a", "b", "c", "d"])
        >>> sorted(sampler)  # Each index appears once.
        [0, 1, 2, 3]
        >>> len(gs.io.RandomSampler(["a", "b"], replacement=True, num_samples=10))
        10
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterator[int] | None = None,
    ) -> None:
        super().__init__(_checked_sized(self, "data_source", data_source))
        self.replacement = checked_flag(self, "replacement", replacement)
        self._count = None if num_samples is None else checked_int(self, "num_samples", num_samples)
        if not isinstance(generator, Iterator | None):
            given = type(generator).__name__
            raise TypeError(f"RandomSampler: 'generator' must be an iterator, got {given}")
        self.generator = generator
        if (
            self._count
            and self._count > len(data_source)
            and not (replacement and len(data_source))
        ):
            raise ValueError(
                f"RandomSampler: 'num_samples' is {num_samples}, and there are only "
                f"{len(data_source)} to draw"
            )

    @property
    def num_samples(self) -> int:
        """The number of indices in an epoch."""
        return len(self.data_source) if self._count is None else self._count

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return self._taken_from(self.generator)
        drawn = draw_generator().choice(len(self.data_source), len(self), self.replacement)
        indices: list[int] = drawn.tolist()
        return iter(indices)

    def _taken_from(self, generator: Iterator[int]) -> Iterator[int]:
        count = 0
        for index in islice(generator, len(self)):
            count += 1
            yield index
        if count < len(self):
            raise RuntimeError(
                f"RandomSampler: 'generator' ran out after {count} of this epoch's {len(self)} "
                "indices; give it more, or lower 'num_samples'"
            )

    def __len__(self) -> int:
        return self.num_samples


class WeightedRandomSampler(Sampler[int]):
    """A sampler that draws index `i` with the probability `weights[i] / sum(weights)`.

    Args:
        weights: A list, array or tensor with a finite weight of at least 0 for each sample. If it
            has two axes, `num_samples` indices are drawn for each row in turn.
        num_samples: The number of indices to draw in an epoch.
        replacement: Whether an index may be drawn more than once. If not, at least `num_samples`
            weights must be above 0.

    Examples:
        >>> import gradsmith as gs
        >>> sampler = gs.io.WeightedRandomSampler([0, 3, 0, 1], num_samples=2, replacement=False)
        >>> sorted(sampler)  # An index with a weight of 0 is never drawn.
        [1, 3]
    """

    _rows = 0  # A pickled sampler of format version 1 has not counted the rows of its weights.

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        super().__init__()
        self.weights = weights
        self.num_samples = checked_int(self, "num_samples", num_samples)
        self.replacement = checked_flag(self, "replacement", replacement)
        self._rows = len(self._probabilities())

    def _probabilities(self) -> Any:
        import numpy

        prefix = "WeightedRandomSampler: 'weights' must"
        weights = numpy.asarray(self.weights, "float64")
        if weights.ndim not in (1, 2):
            raise ValueError(f"{prefix} have 1 or 2 axes, got shape {list(weights.shape)}")
        if (bad := weights[~numpy.isfinite(weights) | (weights < 0)]).size:
            raise ValueError(f"{prefix} be finite and at least 0, got {bad[0]}")
        rows = numpy.atleast_2d(weights)
        needed = 1 if self.replacement else self.num_samples
        if (positive := min((rows > 0).sum(1), default=0)) < needed:
            raise ValueError(f"{prefix} have {needed} or more above 0, got {positive}")
        rows = rows / rows.max(1, keepdims=True)  # Or their sum could overflow.
        return rows / rows.sum(1, keepdims=True)

    def __iter__(self) -> Iterator[int]:
        rows, random = self._probabilities(), draw_generator()
        self._rows = len(rows)
        drawn = [random.choice(len(row), self.num_samples, self.replacement, row) for row in rows]
        return (index for row in drawn for index in row.tolist())

    def __len__(self) -> int:
        return self.num_samples * (self._rows or len(self._probabilities()))


class SubsetRandomSampler(Sampler[int]):
    """A sampler that yields the given indices, in a new random order in each epoch.

    Args:
        indices: A sequence, an array or a tensor of integers.

    Examples:
        >>> import gradsmith as gs
        >>> sorted(gs.io.SubsetRandomSampler([7, 2, 5]))
        [2, 5, 7]
    """

    def __init__(self, indices: Sequence[int]) -> None:
        super().__init__()
        _checked_sized(self, "indices", indices)
        self.indices = listed_indices("SubsetRandomSampler", indices)

    def __iter__(self) -> Iterator[int]:
        return (self.indices[at] for at in draw_generator().permutation(len(self)).tolist())

    def __len__(self) -> int:
        return len(self.indices)


class BatchSampler(Sampler[list[int]]):
    """A sampler that yields a list of indices for each batch, for a loader's `batch_sampler`.

    Pass either `dataset` or `sampler`. In PyTorch the first argument is the sampler, so here pass a
    sampler, or a list of indices, by keyword.

    Args:
        dataset: A dataset, all of whose indices are used.
        sampler: A sampler, or any other iterable of indices.
        shuffle: Whether to take the indices of `dataset` in a new random order in each epoch. It
            must be False with a `sampler`.
        batch_size: The number of indices in a batch.
        drop_last: Whether to drop a last batch that is smaller than `batch_size`.

    Examples:
        >>> import gradsmith as gs
        >>> list(gs.io.BatchSampler(dataset=["a", "b", "c", "d", "e"], batch_size=2))
        [[0, 1], [2, 3], [4]]
        >>> list(gs.io.BatchSampler(sampler=[4, 2, 0], batch_size=2, drop_last=True))
        [[4, 2]]
    """

    def __init__(
        self,
        dataset: Sized | None = None,
        sampler: Iterable[int] | None = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        super().__init__()
        self.shuffle = checked_flag(self, "shuffle", shuffle)
        self.batch_size = checked_int(self, "batch_size", batch_size)
        self.drop_last = checked_flag(self, "drop_last", drop_last)
        # A sampler has a length too, so it would pass for a dataset and lose its order.
        if isinstance(dataset, Sampler):
            raise TypeError(
                f"BatchSampler: the first argument is the dataset, got a {type(dataset).__name__}; "
                "write BatchSampler(sampler=sampler, batch_size=...)"
            )
        if (dataset is None) == (sampler is None):
            raise ValueError("BatchSampler: takes either a 'dataset' or a 'sampler'")
        if dataset is not None:
            dataset = _checked_sized(self, "dataset", dataset)
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        elif shuffle:
            raise ValueError("BatchSampler: 'shuffle' must be False, as the 'sampler' has an order")
        if not isinstance(sampler, Iterable):
            raise TypeError(
                f"BatchSampler: 'sampler' must give indices, got {type(sampler).__name__}"
            )
        self.sampler: Any = sampler

    def __iter__(self) -> Iterator[list[int]]:
        return in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)
