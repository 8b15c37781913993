"""Datasets, and ways to split and join them."""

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
from .._hints import explain_constructor
from ._random import draw_generator

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """The base class for a dataset whose samples are read by index.

    A subclass defines `__getitem__`, which returns the sample at an index, and `__len__`. A
    `DataLoader` also accepts any other object with these two methods, such as a list.

    Examples:
        >>> import gradsmith as gs
        >>> class Squares(gs.io.Dataset):
        ...     def __len__(self):
        ...         return 4
        ...
        ...     def __getitem__(self, index):
        ...         return index, index * index
        >>> for x, y in gs.io.DataLoader(Squares(), batch_size=2):
        ...     print(x.tolist(), y.tolist())
        [0, 1] [0, 1]
        [2, 3] [4, 9]
    """

    def __getitem__(self, idx: int) -> Sample:
        raise NotImplementedError(f"{type(self).__name__}: a Dataset must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__}: a Dataset must define __len__")


class IterableDataset(Dataset[Sample]):
    """The base class for a dataset that is a stream of samples, without indices or a length.

    A subclass defines `__iter__`. Each worker of a `DataLoader` iterates over the whole stream, so
    every sample arrives once from each worker, unless `__iter__` picks the worker's share with
    `get_worker_info`.

    Examples:
        >>> import gradsmith as gs
        >>> class Countdown(gs.io.IterableDataset):
        ...     def __iter__(self):
        ...         yield from range(5, 0, -1)
        >>> [batch.tolist() for batch in gs.io.DataLoader(Countdown(), batch_size=2)]
        [[5, 4], [3, 2], [1]]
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


@explain_constructor
class TensorDataset(Dataset[tuple[Any, ...]]):
    """A dataset whose sample `i` is a tuple of row `i` from each of several tensors.

    It takes one list, `TensorDataset([x, y])`, where PyTorch's takes `TensorDataset(x, y)`.

    Args:
        tensors: A list of tensors or NumPy arrays whose first axes have the same size.

    Examples:
        >>> import gradsmith as gs
        >>> features, labels = gs.to_tensor([[1.0, 2.0], [3.0, 4.0]]), gs.to_tensor([0, 1])
        >>> dataset = gs.io.TensorDataset([features, labels])
        >>> x, y = dataset[1]
        >>> len(dataset), x.tolist(), y.item()
        (2, [3.0, 4.0], 1)
    """

    def __init__(self, tensors: Sequence[Any]) -> None:
        self.tensors = _checked_columns("TensorDataset", "tensors", tensors)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        return tuple([each[idx] for each in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset[tuple[Any, ...]]):
    """A dataset that joins several datasets side by side.

    Sample `i` is one flat tuple with the fields of sample `i` from each dataset. A sample that is
    not a tuple or a list counts as one field.

    Args:
        datasets: A list of indexed datasets of the same length.

    Examples:
        >>> import gradsmith as gs
        >>> dataset = gs.io.ComposeDataset([[(1, 2), (3, 4)], ["cat", "dog"]])
        >>> dataset[1]
        (3, 4, 'dog')
    """

    def __init__(self, datasets: Sequence[Dataset[Any]]) -> None:
        self.datasets = _checked_columns("ComposeDataset", "datasets", datasets)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        samples = [each[idx] for each in self.datasets]
        return tuple(chain(*(s if isinstance(s, list | tuple) else [s] for s in samples)))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ConcatDataset(Dataset[Sample]):
    """A dataset that has the samples of several indexed datasets, one dataset after another.

    Args:
        datasets: A list of indexed datasets. For iterable datasets, use `ChainDataset`.

    Examples:
        >>> import gradsmith as gs
        >>> dataset = gs.io.ConcatDataset([["a", "b"], ["c", "d", "e"]])
        >>> len(dataset), dataset[2]
        (5, 'c')
    """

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
    """An iterable dataset that yields the samples of several others, one dataset after another.

    Args:
        datasets: A list of `IterableDataset` objects. For indexed datasets, use `ConcatDataset`.

    Examples:
        >>> import gradsmith as gs
        >>> class Pair(gs.io.IterableDataset):
        ...     def __iter__(self):
        ...         yield from (1, 2)
        >>> list(gs.io.ChainDataset([Pair(), Pair()]))
        [1, 2, 1, 2]
    """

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
    """A dataset whose sample `i` is `dataset[indices[i]]`.

    Args:
        dataset: An indexed dataset. It is not copied.
        indices: The positions of the samples, as a sequence, an array or a tensor of integers. A
            mask of bools raises TypeError.

    Examples:
        >>> import gradsmith as gs
        >>> subset = gs.io.Subset(["a", "b", "c", "d"], [3, 0])
        >>> len(subset), subset[0], subset[1]
        (2, 'd', 'a')
    """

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
    """Splits a dataset at random into subsets that do not overlap.

    Args:
        dataset: An indexed dataset.
        lengths: The sizes of the subsets, as integers that add up to `len(dataset)`, or as
            fractions that add up to 1. Sizes from fractions are rounded down, and the samples that
            remain go to the subsets in turn.
        generator: Must be None. To make the split reproducible, call `gs.seed`.

    Returns:
        A list with one `Subset` for each of `lengths`.

    Examples:
        >>> import gradsmith as gs
        >>> train, test = gs.io.random_split(range(10), [0.8, 0.2])
        >>> len(train), len(test)
        (8, 2)
        >>> sorted(train.indices + test.indices)
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    """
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
