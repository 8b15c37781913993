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
    """Computes the fraction of samples whose label is among the `k` highest scores.

    Args:
        input: The scores, such as logits, with shape [..., classes].
        label: Class indices with shape [...] or [..., 1], or one-hot labels with the shape of the
            scores.
        k: How many of the highest scores count, at most the number of classes.
        correct: A tensor of one element to overwrite with the number of correct samples, or None.
        total: A tensor of one element to overwrite with the number of samples, or None.
        name: Has no effect. It is accepted because Paddle has it.

    Returns:
        A 0-d float32 tensor, which is 0 if there are no samples.

    Examples:
        >>> import gradsmith as gs
        >>> scores = gs.to_tensor([[0.1, 0.9], [0.8, 0.2]])
        >>> gs.metric.accuracy(scores, gs.to_tensor([1, 1])).item()
        0.5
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
    """The base class of metrics, which accumulate a value over batches.

    For each batch, pass the result of `compute` to `update`. Then read `accumulate()`, and call
    `reset()` before the next epoch. A subclass defines `reset`, `update`, `accumulate` and `name`.

    Examples:
        >>> import gradsmith as gs
        >>> class WorstError(gs.metric.Metric):
        ...     worst = 0.0
        ...     def reset(self):
        ...         self.worst = 0.0
        ...     def update(self, pred, label):
        ...         self.worst = max(self.worst, (pred - label).abs().max().item())
        ...     def accumulate(self):
        ...         return self.worst
        ...     def name(self):
        ...         return "worst_error"
        >>> metric = WorstError()
        >>> metric.update(gs.to_tensor([1.0, 5.0]), gs.to_tensor([2.0, 2.0]))
        >>> metric.accumulate()
        3.0
    """

    @abstractmethod
    def reset(self) -> None:
        """Forgets all batches so far."""

    @abstractmethod
    def update(self, *args: Any) -> Any:
        """Adds one batch to the metric.

        Args:
            *args: What `compute` returned for the batch.

        Returns:
            Whatever the subclass chooses, such as the batch's own value.
        """

    @abstractmethod
    def accumulate(self) -> Any:
        """Returns the value over all batches since the last `reset`."""

    @abstractmethod
    def name(self) -> Any:
        """Returns the metric's name for reports, or a list of names if it has several values."""

    def compute(self, *args: Any) -> Any:
        """Does the part of a batch's work that runs on tensors.

        Args:
            *args: The batch's predictions and labels.

        Returns:
            The input for `update`. By default, that is the tuple of the arguments.
        """
        return args


class Accuracy(Metric):
    """The top-k accuracy, accumulated over batches.

    It is the fraction of samples whose label is among the `k` highest scores.

    Args:
        topk: The values of `k`, as a list or tuple.
        name: The metric's name for reports. None means `"acc"`.

    Examples:
        >>> import gradsmith as gs
        >>> metric = gs.metric.Accuracy(topk=(1, 2))
        >>> scores = gs.to_tensor([[0.1, 0.7, 0.2], [0.5, 0.3, 0.2]])
        >>> batch_values = metric.update(metric.compute(scores, gs.to_tensor([1, 1])))
        >>> dict(zip(metric.name(), metric.accumulate()))
        {'acc_top1': 0.5, 'acc_top2': 1.0}
    """

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None) -> None:
        if not isinstance(topk, list | tuple) or not topk:
            raise TypeError(f"Accuracy: 'topk' must be a list of ints, as in (1, 5), got {topk!r}")
        self.topk = tuple(checked_int(self, "topk", k) for k in topk)
        self.maxk = max(self.topk)
        self._name = name or "acc"
        self.reset()

    def reset(self) -> None:
        """Forgets all batches so far."""
        self._hits = [0] * len(self.topk)
        self._samples = 0

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """Compares each sample's highest-scoring classes with its label.

        Args:
            pred: The scores, with shape [..., classes].
            label: Class indices with shape [...] or [..., 1], or one-hot labels with the shape of
                the scores.
            *args: Ignored.

        Returns:
            A float32 tensor of shape [..., min(max(topk), classes)], with the best class first. It
            is 1 where the class is the label, and 0 elsewhere.
        """
        return _matches("Accuracy", pred, label, self.maxk).astype("float32")

    def update(self, correct: Any, *args: Any) -> float | list[float]:
        """Adds one batch to the counts.

        Args:
            correct: The result of `compute`, as a tensor or an array.
            *args: Ignored.

        Returns:
            The accuracy of this batch alone, or a list of them if `topk` has several values.
        """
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
        """Computes the accuracy over all batches since the last `reset`.

        Returns:
            A float, or a list of them if `topk` has several values. Without samples, it is 0.
        """
        return self._shares(self._hits, self._samples)

    def _shares(self, hits: list[int], samples: int) -> float | list[float]:
        shares = [each / max(samples, 1) for each in hits]
        return shares if len(shares) > 1 else shares[0]

    def name(self) -> list[str]:
        """Returns a list of names for reports, such as `["acc"]` or `["acc_top1", "acc_top5"]`."""
        return [self._name] if self.maxk == 1 else [f"{self._name}_top{k}" for k in self.topk]
