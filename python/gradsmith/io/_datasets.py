"""Data sets, and ways to cut and join them."""

from __future__ import annotations

import math
import operator
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from numbers import Integral
from typing import Any, Generic, TypeVar

from .._argument_checks import checked_fraction, checked_int
from ._random import draw_generator

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """Samples by index. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: int) -> Sample:
        raise NotImplementedError(f"{type(self).__name__}: a Dataset must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__}: a Dataset must define __len__")


class IterableDataset(Dataset[Sample]):
    """A stream of samples. A subclass defines `__iter__`.

    Each worker of a loader runs the whole stream, unless it picks a share by `get_worker_info`.
    """

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__}: an IterableDataset must define __iter__")

    def __getitem__(self, idx: int) -> Sample:
        raise TypeError(f"{type(self).__name__}: an IterableDataset can't be indexed")

    def __len__(self) -> int:
        # `list` asks for a length, and does without only after this class of error.
        raise TypeError(f"{type(self).__name__}: an IterableDataset has no length")

    def __bool__(self) -> bool:
        return True


def check_indexable(caller: str, name: str, dataset: object) -> None:
    if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__"):
        raise TypeError(
            f"{caller}: '{name}' must have samples by index, got {type(dataset).__name__}"
        )


def listed_indices(caller: str, indices: Sequence[int]) -> Sequence[int]:
    """Converts a tensor or an array of indices to a list, as a worker cannot read a GPU tensor."""
    listed: Sequence[int] = indices.tolist() if hasattr(indices, "tolist") else indices
    if isinstance(listed, list) and listed and isinstance(listed[0], bool):
        raise TypeError(
            f"{caller}: 'indices' must be positions, got bools; numpy.flatnonzero gives a mask's"
        )
    return listed


def _checked_parts(caller: str, name: str, parts: Any) -> list[Any]:
    if isinstance(parts, Dataset) or hasattr(parts, "shape") or not isinstance(parts, Iterable):
        raise TypeError(f"{caller}: '{name}' must be a list, got {type(parts).__name__}")
    if not (listed := list(parts)):
        raise ValueError(f"{caller}: '{name}' is empty")
    return listed


def _checked_columns(caller: str, name: str, parts: Any) -> list[Any]:
    listed = _checked_parts(caller, name, parts)
    for each in listed:
        check_indexable(caller, name, each)
        if getattr(each, "ndim", None) == 0:
            raise ValueError(f"{caller}: each of '{name}' needs an axis of samples, got a 0-d one")
    if len(set(lengths := [len(each) for each in listed])) > 1:
        raise ValueError(f"{caller}: '{name}' must have one length, got {lengths}")
    return listed


class TensorDataset(Dataset[tuple[Any, ...]]):
    """A sample is the tuple of one row from each of a list of tensors or arrays."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        self.tensors = _checked_columns("TensorDataset", "tensors", tensors)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        return tuple([each[idx] for each in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset[tuple[Any, ...]]):
    """Data sets of one length side by side: a sample has the fields of them all."""

    def __init__(self, datasets: Sequence[Dataset[Any]]) -> None:
        self.datasets = _checked_columns("ComposeDataset", "datasets", datasets)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        samples = [each[idx] for each in self.datasets]
        return tuple(chain(*(s if isinstance(s, list | tuple) else [s] for s in samples)))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ConcatDataset(Dataset[Sample]):
    """Data sets with indices, one after another."""

    def __init__(self, datasets: Iterable[Dataset[Sample]]) -> None:
        self.datasets: list[Dataset[Sample]] = _checked_parts("ConcatDataset", "datasets", datasets)
        for each in self.datasets:
            check_indexable("ConcatDataset", "datasets", each)
        self.cumulative_sizes = list(accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> Sample:
        if not -len(self) <= (index := operator.index(idx)) < len(self):
            raise IndexError(f"ConcatDataset: index {index} is outside its {len(self)} samples")
        index %= len(self)
        part = bisect_right(self.cumulative_sizes, index)
        return self.datasets[part][index - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Streams, one after another."""

    def __init__(self, datasets: Sequence[IterableDataset[Any]]) -> None:
        self.datasets = _checked_parts("ChainDataset", "datasets", datasets)
        for each in self.datasets:
            if not isinstance(each, IterableDataset):
                raise TypeError(
                    f"ChainDataset: 'datasets' must be IterableDatasets, got {type(each).__name__}"
                )

    def __iter__(self) -> Iterator[Any]:
        # Not with `chain`, which would take a StopIteration out of an `__iter__` for the end.
        return (sample for each in self.datasets for sample in each)


class Subset(Dataset[Sample]):
    """The samples of a data set at the given indices."""

    def __init__(self, dataset: Dataset[Sample], indices: Sequence[int]) -> None:
        check_indexable("Subset", "dataset", dataset)
        self.dataset = dataset
        self.indices = listed_indices("Subset", indices)

    def __getitem__(self, idx: int) -> Sample:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def _sizes_of_fractions(shares: Sequence[float], total: int) -> list[int]:
    if not math.isclose(sum(checked_fraction("random_split", "lengths", x) for x in shares), 1):
        raise ValueError(f"random_split: fractions in 'lengths' must add up to 1, got {shares}")
    sizes = [math.floor(total * share) for share in shares]
    takers = [index for index, share in enumerate(shares) if share]
    for turn in range(total - sum(sizes)):
        sizes[takers[turn % len(takers)]] += 1
    if any(sizes[index] == 0 for index in takers):
        warnings.warn(f"random_split: a part is empty; the sizes are {sizes}", stacklevel=3)
    return sizes


def random_split(
    dataset: Dataset[Sample], lengths: Sequence[float], generator: None = None
) -> list[Subset[Sample]]:
    """Deals a data set out into parts of the given sizes, or fractions. It follows `gs.seed`."""
    if generator is not None:
        raise ValueError("random_split: 'generator' must be None; call gs.seed() instead")
    check_indexable("random_split", "dataset", dataset)
    lengths = _checked_parts("random_split", "lengths", list(lengths))
    if all(isinstance(each, Integral) for each in lengths):
        sizes = [checked_int("random_split", "lengths", each, least=0) for each in lengths]
    else:
        sizes = _sizes_of_fractions(lengths, len(dataset))
    if sum(sizes) != len(dataset):
        raise ValueError(f"random_split: 'lengths' must add up to {len(dataset)}, got {sizes}")
    order = draw_generator().permutation(len(dataset)).tolist()
    ends = accumulate(sizes)
    return [Subset(dataset, order[end - size : end]) for size, end in zip(sizes, ends, strict=True)]
