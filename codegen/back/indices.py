"""Finds the values that a sample's inputs must have for the formula's indices to be valid.

For `row_at(x, label + 1, "v")` and a `v` of 5, the index must lie in [0, 4]. That range is passed
back through the index's expression, which gives [0, 3] for `label`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from ..ir import language
from ..ir.formulas import Assignment
from ..ir.model import Base, Body, Op, SampleValue
from ..ir.terms import Kind, Term, param_term, substitute, walk

Range = tuple[float, float]

_ORDERINGS = ("less_than", "less_equal", "greater_than", "greater_equal")
# An index that passes through one of these is valid whatever the operand is.
_CONFINING = ("clip", "remainder")


@dataclass(frozen=True)
class Use:
    """A term that stands for a position along an axis."""

    term: Term
    axis: str  # Empty for the row of an op without `shapes`.
    is_index: bool  # If not, it is only compared with positions.
    is_length: bool = False  # It is compared by order, as in `row_index("t") < length`.


def _inlined_terms(op: Op) -> list[Term]:
    assert op.formula is not None
    values: dict[Term, Term] = {}
    for step in op.formula.steps:
        if isinstance(step, Assignment) and step.local is not None:
            values[step.local] = substitute(step.value, values)
    return walk([substitute(op.formula.result, values)])


def _axis_in(terms: list[Term]) -> str:
    return next((node.name for node in walk(terms) if node.kind is Kind.AXIS), "")


def _indices_of(call: Term) -> list[Term]:
    if call.callee is None or call.callee.body is not Body.ROWWISE:
        return []
    pairs = zip(call.callee.params, call.args, strict=True)
    return [arg for param, arg in pairs if param.name in call.callee.dtypes.integer_inputs]


def uses(op: Op) -> list[Use]:
    entry = op.entry
    if entry.body is not Body.ROWWISE:
        return []
    if op.formula is None:
        indices = [param for param in entry.params if param.name in entry.dtypes.integer_inputs]
        return [Use(param_term(param), "", True) for param in indices]
    if not any(_indices_of(n) or n.kind is Kind.POSITION for n in walk(op.formula.roots)):
        return []
    found = []
    for node in _inlined_terms(op):
        attributes = [arg for arg in node.args if arg.type.base is not Base.TENSOR]
        found += [Use(index, _axis_in(attributes), True) for index in _indices_of(node)]
        if node.callee and node.callee.dtypes.result == "bool" and len(node.args) == 2:
            for position, other in (node.args, node.args[::-1]):
                if position.kind is Kind.POSITION:
                    found.append(Use(other, _axis_in([position]), False, node.name in _ORDERINGS))
    return found


def _passed_back(
    term: Term, low: float, high: float, number: Callable[[Term], float | None], seen: set[Term]
) -> Iterator[tuple[str, Range]]:
    if term in seen or term.type.base is not Base.TENSOR:
        return
    seen.add(term)
    if term.kind is Kind.PARAM:
        yield term.name, (low, high)
        return
    operands = list(term.args[1:] if term.name == language.WHERE else term.args)
    if term.callee and (term.name in _CONFINING or term.callee.dtypes.result == "bool"):
        return
    if term.callee and len(operands) == 2:
        first, second = map(number, operands)
        constant = first if second is None else second
        if term.name == language.ADD and constant is None:
            low, high = low / 2, high / 2
        elif term.name == language.ADD and constant is not None:
            low, high = low - constant, high - constant
        elif term.name == language.SUBTRACT and second is not None:
            low, high = low + second, high + second
        elif term.name == language.SUBTRACT and first is not None:
            low, high = first - high, first - low
        elif term.name == language.MULTIPLY and constant:
            low, high = sorted((low / constant, high / constant))
        elif term.name in (language.DIVIDE, "floor_divide") and second:
            low, high = sorted((low * second, high * second))
    for each in operands[:1] if term.callee and term.callee.body is Body.ROWWISE else operands:
        yield from _passed_back(each, low, high, number, seen)


def valid_ranges(
    op: Op, found: list[Use], arguments: Mapping[str, SampleValue], sizes: Mapping[str, int]
) -> dict[str, Range]:
    """A range for each input that gives positions. It is empty if an axis is too short."""

    def number(term: Term) -> float | None:
        while term.kind is Kind.CONVERT:
            term = term.args[0]
        value: object = arguments.get(term.name) if term.kind is Kind.PARAM else term.value
        if term.kind is Kind.LENGTH:
            value = sizes.get(_axis_in([term.args[0]]))
        return value if isinstance(value, int | float) and math.isfinite(value) else None

    ranges: dict[str, Range] = {}
    integers = op.entry.dtypes.integer_inputs
    for use in found:
        size = sizes.get(use.axis, next(iter(sizes.values()), 1))
        ends = (1, size) if use.is_length else (0, size - 1)
        for name, (low, high) in _passed_back(use.term, *ends, number, set()):
            if use.is_index or name in integers:
                known = ranges.get(name, (low, high))
                ranges[name] = max(low, known[0]), min(high, known[1])
    return {
        name: (math.ceil(low), math.floor(high)) if name in integers else (low, high)
        for name, (low, high) in ranges.items()
    }


def index_inputs(found: list[Use]) -> set[str]:
    """The inputs that an index depends on other than through a reduction."""

    def operands(node: Term) -> tuple[Term, ...]:
        return () if node.callee and node.callee.body is Body.ROWWISE else node.args

    nodes = walk([use.term for use in found if use.is_index], operands)
    return {node.name for node in nodes if node.kind is Kind.PARAM}


def least_sizes(found: list[Use]) -> dict[str, int]:
    """For each axis that is indexed, a size that leaves room for the index's constant offsets."""
    sizes: dict[str, int] = {}
    for use in (each for each in found if each.is_index):
        sums = [n for n in walk([use.term]) if n.name == language.ADD]
        terms = [use.term, *(arg for node in sums for arg in node.args)]
        offset = sum(t.value for t in terms if isinstance(t.value, int) and 0 < t.value < 1000)
        sizes[use.axis] = max(sizes.get(use.axis, 1), offset + 2 if offset else 1)
    return sizes
