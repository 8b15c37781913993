"""The order in which a loader reads a data set. The random ones follow `gs.seed`."""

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
    """A subclass defines `__iter__`, which gives indices, and `__len__` if it can."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__}: a Sampler must define __iter__")


class SequenceSampler(Sampler[int]):
    """The indices of a data set, in order."""

    def __init__(self, data_source: Sized) -> None:
        super().__init__(_checked_sized(self, "data_source", data_source))

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` random indices, by default as many as there are.

    A `generator` is an iterator from which it takes the indices instead.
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
    """`num_samples` indices, each as likely as its weight. Rows of weights are drawn in turn."""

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
        return self.num_samples * self._rows


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in random order."""

    def __init__(self, indices: Sequence[int]) -> None:
        super().__init__()
        _checked_sized(self, "indices", indices)
        self.indices = listed_indices("SubsetRandomSampler", indices)

    def __iter__(self) -> Iterator[int]:
        return (self.indices[at] for at in draw_generator().permutation(len(self)).tolist())

    def __len__(self) -> int:
        return len(self.indices)


class BatchSampler(Sampler[list[int]]):
    """Lists of `batch_size` indices, from either a `dataset` or a `sampler`."""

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
