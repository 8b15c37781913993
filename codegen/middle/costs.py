"""What a term costs a kernel, as when it could store the value for later or compute it again."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..ir import language
from ..ir.kernel_terms import operands
from ..ir.terms import Kind, Term, walk

# Computing these again costs less than a store and a load.
_CHEAP = language.CORE.keys() - {language.DIVIDE} | {
    name for symbol, name in language.BINARY.values() if symbol in language.COMPARISONS
}
_MOST_REPEATED = 4
_ONE_INSTRUCTION = _CHEAP | {language.DIVIDE, language.ABS, *language.PAIRWISE.values()}
_MOST_IN_SHORT = 8


def work_in(root: Term, is_work: Callable[[Term], bool]) -> list[Term]:
    """The calls that computing the term takes. `is_work` is false for one that is at hand."""
    nodes = walk([root], lambda node: operands(node) if is_work(node) else ())
    return [node for node in nodes if node.kind is Kind.CALL and is_work(node)]


def is_costly(root: Term, is_work: Callable[[Term], bool]) -> bool:
    work = work_in(root, is_work)
    return len(work) > _MOST_REPEATED or any(node.name not in _CHEAP for node in work)


def is_short(roots: Sequence[Term]) -> bool:
    """Whether the terms take only a few instructions in all."""
    calls = [node for node in walk(roots, operands) if node.kind is Kind.CALL]
    return len(calls) <= _MOST_IN_SHORT and all(node.name in _ONE_INSTRUCTION for node in calls)
