"""Finds the integer dtypes in which a formula can be computed as if it were computed in int64.

Arithmetic that wraps gives the right low bits at any width, so `x * y + 1` of int8 inputs can stay
in int8, with eight times the lanes. A comparison or a division needs all the bits of its operands.
So `x * y > 0` cannot stay in int8, since the product's range, which is tracked as an interval, does
not fit.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from ..ir import language
from ..ir.kernel_terms import is_condition, is_constant, operands
from ..ir.terms import Term, walk

Interval = tuple[int, int]

_INT8: Interval = (-128, 127)
_ANY: Interval = (-(2**63), 2**63 - 1)
# The range of the inputs and that of the lanes, in the order of C++'s DType: bool to int32.
_RANGES: tuple[tuple[Interval, Interval], ...] = (
    ((0, 1), _INT8),
    *((each, each) for each in (_INT8, (0, 255), (-(2**15), 2**15 - 1), (-(2**31), 2**31 - 1))),
)
_WRAPPING: dict[str, Callable[[int, int], int]] = {
    language.ADD: operator.add,
    language.SUBTRACT: operator.sub,
    language.MULTIPLY: operator.mul,
}


def narrow_dtypes(roots: Sequence[Term]) -> list[bool]:
    """Whether each of bool, int8, uint8, int16 and int32 will do, for inputs of that dtype."""
    return [_is_exact(roots, inputs, lanes) for inputs, lanes in _RANGES]


def _is_exact(roots: Sequence[Term], inputs: Interval, lanes: Interval) -> bool:
    ranges: dict[Term, Interval] = {}

    def fits(term: Term) -> bool:
        return lanes[0] <= ranges[term][0] and ranges[term][1] <= lanes[1]

    for node in walk(roots, operands):
        args = operands(node)
        spans = [ranges[each] for each in args]
        if is_constant(node):
            value = node.value or 0
            if not isinstance(value, int):
                return False
            ranges[node] = (value, value)
        elif not args:
            ranges[node] = inputs
        elif node.name == language.SUBTRACT and args[0] is args[1]:
            ranges[node] = (0, 0)
        elif node.name in _WRAPPING:
            ends = [_WRAPPING[node.name](a, b) for a in spans[0] for b in spans[1]]
            ranges[node] = (max(min(ends), _ANY[0]), min(max(ends), _ANY[1]))
        elif node.name == language.NEGATE:
            ranges[node] = (-spans[0][1], -spans[0][0])
        elif node.name == language.WHERE:
            ranges[node] = _union(spans[1:])
        elif not all(map(fits, args)):
            return False
        elif is_condition(node):
            ranges[node] = (0, 1)
        elif node.name in language.PAIRWISE.values():
            ranges[node] = _union(spans)
        else:
            ranges[node] = lanes if node.name in language.BITWISE.values() else _ANY
    # A bool result is a comparison with zero.
    return inputs == lanes or all(map(fits, roots))


def _union(spans: Sequence[Interval]) -> Interval:
    return min(low for low, _ in spans), max(high for _, high in spans)
