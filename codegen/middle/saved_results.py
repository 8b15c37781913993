"""Chooses between a fused op's inputs and its results, as what its node saves.

A gradient can read a result in place of computing it again. In `t = x + r` with the results
`t / rms(t) * w` and `t`, every gradient follows from `t` and `w`, which is one tensor fewer than
`x`, `r` and `w`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from ..ir.kernel_terms import is_condition, is_tensor, tensor_args, whole
from ..ir.model import Entry
from ..ir.terms import Kind, Term, substitute_all, walk

# With more results than this, only none, one and all of them are tried.
_MOST_COMBINED = 4
_TYPICAL_LENGTH = 100


def saved_tensors(roots: Iterable[Term]) -> list[Term]:
    """The inputs and results that these terms read."""
    leaves = dict.fromkeys(whole(node) for node in walk(roots, tensor_args) if is_tensor(node))
    return [leaf for leaf in leaves if leaf.kind in (Kind.PARAM, Kind.OUT)]


def _size(entry: Entry, tensor: Term) -> float:
    """A guess at the memory that a tensor takes."""
    components = entry.shapes[tensor.name].component_count if entry.shapes else 1
    return float(
        components * _TYPICAL_LENGTH ** len(tensor.axes) / (4 if is_condition(tensor) else 1)
    )


def with_saved_results(
    entry: Entry, gradients: Sequence[Term], outputs: Mapping[Term, Term]
) -> list[Term]:
    """Rewrites the gradients to read whichever results leave the least to be saved.

    `outputs` has the leaf that may stand for each of some terms. Of equally small choices the first
    is taken: a gradient that follows from the results alone, as that of `exp(x)` does, reads them,
    and any other reads the inputs. Results are the more likely to be overwritten.
    """

    def reading(results: Iterable[Term]) -> list[Term]:
        chosen = {term: leaf for term, leaf in outputs.items() if whole(leaf) in results}
        return substitute_all(gradients, chosen)

    def needs_input(gradient: Term) -> bool:
        return any(tensor.kind is Kind.PARAM for tensor in saved_tensors([gradient]))

    read = set(walk(gradients, tensor_args))
    results = list(dict.fromkeys(whole(leaf) for term, leaf in outputs.items() if term in read))
    if not results:
        return list(gradients)
    counts = range(len(results) + 1) if len(results) <= _MOST_COMBINED else (0, 1, len(results))
    choices = [reading(some) for count in counts for some in combinations(results, count)]
    usual = [
        old if needs_input(new) else new for old, new in zip(gradients, choices[-1], strict=True)
    ]
    return min(
        [usual, *choices], key=lambda terms: sum(_size(entry, t) for t in saved_tensors(terms))
    )
