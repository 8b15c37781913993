"""The reduction of losses, and the cross-entropy of class labels and of distributions."""

from __future__ import annotations

import numpy as np

from .shapes import Array, on_axis


def reduce(losses: Array, reduction: str, weights: Array | None = None) -> Array:
    """Applies "none", "sum" or "mean". With weights, a mean is over their sum, or 0 if that is."""
    if reduction != "mean":
        return np.asarray({"none": losses, "sum": np.sum(losses)}[reduction])
    if weights is None:
        return np.asarray(np.mean(losses))
    return np.asarray(np.sum(losses) / weights.sum() if weights.sum() else 0.0)


def at_label(x: Array, label: Array, axis: int, ignore_index: int, smoothing: float = 0) -> Array:
    """`x` at each label, mixed with its mean over the classes by `smoothing`; 0 if ignored.

    `label` has the shape of `x`, but for size 1 on the axis of the classes.
    """
    ignored = label == ignore_index
    picked = np.take_along_axis(x, np.where(ignored, 0, label), axis)
    if smoothing:
        picked = (1 - smoothing) * picked + smoothing * x.mean(axis, keepdims=True)
    return np.where(ignored, 0, picked)


def class_nll(
    log_p: Array,
    label: Array,
    weight: Array | None,
    ignore_index: int,
    reduction: str,
    axis: int,
    smoothing: float = 0,
) -> Array:
    """The negative log likelihood of class indices, each times the weight of its class."""
    column = label if label.ndim == log_p.ndim else np.expand_dims(label, axis)
    per_class = np.ones(log_p.shape) * (1 if weight is None else on_axis(weight, axis, log_p.ndim))
    weights = at_label(per_class, column, axis, ignore_index, smoothing)
    losses = -weights * at_label(log_p, column, axis, ignore_index, smoothing)
    return reduce(losses.reshape(label.shape), reduction, weights)


def soft_nll(
    log_p: Array, label: Array, weight: Array | None, reduction: str, axis: int, smoothing: float
) -> Array:
    """`-sum(label * log_p)` over the classes, times the expected weight under `label`."""
    target = (1 - smoothing) * label + smoothing / label.shape[axis]
    losses = -np.where(target == 0, 0, target * log_p).sum(axis, keepdims=True)
    if weight is None:
        return reduce(losses, reduction)
    weights = (target * on_axis(weight, axis, target.ndim)).sum(axis, keepdims=True)
    return reduce(weights * losses, reduction, weights)
