"""Checks that the libraries compute the same thing, without which their times mean nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import BenchError
from .libraries import Column


@dataclass(frozen=True)
class Result:
    values: NDArray[Any]
    tolerance: float = 1e-5
    """The largest norm of a difference, relative to the norm of the reference's values."""


Results = Mapping[str, Result]


def check_agreement(workload: str, results: Mapping[Column, Results]) -> None:
    """Compares each library with the first peer, and raises an error listing every difference."""
    reference = next(column for column in results if column is not Column.GRADSMITH)
    problems = [
        f"  {column} against {reference}: {problem}"
        for column in results
        if column is not reference
        for problem in _differences(results[column], results[reference])
    ]
    if problems:
        raise BenchError("\n".join([f"{workload}: the results disagree", *problems]))


def _differences(actual: Results, expected: Results) -> list[str]:
    if actual.keys() != expected.keys():
        return [f"gave {sorted(actual)}, not {sorted(expected)}"]
    found = {name: _difference(actual[name].values, expected[name]) for name in expected}
    return [f"{name} {problem}" for name, problem in found.items() if problem]


def _difference(actual: NDArray[Any], expected: Result) -> str | None:
    if actual.shape != expected.values.shape:
        return f"has shape {actual.shape}, not {expected.values.shape}"
    if actual.dtype != expected.values.dtype:
        return f"has dtype {actual.dtype}, not {expected.values.dtype}"
    if not (np.isfinite(actual).all() and np.isfinite(expected.values).all()):
        return "is not finite in both"
    reference = expected.values.astype(np.float64)
    error, scale = _norm(actual - reference), _norm(reference)
    if error > expected.tolerance * scale:
        return f"is off by {error:.3g} in a norm of {scale:.3g} (tolerance {expected.tolerance:g})"
    return None


def _norm(values: NDArray[np.float64]) -> float:
    # np.linalg.norm would wake BLAS threads in this process, to spin during the first round.
    return float(np.sqrt(np.sum(np.square(values))))
