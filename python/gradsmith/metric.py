"""Measures of a model's predictions, summed over batches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from . import _C
from ._argument_checks import checked_int
from ._C import Tensor
from ._modes.auto_cast import auto_cast

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

__all__ = ["Accuracy", "Metric", "accuracy"]


def _matches(caller: str, scores: Tensor, label: Tensor, k: int) -> Tensor:
    """Whether each of the `k` best classes, best first, is the label. Ties go by `topk`."""
    if not isinstance(scores, Tensor) or not isinstance(label, Tensor):
        given = f"{type(scores).__name__} and {type(label).__name__}"
        raise TypeError(f"{caller}: takes tensors of scores and labels, got {given}")
    if scores.ndim == 0:
        raise ValueError(f"{caller}: the scores need an axis of classes, got shape []")
    *samples, classes = scores.shape
    with auto_cast(enable=False):
        if label.shape == samples:
            label = label.unsqueeze(-1)
        elif label.shape == scores.shape and classes != 1:
            label = label.argmax(-1, keepdim=True)
        elif label.shape != [*samples, 1]:
            raise ValueError(
                f"{caller}: for scores of shape {scores.shape}, 'label' must have that shape, "
                f"{samples} or {[*samples, 1]}, got {label.shape}"
            )
        return _C.topk(scores.detach(), min(k, classes))[1] == label.astype("int64")


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The share of samples whose label is among the `k` best of `input`'s last axis, as float32.

    The tensors `correct` and `total`, of one element, are overwritten with the two counts.
    """
    for argument, count in (("correct", correct), ("total", total)):
        if count is not None and not (isinstance(count, Tensor) and count.size == 1):
            raise TypeError(
                f"accuracy: '{argument}' must be a tensor of one element, got {count!r}"
            )
    hits = _matches("accuracy", input, label, checked_int("accuracy", "k", k)).any(-1)
    if k > input.shape[-1]:
        raise ValueError(f"accuracy: 'k' must be at most the {input.shape[-1]} classes, got {k}")
    if correct is not None:
        correct[...] = hits.sum().to(correct.place)
    if total is not None:
        total[...] = hits.size
    return hits.sum().astype("float32").divide_(max(hits.size, 1))


class Metric(ABC):
    """For each batch call `update(compute(...))`, and then read `accumulate()`."""

    @abstractmethod
    def reset(self) -> None:
        """Forgets the batches so far."""

    @abstractmethod
    def update(self, *args: Any) -> Any:
        """Adds one batch, given what `compute` made of it."""

    @abstractmethod
    def accumulate(self) -> Any:
        """The value over the batches since `reset`."""

    @abstractmethod
    def name(self) -> Any:
        """What to call the value in a report."""

    def compute(self, *args: Any) -> Any:
        """The part of the work that runs on tensors. By default it returns its arguments."""
        return args


class Accuracy(Metric):
    """The share of samples whose label is among the best `k` classes, for each `k` in `topk`.

    Values are floats, or lists of them if `topk` has several.
    """

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None) -> None:
        if not isinstance(topk, list | tuple) or not topk:
            raise TypeError(f"Accuracy: 'topk' must be a list of ints, as in (1, 5), got {topk!r}")
        self.topk = tuple(checked_int(self, "topk", k) for k in topk)
        self.maxk = max(self.topk)
        self._name = name or "acc"
        self.reset()

    def reset(self) -> None:
        self._hits = [0] * len(self.topk)
        self._samples = 0

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """1 or 0 for each sample's best classes. `label` has class numbers, or is one-hot."""
        return _matches("Accuracy", pred, label, self.maxk).astype("float32")

    def update(self, correct: Any, *args: Any) -> float | list[float]:
        """Takes the result of `compute`, as a tensor or an array. Returns the batch's own value."""
        import numpy

        marks = numpy.asarray(correct)
        if marks.ndim == 0 or marks.shape[-1] > self.maxk or not numpy.isin(marks, (0, 1)).all():
            raise ValueError("Accuracy: 'correct' must be a result of compute(pred, label)")
        hits = [int(numpy.count_nonzero(marks[..., :k])) for k in self.topk]
        samples = int(numpy.prod(marks.shape[:-1]))
        self._hits = [old + new for old, new in zip(self._hits, hits, strict=True)]
        self._samples += samples
        return self._shares(hits, samples)

    def accumulate(self) -> float | list[float]:
        return self._shares(self._hits, self._samples)

    def _shares(self, hits: list[int], samples: int) -> float | list[float]:
        shares = [each / max(samples, 1) for each in hits]
        return shares if len(shares) > 1 else shares[0]

    def name(self) -> list[str]:
        return [self._name] if self.maxk == 1 else [f"{self._name}_top{k}" for k in self.topk]
