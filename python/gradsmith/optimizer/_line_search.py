"""A step length that meets the strong Wolfe conditions.

The method is that of Nocedal and Wright, Numerical Optimization, algorithms 3.5 and 3.6.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from .._C import Tensor

_DECREASE = 1e-4
_CURVATURE = 0.9
_MAX_TRIALS = 25


class Trial(NamedTuple):
    """The loss at one step length, and its slope along the line."""

    length: float
    loss: float
    slope: float
    gradient: Tensor


def _cubic_minimum(a: Trial, b: Trial) -> float:
    """Returns the minimizer of the cubic that fits both trials, or NaN if it has none."""
    span = b.length - a.length
    mean = a.slope + b.slope - 3 * (b.loss - a.loss) / span
    if not (square := mean * mean - a.slope * b.slope) >= 0:
        return math.nan
    root = math.copysign(math.sqrt(square), span)
    divisor = b.slope - a.slope + 2 * root
    return b.length - span * (b.slope + root - mean) / divisor if divisor else math.nan


def _within(guess: float, one_end: float, other_end: float) -> float:
    low, high = sorted((one_end, other_end))
    return (low + high) / 2 if math.isnan(guess) else min(max(guess, low), high)


def strong_wolfe(
    evaluate: Callable[[float], Trial], start: Trial, length: float, resolution: float
) -> Trial:
    """Searches from the step `length` for one that meets the strong Wolfe conditions.

    If the trials run out, or the interval shrinks to `resolution`, it returns the best one so far.
    """
    best = start
    # Once known, a minimum lies between this and `best`.
    bound: Trial | None = None
    for _ in range(_MAX_TRIALS):
        trial, earlier = evaluate(length), best
        enough = start.loss + _DECREASE * length * start.slope
        if not (math.isfinite(trial.loss + trial.slope) and trial.loss <= min(enough, best.loss)):
            bound = trial
        elif abs(trial.slope) <= -_CURVATURE * start.slope:
            return trial
        else:
            if trial.slope * (trial.length - best.length) >= 0:
                bound = best
            best = trial
        if bound is None:
            length = _within(_cubic_minimum(earlier, best), 1.1 * length, 10 * length)
            continue
        # Away from both ends, so that the interval shrinks by a tenth at least.
        margin = (bound.length - best.length) / 10
        if abs(10 * margin) <= resolution or best.length + margin == best.length:
            break
        length = _within(_cubic_minimum(best, bound), best.length + margin, bound.length - margin)
    return best
