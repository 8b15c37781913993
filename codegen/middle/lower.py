"""Lowers a fused formula: inlines its calls, and decides its tests of the attributes.

A call of an op that has its own `backward` rules stays a call, so that differentiation can apply
those rules. Every other call is inlined. Conditions (bools) and values (numbers) are kept apart,
with an explicit conversion wherever one is used as the other.

In a rowwise formula, a term either varies along the row or has one value for the whole row. A
reduction of a per-row value is that value: `row_sum(row_max(x))` is `row_max(x)`. Where a per-row
value must count once for each element, as in the gradient of `x - row_max(x)`, it is wrapped in a
BROADCAST term.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count

from ..ir import language
from ..ir.formulas import Assignment, Formula
from ..ir.language import takes_condition
from ..ir.model import INT, TENSOR, Base, Body, Entry, Op, Registry
from ..ir.terms import ZERO, Kind, Term, const, convert, make, param_term, walk

Bindings = dict[Term, Term]

# Inlining can take exponential time: 30 ops that each call the one before twice make 2^30 calls.
MAX_CALLS = 5_000
# Terms of attributes are printed as trees, without sharing, so their text can grow in the same way.
MAX_ATTRIBUTE_TERM = 1_000


class TooLarge(Exception):
    """Lowering has exceeded MAX_CALLS or MAX_ATTRIBUTE_TERM."""


class Undecided(Exception):
    """Lowering met a test of the attributes whose outcome has not been chosen yet."""

    def __init__(self, test: Term) -> None:
        super().__init__()
        self.test = test


def is_tensor(term: Term) -> bool:
    return term.type.base is Base.TENSOR


def tensor_args(term: Term) -> list[Term]:
    return [arg for arg in term.args if is_tensor(arg)] if is_tensor(term) else []


def is_rowwise(term: Term) -> bool:
    return term.callee is not None and term.callee.body is Body.ROWWISE


def is_reduction(term: Term) -> bool:
    return term.callee is not None and term.callee.is_builtin and is_rowwise(term)


@cache
def _printed_size(term: Term) -> int:
    return 1 if is_tensor(term) else 1 + sum(map(_printed_size, term.args))


def local(name: str, *, varies: bool) -> Term:
    """A leaf that stands in for some other term."""
    return make(Kind.LOCAL, TENSOR, name, index=int(varies))


def derived_through(op: Op, registry: Registry) -> set[Op]:
    """The op, and every op whose `backward` rules are used when its gradient is derived."""

    def callees(caller: Op) -> list[Op]:
        entry = caller.entry
        if caller.formula is None or all(param.name in entry.backward for param in entry.inputs):
            return []
        return [registry.callee(node) for node in walk(caller.formula.roots) if node.callee]

    reached, pending = {op}, [op]
    while pending:
        pending += (new := set(callees(pending.pop())) - reached)
        reached |= new
    return reached


@dataclass(frozen=True)
class Lowering:
    """Builds the lowered terms of one variant of one fused op.

    `decisions` holds the outcome of each test of the attributes in this variant. A test that is not
    there raises Undecided, and the caller starts again with each outcome.
    """

    registry: Registry
    decisions: Mapping[Term, bool]
    conditions: frozenset[str]  # The inputs of the op being lowered that are conditions.
    axis: Term | None = None  # The axes of a row. None unless that op is rowwise.
    # The cache of `varies`. The caller also enters the op's results and their gradients here.
    varying: dict[Term, bool] = field(default_factory=dict)
    calls: Iterator[int] = field(default_factory=count)
    # Set while a `backward` rule is lowered. A callee whose gradient is `none` is then inlined,
    # because a call of it would drop a term from the second derivative.
    in_rule: bool = False

    def uncounted(self) -> Lowering:
        """A copy with a fresh count of calls, so that gradient guards do not use up MAX_CALLS."""
        return replace(self, calls=count())

    def decide(self, test: Term) -> bool:
        if test.kind is Kind.CONST:
            return bool(test.value)
        if test.kind is Kind.BUILTIN and test.name == "not":
            return not self.decide(test.args[0])
        if test.kind is Kind.BUILTIN and test.name in ("and", "or"):
            return (all if test.name == "and" else any)(self.decide(arg) for arg in test.args)
        if test not in self.decisions:
            raise Undecided(test)
        return self.decisions[test]

    def is_operator(self, term: Term, *names: str) -> bool:
        callee = term.callee
        library = self.registry.library.name
        return callee is not None and callee.registry == library and callee.name in names

    def varies(self, term: Term) -> bool:
        """Whether the term has a value for each element of a row."""
        if self.axis is None:
            return False
        known = self.varying
        for node in walk([term], lambda node: () if node in known else tensor_args(node)):
            if node in known:
                continue
            if not is_tensor(node) or is_reduction(node):
                known[node] = False
            elif is_rowwise(node):
                results, _ = self.body(self.registry.callee(node), node.args)
                known[node] = self.varies(results[node.index])
            elif node.kind is Kind.LOCAL:
                known[node] = bool(node.index)
            else:
                is_source = node.kind in (Kind.PARAM, Kind.BROADCAST)
                known[node] = is_source or any(known[arg] for arg in tensor_args(node))
        return known[term]

    def broadcast(self, term: Term) -> Term:
        """The term as one that varies along the row. A per-row value is repeated."""
        if term is ZERO or term.type.base is Base.NONE or self.varies(term):
            return term
        return make(Kind.BROADCAST, TENSOR, "", term)

    def row_sum(self, term: Term) -> Term:
        """The sum over a row's elements. A per-row value counts once for each element."""
        assert self.axis is not None
        entry = self.registry.library.ops[language.ROW_SUM].entry
        return self.call(entry, [self.broadcast(term), convert(self.axis, entry.params[1].type)])[0]

    def is_condition(self, term: Term) -> bool:
        if term.kind is Kind.BROADCAST:
            return self.is_condition(term.args[0])
        if term.kind is Kind.PARAM:
            return term.name in self.conditions
        return term.callee is not None and term.callee.dtypes.result == "bool"

    def operator(self, name: str, *args: Term) -> Term:
        """Lowers a call of one of the library's ops that has a single result."""
        return self.call(self.registry.library.ops[name].entry, args)[0]

    def as_value(self, term: Term) -> Term:
        if self.is_condition(term):
            return self.operator(language.WHERE, term, const(1), const(0))
        return term

    def as_condition(self, term: Term) -> Term:
        if self.is_condition(term) or term.type.base is Base.NONE:
            return term
        return self.operator(language.NOT_EQUAL, term, const(0))

    def call(self, callee: Entry, args: Sequence[Term]) -> list[Term]:
        """Lowers a call of an op, and returns the term for each of its results."""
        if next(self.calls) >= MAX_CALLS:
            raise TooLarge(f"inlining it and its gradient takes over {MAX_CALLS} calls")
        op = self.registry.op_of(callee)
        if callee is self.registry.library.ops[language.DETACH].entry:
            (value,) = args
            if self.is_condition(value) or not is_tensor(value):
                return [value]
            return [make(Kind.CALL, TENSOR, callee.name, value, callee=callee)]
        typed = list(args)
        for position, param in enumerate(callee.params):
            if param.type.base is Base.TENSOR:
                wants_condition = takes_condition(self.registry, callee, position)
                typed[position] = (self.as_condition if wants_condition else self.as_value)(
                    args[position]
                )
        if callee.body is Body.ROWWISE:
            inputs = [i for i, param in enumerate(callee.params) if param.type.holds_tensors]
            if any(self.varies(typed[i]) for i in inputs):
                typed = [self.broadcast(arg) if i in inputs else arg for i, arg in enumerate(typed)]
            elif callee.is_builtin:
                return typed[:1]
        hides_term = self.in_rule and self._hides_term(op)
        if callee.is_builtin or (callee.backward and not hides_term):
            return [
                self._simplified(
                    make(Kind.CALL, TENSOR, callee.name, *typed, index=i, callee=callee)
                )
                for i in range(len(callee.outputs))
            ]
        results, _ = self.body(op, typed)
        if callee.has_gradient or self.in_rule:
            return results
        return [self.operator(language.DETACH, result) for result in results]

    def _hides_term(self, op: Op) -> bool:
        """Whether applying the op's rules would drop a term of a higher derivative.

        That is so if the op declares a gradient `none`, or is derived through a user's op that
        does.
        """
        return any(
            not each.entry.has_gradient or None in each.entry.backward.values()
            for each in derived_through(op, self.registry)
            if each is op or each.entry.registry != self.registry.library.name
        )

    def body(self, op: Op, args: Sequence[Term]) -> tuple[list[Term], Bindings]:
        """Inlines an op's body. Returns its results, and the term for each name in it."""
        bindings = {param_term(p): arg for p, arg in zip(op.entry.params, args, strict=True)}
        if op.formula is None:
            return [], bindings
        result = self.formula(op.formula, bindings)
        results = list(result.args) if result.kind is Kind.TUPLE else [result]
        if op.entry.dtypes.result == "bool":
            results = [self.as_condition(each) for each in results]
        return results, bindings

    def formula(self, formula: Formula, bindings: Bindings) -> Term:
        for step in formula.steps:
            if isinstance(step, Assignment) and step.local is not None:
                bindings[step.local] = self._term(step.value, bindings)
        return self._term(formula.result, bindings)

    def _term(self, node: Term, bindings: Bindings) -> Term:
        if _printed_size(term := self._unchecked_term(node, bindings)) > MAX_ATTRIBUTE_TERM:
            raise TooLarge(f"a term of its attributes has over {MAX_ATTRIBUTE_TERM} parts")
        return term

    def _unchecked_term(self, node: Term, bindings: Bindings) -> Term:
        if node.kind in (Kind.PARAM, Kind.LOCAL, Kind.OUT, Kind.GRAD):
            return bindings[node]
        if node.kind is Kind.CHOICE:
            taken = self.decide(self._term(node.args[0], bindings))
            return self._term(node.args[1 if taken else 2], bindings)
        if node.kind is Kind.BUILTIN and node.name in ("and", "or"):
            # As in `a is None or a > 0`, the right side may make sense only if it is reached.
            left = self._term(node.args[0], bindings)
            if left.kind is Kind.CONST:
                settles = bool(left.value) == (node.name == "or")
                return left if settles else self._term(node.args[1], bindings)
            return node.with_args([left, self._term(node.args[1], bindings)])
        args = [self._term(arg, bindings) for arg in node.args]
        if node.callee is not None:
            results = self.call(node.callee, args)
            return results[0] if len(results) == 1 else make(Kind.TUPLE, node.type, "", *results)
        if node.kind is Kind.LENGTH:
            return make(Kind.LENGTH, INT) if all(map(self.varies, args[1:])) else const(1)
        if node.kind is Kind.ITEM:
            return args[0].args[node.index]
        if node.kind is Kind.CONVERT and is_tensor(node):
            return args[0]
        return node.with_args(args)

    def _simplified(self, call: Term) -> Term:
        """Drops the terms that a zero gradient makes vanish, and double negations."""
        args = call.args
        if self.is_operator(call, language.NOT) and self.is_operator(args[0], language.NOT):
            return args[0].args[0]
        if ZERO not in args:
            return call
        if self.is_operator(call, language.ADD) or (
            self.is_operator(call, language.SUBTRACT) and args[1] is ZERO
        ):
            return args[0] if args[1] is ZERO else args[1]
        vanishes = (
            self.is_operator(call, language.MULTIPLY, language.NEGATE)
            or (self.is_operator(call, language.DIVIDE) and args[0] is ZERO)
            or (self.is_operator(call, language.WHERE) and args[1] is args[2] is ZERO)
        )
        return ZERO if vanishes else call

    def to_primitives(self, root: Term, known: Bindings | None = None) -> Term:
        """Inlines every call but those of builtins, and drops BROADCAST, as a kernel needs."""
        done = {} if known is None else known
        for node in walk([root], lambda node: () if node in done else tensor_args(node)):
            if node in done:
                continue
            args = [done.get(arg, arg) for arg in node.args]
            if node.kind is Kind.BROADCAST:
                done[node] = args[0]
            elif node.callee is None:
                done[node] = node
            elif self.is_operator(node, language.DETACH):
                done[node] = args[0]
            elif node.callee.is_builtin:
                done[node] = node.with_args(args)
            else:
                # This takes the original arguments, since inlining may change which of them vary.
                result = self.body(self.registry.callee(node), node.args)[0][node.index]
                inlined = self.to_primitives(result, done)
                done[node] = inlined if self.is_condition(node) else self.as_value(inlined)
        return done[root]
