"""The condition under which an argument affects the result of its call.

Elsewhere the result does not depend on the argument. That happens in three ways:

- `where` takes the other branch.
- The callee's rule only selects, as that of `minimum(x, y)` does: it hands `grad` on, or gives 0.
- The argument has overflowed, and the result is finite all the same. In `x / (1 + exp(-x))` at
  -95 the divisor is infinite, and stays so when `x` moves.

An infinity that comes from a pole is no overflow. `1 / (1 + 1 / x)` has the slope 1 at 0, so a
gradient of 0 would be wrong there, and the chain rule's NaN stays. So does that of a NaN result.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial, reduce

from ..ir import language
from ..ir.kernel_terms import is_reduction, is_tensor, local, tensor_args
from ..ir.terms import Kind, Sort, Term, const, walk
from .backward_rules import apply_backward_rule, is_zero
from .lower import Lowering

# These ops have no pole, and their result is never finite if a value that they use is not.
_ARITHMETIC = (
    *(language.ADD, language.SUBTRACT, language.MULTIPLY, language.NEGATE),
    *(language.ROW_SUM, language.ROW_SHIFT, language.ROW_SCAN, language.WHERE, language.DETACH),
)
_GRADIENT = "gradient_"


@dataclass(frozen=True)
class Dependence:
    lowering: Lowering
    _fixed_slopes: dict[Term, bool] = field(default_factory=dict)
    _has_values: dict[Term, bool] = field(default_factory=dict)
    _overflow_origins: dict[Term, tuple[Term, ...]] = field(default_factory=dict)

    def condition(self, call: Term, position: int) -> Term | None:
        """The condition under which the call's result depends on its argument at `position`.

        Returns None if it always does, or if the argument's gradient needs no guard.
        """
        if self.lowering.is_operator(call, language.WHERE):
            return call.args[0] if position == 1 else self._not(call.args[0])
        if call.callee is None or call.callee.surrogate or self._is_arithmetic(call):
            return None
        if self.has_fixed_slope(call.args[position]):
            return None
        if selected := self._selected(call, position):
            return self._any([selected, self.lowering.operator(language.NOT_EQUAL, call, call)])
        if self.lowering.is_operator(call, language.DIVIDE) and position == 0:
            return None
        overflowed = self._overflowed(call.args[position])
        return overflowed and self._any([self._not(overflowed), self._not_finite(call)])

    def _not(self, condition: Term) -> Term:
        return self.lowering.operator(language.NOT, condition)

    def _joined(self, name: str, conditions: Iterable[Term | None]) -> Term | None:
        given = [each for each in dict.fromkeys(conditions) if each is not None]
        return reduce(partial(self.lowering.operator, name), given) if given else None

    def _any(self, conditions: Iterable[Term | None]) -> Term | None:
        return self._joined(language.OR, conditions)

    def _all(self, conditions: Iterable[Term | None]) -> Term | None:
        return self._joined(language.AND, conditions)

    def _not_finite(self, value: Term) -> Term:
        zero_or_nan = self.lowering.operator(language.MULTIPLY, value, const(0))
        return self.lowering.operator(language.NOT_EQUAL, zero_or_nan, const(0))

    def _finite(self, value: Term) -> Term:
        return self._not(self._not_finite(value))

    def _is_arithmetic(self, node: Term) -> bool:
        return node.kind is Kind.BROADCAST or self.lowering.is_operator(node, *_ARITHMETIC)

    def _values(self, node: Term) -> list[Term]:
        return [arg for arg in tensor_args(node) if arg.sort is Sort.VALUE]

    def has_fixed_slope(self, term: Term) -> bool:
        """Whether the term only adds and scales inputs, so that it cannot turn a 0 into a NaN."""
        known, is_operator = self._fixed_slopes, self.lowering.is_operator
        for node in walk([term], lambda node: () if node in known else self._values(node)):
            is_linear = (
                node.callee is None
                or is_operator(node, language.ADD, language.SUBTRACT, language.NEGATE)
                or is_operator(node, language.ROW_SHIFT)
                or (is_operator(node, language.MULTIPLY) and len(tensor_args(node)) < 2)
            )
            if node not in known:
                known[node] = is_linear and all(known[arg] for arg in self._values(node))
        return known[term]

    def _computes_with_values(self, term: Term) -> bool:
        """Whether the term's value has a tensor in it other than the gradient and zeros."""
        known = self._has_values
        for node in walk([term], lambda node: () if node in known else self._values(node)):
            if node not in known:
                is_leaf = is_tensor(node) and node.kind not in (Kind.CALL, Kind.BROADCAST)
                is_value = is_leaf and not (is_zero(node) or node is local(_GRADIENT, node.axes))
                known[node] = is_value or any(known[arg] for arg in self._values(node))
        return known[term]

    def _selected(self, call: Term, position: int) -> Term | None:
        """The condition under which the callee's rule hands `grad` on, if the rule only selects.

        Returns None if the rule also computes with the values of its arguments.
        """
        grad = local(_GRADIENT, call.axes)
        rule = apply_backward_rule(self.lowering, call, position, grad)
        if rule is None or self._computes_with_values(rule):
            return None
        condition = self._not_zero(rule)
        return None if condition is None or grad in walk([condition]) else condition

    def _not_zero(self, term: Term) -> Term | None:
        """The condition under which the outermost calls of `where` take a branch other than 0."""
        if not self.lowering.is_operator(term, language.WHERE):
            return None
        test, first, second = term.args
        if is_zero(first) or is_zero(second):
            taken, branch = (self._not(test), second) if is_zero(first) else (test, first)
            return self._all([taken, self._not_zero(branch)])
        if_true, if_false = self._not_zero(first), self._not_zero(second)
        return self._all(
            [
                if_true and self._any([self._not(test), if_true]),
                if_false and self._any([test, if_false]),
            ]
        )

    def _exponent(self, node: Term) -> float | None:
        """The exponent, if the node is a power with a constant exponent."""
        value = node.args[1].value if self.lowering.is_operator(node, language.POWER) else None
        return value if isinstance(value, int | float) else None

    def _can_overflow(self, node: Term) -> bool:
        # A square is a product: its slope is finite wherever its argument is.
        return node.callee is not None and node.callee.overflows and self._exponent(node) != 2

    def _divisor(self, node: Term) -> Term | None:
        """The tensor at whose zeros a quotient or a power may have a pole."""
        if self.lowering.is_operator(node, language.DIVIDE):
            return node.args[1] if is_tensor(node.args[1]) else None
        if self.lowering.is_operator(node, language.POWER) and (self._exponent(node) or -1) < 0:
            return node.args[0] if is_tensor(node.args[0]) else None
        return None

    def _infinite_with(self, node: Term) -> list[Term]:
        """The arguments that can hand an infinity on to the call's result."""
        is_quotient = self.lowering.is_operator(node, language.DIVIDE)
        return [arg for arg in self._values(node) if not is_quotient or arg is node.args[0]]

    def _has_no_pole(self, term: Term) -> bool:
        return all(
            node.callee is None
            or self._is_arithmetic(node)
            or is_reduction(node)
            or (
                (node.callee.overflows or self.lowering.is_operator(node, language.DIVIDE))
                and self._divisor(node) is None
            )
            for node in walk([term], self._infinite_with)
        )

    def _overflows_here(self, call: Term) -> Term:
        """The condition under which this call's own result overflows, and no pole is to blame."""
        doubtful = [arg for arg in self._values(call) if not self._has_no_pole(arg)]
        divisor = self._divisor(call)
        not_zero = divisor and self.lowering.as_condition(divisor)
        condition = self._all([self._not_finite(call), *map(self._finite, doubtful), not_zero])
        assert condition is not None
        return condition

    def _overflowed(self, term: Term) -> Term | None:
        """The condition under which the term is infinite by overflow. None if it never is."""
        known = self._overflow_origins
        for node in walk([term], lambda node: () if node in known else self._infinite_with(node)):
            if node not in known:
                below = [each for arg in self._infinite_with(node) for each in known[arg]]
                known[node] = tuple(dict.fromkeys(below + [node] * self._can_overflow(node)))
        if not known[term]:
            return None
        if self._has_no_pole(term):
            return self._not_finite(term)
        causes = [self._overflows_here(origin) for origin in known[term]]
        for axes in dict.fromkeys(filter(None, (cause.axes - term.axes for cause in causes))):
            wider = [cause for cause in causes if cause.axes - term.axes == axes]
            causes = [cause for cause in causes if cause not in wider]
            if somewhere := self._any(wider):
                causes.append(self.lowering.as_condition(self.lowering.row_sum(somewhere, axes)))
        return self._all([self._not_finite(term), self._any(causes)])
