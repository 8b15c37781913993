"""Evaluates an entry's NumPy reference."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .._codegen.back import references
from .._codegen.ir.model import Op, Registry
from .._codegen.reference import namespace
from .._registry import OpInfo
from .samples import Arguments, Array, is_float, listed, mapped

Reference = Callable[..., Any]


def reference_of(op: Op, registry: Registry) -> Reference | None:
    """An op's written or derived reference, as a function of its arguments."""
    names = namespace()
    for each in references.references([op], registry):
        exec("\n    ".join([f"def {each.name}({each.parameters}):", *each.lines]), names)
    return names.get(references.reference_name(op.entry))


def _widened(array: Array) -> Array:
    return array if array.dtype == bool else array.astype(float if is_float(array.dtype) else int)


def expected_results(reference: Reference, info: OpInfo, args: Arguments) -> list[Array] | None:
    """The reference's results, computed in 64 bits. None if it gives None, as for a random call."""

    def evaluate(widen: Callable[[Array], Array]) -> list[Array] | None:
        wide = mapped(widen, np.ndarray, args)
        for position, type_ in enumerate(info["args"].values()):
            if type_.startswith("int[]") and isinstance(wide[position], list):
                wide[position] = tuple(wide[position])
        with warnings.catch_warnings(action="ignore"):
            results = reference(*wide)
        return None if results is None else [np.asarray(result) for result in listed(results)]

    results = evaluate(_widened)
    if any(result.dtype == np.float16 for result in results or ()):  # NumPy's float for bools.
        return evaluate(lambda array: array.astype(float))
    return results


def reference_errors(reference: Reference, args: Arguments, results: list[Array]) -> list[Array]:
    """How far a reference's results are from those that it gives with more digits.

    They are zeros if it cannot compute with `longdouble`, as `np.linalg` cannot.
    """
    wide = mapped(
        lambda a: a.astype(np.longdouble) if is_float(a.dtype) else _widened(a), np.ndarray, args
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            pairs = zip(listed(reference(*wide)), results, strict=True)
            errors = [np.abs(np.asarray(a, float) - b.astype(float)) for a, b in pairs]
    except Exception:  # A reference may raise anything.
        return [np.zeros(each.shape) for each in results]
    # Only a value that is finite in one precision and not in the other is excused outright.
    return [
        np.where(np.isnan(e), np.where(np.isfinite(r), np.inf, 0), e)
        for e, r in zip(errors, results, strict=True)
    ]
