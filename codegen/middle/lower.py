"""Lowers a fused formula: inlines its calls, decides its tests of the attributes, and types it.

A call of an op that has its own `backward` rules stays a call, so that differentiation can apply
those rules. Every other call is inlined. Values, conditions and integers are kept apart, with an
explicit conversion wherever one is used as another.

Inputs count as broadcast along every axis, so `row_sum(w, "t")` adds a `w` that lacks t once for
each position. A reduction takes its axis away for good: `row_sum(row_max(x))` is `row_max(x)`.
Where a value must count once for each position along an axis that it lacks, as in the gradient of
`x - row_max(x)`, it is wrapped in a BROADCAST term.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import count

from ..ir import language
from ..ir.formulas import Assertion, Assignment, Formula
from ..ir.kernel_terms import (
    TO_INTEGER,
    TO_VALUE,
    axes_in,
    broadcast,
    builtin_call,
    is_condition,
    is_tensor,
    length,
    named_axis,
    position,
    retyped,
    tensor_args,
    whole,
)
from ..ir.language import takes_condition
from ..ir.model import BOOL, INTS, TENSOR, Base, Body, Entry, Op, Registry
from ..ir.patterns import ROW
from ..ir.terms import (
    LAST_AXIS,
    ZERO,
    Axes,
    Kind,
    Sort,
    Term,
    axes_of,
    builtin,
    const,
    convert,
    make,
    param_term,
    row_axis,
    walk,
)

Bindings = dict[Term, Term]

# Inlining can take exponential time: 30 ops that each call the one before twice make 2^30 calls.
MAX_CALLS = 30_000
# Terms of attributes are printed as trees, without sharing, so their text can grow in the same way.
MAX_ATTRIBUTE_TERM = 1_000


class Refused(Exception):
    """A formula is well typed, but cannot become a kernel. The message says what to do."""


class Undecided(Exception):
    """Lowering met a test of the attributes whose outcome has not been chosen yet."""

    def __init__(self, test: Term) -> None:
        super().__init__()
        self.test = test


class OnePerRow(Exception):
    """Without `shapes`, these inputs give `row_at` its index, and so must not vary along a row."""

    def __init__(self, names: frozenset[str]) -> None:
        super().__init__()
        self.names = names


@cache
def _printed_size(term: Term) -> int:
    return 1 if is_tensor(term) else 1 + sum(map(_printed_size, term.args))


def derived_through(op: Op, registry: Registry) -> set[Op]:
    """The op, and every op whose `backward` rules are used when its gradient is derived."""

    def callees(caller: Op) -> list[Op]:
        entry = caller.entry
        has_all_rules = all(param.name in entry.backward for param in entry.inputs)
        if caller.formula is None or entry.hides_body or has_all_rules:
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
    entry: Entry
    decisions: Mapping[Term, bool]
    # The axes along which a gradient is summed as soon as it reaches a value that lacks them. Along
    # any other it stays that of each position, and the kernel sums it as it writes it.
    summed: Axes = frozenset()
    calls: Iterator[int] = field(default_factory=count)
    # The assertions met so far, each once.
    assertions: dict[Assertion, None] = field(default_factory=dict)
    # Collects the calls of `rand_like`. It is None in a part that is inlined more than once.
    draws: list[Term] | None = None
    # Set while a `backward` rule is lowered. A callee whose gradient is `none` is then inlined,
    # because a call of it would drop a term from the second derivative.
    in_rule: bool = False
    # Set while a callee's rule is lowered. The call's arguments have been broadcast, so a term has
    # every axis that it spans, whatever inputs the gradient is made of.
    in_callee: bool = False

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
        return callee is not None and callee.name in names and self._is_library(callee)

    def _is_library(self, entry: Entry) -> bool:
        return entry.registry == self.registry.library.name

    def operator(self, name: str, *args: Term) -> Term:
        """Lowers a call of one of the library's ops that has a single result."""
        return self.call(self.registry.library.ops[name].entry, args)[0]

    def axis_argument(self, axes: Iterable[str]) -> Term:
        """The term that gives a call these axes."""
        if not self.entry.shapes:
            return row_axis(self.entry) or LAST_AXIS
        return make(Kind.AXIS, INTS, " ".join(a for a in self.entry.named_axes if a in axes))

    def axes_of_call(self, callee: Entry, args: Sequence[Term]) -> Axes:
        """The axes along which a callee works. There are none unless it is rowwise."""
        if callee.body is not Body.ROWWISE:
            return frozenset()
        given = [arg for p, arg in zip(callee.params, args, strict=True) if p.name == callee.axis]
        return self._axes_in(given[0] if given else LAST_AXIS)

    def _axes_in(self, argument: Term) -> Axes:
        # A callee without the key `axis` is allowed under `shapes` only if there is one name.
        is_unnamed = self.entry.shapes and named_axis(argument) is None
        return frozenset(self.entry.named_axes) if is_unnamed else axes_in(argument)

    def row_sum(self, term: Term, axes: Axes) -> Term:
        """The sum along the axes. A term that lacks one counts once for each position along it."""
        if term is ZERO or not axes:
            return term
        entry = self.registry.library.ops[language.ROW_SUM].entry
        axis = convert(self.axis_argument(axes), entry.params[1].type)
        return self.call(entry, [broadcast(term, axes), axis])[0]

    def as_value(self, term: Term) -> Term:
        if is_condition(term):
            return self.operator(language.WHERE, term, const(1), const(0))
        return retyped(TO_VALUE, term) if term.sort is Sort.INTEGER else term

    def as_condition(self, term: Term) -> Term:
        if is_condition(term) or term.type.base is Base.NONE:
            return term
        return self.operator(language.NOT_EQUAL, term, const(0))

    def is_whole(self, term: Term) -> bool:
        """Whether the term is an integer, or can be taken as one with no loss."""
        if self.is_operator(term, language.WHERE) and term.sort is Sort.VALUE:
            return all(not is_tensor(arg) and self.is_whole(arg) for arg in term.args[1:])
        return term.sort is not Sort.VALUE or term.type.base in (Base.INT, Base.BOOL, Base.NONE)

    def as_integer(self, term: Term) -> Term:
        """The term as an exact integer. Any fraction is cut off."""
        if term.sort is Sort.INTEGER or term.type.base is Base.NONE:
            return term
        term = self.as_value(term)
        if not is_tensor(term) or not self.is_whole(term):
            return retyped(TO_INTEGER, term)
        return self.operator(language.WHERE, term.args[0], *map(self.as_integer, term.args[1:]))

    def _spans(self, term: Term, axis: str) -> bool:
        """Whether the term counts as broadcast along the axis, or has been reduced along it."""
        if axis in term.axes or not self.entry.shapes or self.in_callee:
            return axis in term.axes

        def unreduced(node: Term) -> list[Term]:
            is_reduced = node.callee and axis in self.axes_of_call(node.callee, node.args)
            return [] if is_reduced else tensor_args(node)

        leaves = (Kind.PARAM, Kind.POSITION, Kind.RANDOM)
        return any(
            whole(node).kind in leaves for node in walk([term], unreduced) if is_tensor(node)
        )

    def _typed(self, callee: Entry, args: Sequence[Term]) -> tuple[list[Term], bool]:
        """Converts the arguments to the sorts that a callee takes. Says if those are integers."""
        typed, values = list(args), []
        for index, param in enumerate(callee.params):
            if param.type.base is not Base.TENSOR:
                continue
            if takes_condition(self.registry, callee, index):
                typed[index] = self.as_condition(args[index])
            elif param.name not in callee.dtypes.integer_inputs:
                values.append(index)
            elif self.is_whole(args[index]):
                typed[index] = self.as_integer(args[index])
            else:
                cause = f"'{param.name}' of '{callee.name}' must be an integer, and this is a float"
                raise Refused(f"{cause}; list its inputs as integers in 'dtypes', or call int()")
        moves_values = callee.is_builtin and callee.body is Body.ROWWISE
        keeps_integers = callee.dtypes.computes_integers or moves_values
        # As on attributes, a power of integers is a float.
        if self._is_library(callee) and callee.name in (language.POWER, language.ROW_SCAN):
            keeps_integers = False
        in_integers = (
            keeps_integers
            and any(args[index].sort is Sort.INTEGER for index in values)
            and all(self.is_whole(args[index]) for index in values)
        )
        for index in values:
            typed[index] = (self.as_integer if in_integers else self.as_value)(args[index])
        return typed, in_integers

    def _edge(self, edge: Term) -> Term:
        tests = [builtin("==", BOOL, edge, const(each)) for each in language.EDGES]
        is_valid = reduce(lambda a, b: builtin("or", BOOL, a, b), tests)
        text = "edge must be " + " or ".join(f"'{each}'" for each in language.EDGES)
        if is_valid is const(False):
            raise Refused(f"in {language.ROW_SHIFT}(), {text}, not '{edge.value}'")
        self._assert(Assertion(is_valid, text, ()))
        return const(language.EDGES[self.decide(tests[1])])

    def _row_builtin(self, callee: Entry, args: list[Term], sort: Sort) -> Term:
        """A reduction, a selection, a shift or a scan, with its options decided."""
        if args[1 if callee.name == language.ROW_SCAN else 0] is ZERO:
            return ZERO
        axes = self.axes_of_call(callee, args)
        at = [param.name for param in callee.params].index(str(callee.axis))
        if callee.name in language.REDUCTIONS:
            axes = frozenset(axis for axis in axes if self._spans(args[0], axis))
            if not axes:
                return args[0]
        if self.entry.shapes:
            args[at] = self.axis_argument(axes)
        args[0] = broadcast(args[0], axes)
        if callee.name == language.ROW_SCAN:
            args[1], args[-1] = broadcast(args[1], axes), const(self.decide(args[-1]))
        elif callee.name == language.ROW_SHIFT:
            args[-1] = self._edge(args[-1])
        elif callee.name == language.ROW_AT and args[1].axes & axes:
            varying = walk(args[1:2], lambda n: tensor_args(n) if ROW in n.axes else ())
            if names := {n.name for n in varying if n.kind is Kind.PARAM and ROW in n.axes}:
                raise OnePerRow(frozenset(names))
            cause = f"the index of {callee.name}() must be the same all along its axis"
            raise Refused(f"{cause}; give the index's axis another name, or use row_shift()")
        return builtin_call(callee, args, sort)

    def call(self, callee: Entry, args: Sequence[Term]) -> list[Term]:
        """Lowers a call of an op, and returns the term for each of its results."""
        if next(self.calls) >= MAX_CALLS:
            raise Refused(
                f"inlining it and its gradient takes over {MAX_CALLS} calls; split the op"
            )
        op = self.registry.op_of(callee)
        if callee.name == language.DETACH and self._is_library(callee):
            (value,) = args
            if value.sort is not Sort.VALUE or not is_tensor(value):
                return [value]
            return [make(Kind.CALL, TENSOR, callee.name, value, callee=callee, axes=value.axes)]
        if callee.dtypes.by_result:
            cause = f"'{callee.name}' gives a result a dtype of its own, so it cannot be fused"
            raise Refused(f"{cause}; use `composite`")
        typed, in_integers = self._typed(callee, args)
        sort = Sort.CONDITION if callee.dtypes.result == "bool" else Sort.VALUE
        if callee.is_builtin:
            sort = Sort.INTEGER if in_integers and sort is Sort.VALUE else sort
            if callee.body is Body.ROWWISE:
                return [self._row_builtin(callee, typed, sort)]
            return [self._simplified(builtin_call(callee, typed, sort))]
        inputs = [i for i, param in enumerate(callee.params) if param.type.holds_tensors]
        for axis in self.axes_of_call(callee, typed):
            if any(self._spans(typed[i], axis) for i in inputs):
                typed = [broadcast(a, [axis]) if i in inputs else a for i, a in enumerate(typed)]
        if callee.backward and not in_integers and not (self.in_rule and self._hides_term(op)):
            return self.results_of(callee, typed)
        results, _ = self.body(op, typed)
        if callee.has_gradient or self.in_rule:
            return results
        return [self.operator(language.DETACH, result) for result in results]

    def results_of(self, callee: Entry, args: Sequence[Term]) -> list[Term]:
        """The terms for the results of a call that is not inlined, as it has `backward` rules."""
        results, _ = replace(self, draws=None).body(self.registry.op_of(callee), args)
        sort = Sort.CONDITION if callee.dtypes.result == "bool" else Sort.VALUE
        own = self.axes_of_call(callee, args)
        return [
            make(
                Kind.CALL, TENSOR, callee.name, *args, index=i, callee=callee, sort=sort, axes=axes
            )
            for i, result in enumerate(results)
            for axes in [axes_of(args) - own | result.axes]
        ]

    def _hides_term(self, op: Op) -> bool:
        """Whether applying the op's rules would drop a term of a higher derivative.

        That is so if the op declares a gradient `none`, or is derived through a user's op that
        does.
        """
        return any(
            not each.entry.has_gradient or None in each.entry.backward.values()
            for each in derived_through(op, self.registry)
            if each is op or not self._is_library(each.entry)
        )

    def body(self, op: Op, args: Sequence[Term]) -> tuple[list[Term], Bindings]:
        """Inlines an op's body. Returns its results, and the term for each name in it."""
        bindings = {param_term(p): arg for p, arg in zip(op.entry.params, args, strict=True)}
        if op.formula is None:
            return [], bindings
        result = self.formula(op.formula, bindings)
        results = list(result.args) if result.kind is Kind.TUPLE else [result]
        if op.entry.dtypes.result == "bool" and not op.entry.shapes:
            results = [self.as_condition(each) for each in results]
        return results, bindings

    def _assert(self, assertion: Assertion) -> None:
        if assertion.condition is not const(True):
            read = walk([assertion.condition])
            shown = [(p.name, param_term(p)) for p in self.entry.params if param_term(p) in read]
            self.assertions[replace(assertion, shown=tuple(shown))] = None

    def formula(self, formula: Formula, bindings: Bindings) -> Term:
        for step in formula.steps:
            if isinstance(step, Assertion):
                self._assert(replace(step, condition=self._term(step.condition, bindings)))
            elif isinstance(step, Assignment) and step.local is not None:
                bindings[step.local] = self._term(step.value, bindings)
        return self._term(formula.result, bindings)

    def _term(self, node: Term, bindings: Bindings) -> Term:
        if _printed_size(term := self._unchecked_term(node, bindings)) > MAX_ATTRIBUTE_TERM:
            cause = f"a term of its attributes has over {MAX_ATTRIBUTE_TERM} parts"
            raise Refused(f"{cause}; split the op")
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
        match node.kind:
            case Kind.LENGTH | Kind.POSITION:
                axes = [a for a in sorted(self._axes_in(args[0])) if self._has(args[1:], a)]
                if node.kind is Kind.POSITION:
                    return position(axes[0])
                sizes = map(length, axes) if axes else [const(1)]
                return reduce(lambda a, b: builtin("*", a.type, a, b), sizes)
            case Kind.RANDOM:
                return self._draw(args[0])
            case Kind.RETYPE:
                return self.as_integer(args[0])
            case Kind.COMPONENT:
                return component(args[0], node.index)
            case Kind.ITEM:
                return args[0].args[node.index]
            case Kind.CONVERT if is_tensor(node):
                return args[0]
        return node.with_args(args)

    def _has(self, tensors: Sequence[Term], axis: str) -> bool:
        return all(self._spans(tensor, axis) for tensor in tensors)

    def _draw(self, like: Term) -> Term:
        if self.draws is None:
            cause = (
                f"{language.RAND_LIKE}() cannot be in a `backward` rule, or in a callee with one"
            )
            raise Refused(f"{cause}; draw in this op's body, and use that name")
        self.draws.append(make(Kind.RANDOM, TENSOR, "drawn", index=len(self.draws), axes=like.axes))
        return self.draws[-1]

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


def component(tensor: Term, index: int) -> Term:
    """One component of an input, a result or a gradient. A LIST stands for them all."""
    if tensor is ZERO or tensor.kind is Kind.LIST:
        return tensor.args[index] if tensor.args else ZERO
    return make(Kind.COMPONENT, TENSOR, "", tensor, index=index, sort=tensor.sort, axes=tensor.axes)
