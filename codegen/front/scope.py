"""What the names in a formula mean, which types convert to which, and where its steps go."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from ..diagnostics import AlreadyReported, Mistake, unknown
from ..ir.dtypes import ALL_DTYPES
from ..ir.formulas import Assignment, Formula, LogicOperand, Step, sources_of
from ..ir.helpers import Helper
from ..ir.language import BUILTINS, CONSTANTS
from ..ir.model import Base, Entry, Type
from ..ir.source_text import SourceText
from ..ir.terms import Kind, Term, const, convert, make
from .formula.values import ITEM_TYPES, Items, Value, as_one_term, components_of, describe
from .syntax import locate

# Unrolling nested loops and inlining helpers can take exponential time.
MAX_EXPRESSIONS = 200_000


@dataclass(frozen=True)
class Callees:
    """The ops and helpers that formulas can name."""

    ops: Mapping[str, Entry]  # By call name, so in-place variants too.
    operators: Mapping[str, Entry]
    broken: frozenset[str]  # Ops too faulty to have an entry. Calling one is no second mistake.
    # The bodies of the library's composites, for a registry that extends it.
    composites: Mapping[Entry, Formula | None] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)  # The call name for each alias.
    helpers: Mapping[str, Helper] = field(default_factory=dict)
    library: Callees | None = None  # What the library's helpers can name, in another registry.


_WIDENINGS = {
    Base.FLOAT: (Base.INT, Base.BOOL, Base.SCALAR),
    Base.SCALAR: (Base.INT, Base.BOOL, Base.FLOAT),
    Base.INT: (Base.BOOL,),
    Base.INTS: (Base.INT,),
    Base.PADDING: (Base.INT, Base.INTS),
}
_TENSOR_LEAVES = (Kind.PARAM, Kind.OUT, Kind.GRAD)
_ATOMS = (*_TENSOR_LEAVES, Kind.CONST, Kind.LOCAL, Kind.COMPONENT)


def converts(value: Term, target: Type) -> bool:
    source = value.type
    if source.base is Base.NONE:
        return target.optional
    if source.optional:
        is_one_axis = (source.base, target.base) == (Base.INT, Base.INTS)
        return target.optional and (source == target or is_one_axis)
    if source.base is target.base is Base.TUPLE:
        return source.arity == target.arity and source.gaps <= target.gaps
    if target.base is Base.DTYPE and value.kind is Kind.CONST:
        return value.value in ALL_DTYPES
    return source == target.required or source.base in _WIDENINGS.get(target.base, ())


def _places(node: ast.expr, count: int) -> Sequence[ast.expr | None]:
    """Where each item of a list is written, if `node` shows that."""
    if isinstance(node, ast.List | ast.Tuple) and len(node.elts) == count:
        return node.elts
    return [node.elt if isinstance(node, ast.ListComp | ast.GeneratorExp) else None] * count


@dataclass
class Draft:
    """What all the scopes of one formula share while it is checked."""

    # Checks statements and gives their result. Expressions need it for helpers and comprehensions.
    run: Callable[[list[ast.stmt], Scope], Value]
    arguments: tuple[Term, ...] = ()  # Those of the op.
    is_rule: bool = False
    taken: set[str] = field(default_factory=set)  # The names that a new LOCAL cannot have.
    sources: dict[Term, tuple[Term, ...]] = field(default_factory=dict)  # As in `sources_of`.
    logic: list[LogicOperand] = field(default_factory=list)  # Those met so far.
    expressions: int = 0  # How many have been checked.
    has_skipped: bool = False  # A constant test or an empty loop may have left a part unchecked.
    _last_suffix: dict[str, int] = field(default_factory=dict)

    def new_local(self, name: str, type_: Type) -> Term:
        unique = stem = name.strip("_") or "unused"
        while unique in self.taken:
            self._last_suffix[stem] = self._last_suffix.get(stem, 1) + 1
            unique = f"{stem}_{self._last_suffix[stem]}"
        self.taken.add(unique)
        return make(Kind.LOCAL, type_, unique)


@dataclass(frozen=True)
class Scope:
    text: SourceText
    callees: Callees
    fused: bool  # In an elementwise or rowwise formula, where numbers and tensors mix freely.
    names: Mapping[str, Value]
    draft: Draft
    axis: Term | None = None  # In a rowwise formula.
    named_axes: tuple[str, ...] | None = None  # None unless the op has the key `shapes`.
    # The lengths of the nested lists, for each input, result and gradient that has components.
    components: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    present: frozenset[str] = frozenset()  # Optionals known not to be None.
    broken: frozenset[str] = frozenset()  # The names of a faulty body.
    # The names that have no one value after a branch or a loop, each with the reason.
    unusable: Mapping[str, str] = field(default_factory=dict)
    # The block that takes new steps. It is None in `infer` and `view`, which are one expression.
    steps: list[Step] | None = None
    is_conditional: bool = False  # The block does not run in every call.
    has_raised: bool = False  # No call gets this far.
    entry: Entry | None = None  # None where a helper is checked by itself.
    helpers: tuple[str, ...] = ()  # Those that are being inlined, the outermost first.

    def fail(self, node: ast.expr | ast.stmt | ast.keyword, cause: str) -> NoReturn:
        raise Mistake(locate(self.text, node), cause)

    def count_expression(self, node: ast.expr | ast.stmt) -> None:
        self.draft.expressions += 1
        if self.draft.expressions > MAX_EXPRESSIONS:
            cause = f"with its loops and helpers written out, this has over {MAX_EXPRESSIONS} parts"
            self.fail(node, f"{cause}; split the op")

    def value_of(self, name: str) -> Value:
        value = self.names[name]
        if isinstance(value, Items):
            return value
        if self.has_components(value) and (name in self.present or not value.type.optional):
            return components_of(value, self.components[value.name])
        return convert(value, value.type.required) if name in self.present else value

    def has_components(self, value: Term) -> bool:
        return value.kind in _TENSOR_LEAVES and value.name in self.components

    def variable(self, node: ast.Name) -> Value:
        if node.id in self.names:
            return self.value_of(node.id)
        if node.id in self.unusable and node.id not in self.broken:
            self.fail(node, self.unusable[node.id])
        if node.id in CONSTANTS:
            return const(CONSTANTS[node.id])
        if node.id in self.broken:
            raise AlreadyReported
        if node.id in (self.named_axes or ()):
            advice = f'write `"{node.id}"` to name it, or `row_length("{node.id}")` for its size'
            needs = "" if self.axis is not None else ", under `rowwise`"
            self.fail(node, f"'{node.id}' is an axis, and no variable; {advice}{needs}")
        self.fail(node, unknown("name", node.id, [*self.names, *CONSTANTS]))

    def with_names(self, values: Mapping[str, Value]) -> Scope:
        return replace(self, names={**self.names, **values}, present=self.present - values.keys())

    def without_names(self, reasons: Mapping[str, str]) -> Scope:
        names = {name: value for name, value in self.names.items() if name not in reasons}
        return replace(self, names=names, unusable={**self.unusable, **reasons})

    def nested(self) -> Scope:
        """The scope for a block that may not run, with no steps yet."""
        return replace(self, steps=None if self.steps is None else [], is_conditional=True)

    def emit(self, step: Step, node: ast.expr | ast.stmt) -> None:
        if self.steps is None:
            self.fail(node, "this needs statements, so only a composite around the op can do it")
        self.steps.append(step)
        self.draft.sources |= sources_of([step])

    def stored(self, value: Term, name: str, node: ast.expr | ast.stmt) -> Term:
        """A new LOCAL that holds the value."""
        if self.steps is None:
            return value
        local = self.draft.new_local(name, value.type)
        self.emit(Assignment(local, value), node)
        return local

    def shared(self, value: Term, name: str, node: ast.expr | ast.stmt) -> Term:
        """The value in a form that can be used twice, and is still computed once."""
        inner = value.args[0] if value.kind is Kind.CONVERT else value
        return value if inner.kind in _ATOMS else self.stored(value, name, node)

    def shared_items(self, value: Value, name: str, node: ast.expr | ast.stmt) -> Value:
        if isinstance(value, Term):
            return self.shared(value, name, node)
        items = (self.shared_items(v, f"{name}_{i}", node) for i, v in enumerate(value.items))
        return replace(value, items=tuple(items))

    def op(self, node: ast.expr, name: str, *, is_operator: bool = False) -> Entry:
        table = self.callees.operators if is_operator else self.callees.ops
        if name.removesuffix("_") in self.callees.broken:
            raise AlreadyReported
        if name not in table:
            others = (*BUILTINS, *self.callees.helpers, *self.callees.aliases)
            self.fail(node, unknown("op", name, [*table, *others]))
        return table[name]

    def term(self, value: Value, node: ast.expr, target: Type | None = None) -> Term:
        """The value as one term. A list becomes the kind of list that `target` asks for."""
        if isinstance(value, Term) and self.has_components(value):
            self.fail(node, f"'{value.name}' may be None here; test it with `is None` first")
        if term := as_one_term(value, target):
            return term
        self.fail(node, "here a list must hold only tensors or only numbers, and none may be None")

    def coerce(self, given: Value, target: Type, node: ast.expr, what: str) -> Term:
        if isinstance(given, Items):
            term = as_one_term(given, target)
            if (item_type := ITEM_TYPES.get(target.required)) and not (
                term and converts(term, target)
            ):
                for item, where in zip(given.items, _places(node, len(given.items)), strict=True):
                    self.coerce(
                        item,
                        item_type,
                        where or node,
                        "this item" if where else f"each item of {what}",
                    )
            if term is None or (not converts(term, target) and given.is_tuple):
                self.fail(node, f"{what} must be {target}, not {describe(given)}")
        value = self.term(given, node, target)
        if converts(value, target):
            return convert(value, target)
        is_operand = value.type.is_number and target.base is Base.TENSOR
        if value.type.optional and (
            is_operand or converts(convert(value, value.type.required), target)
        ):
            self.fail(node, f"{what} may be None here; test it with `is None` first")
        if target.base is Base.DTYPE and isinstance(value.value, str):
            self.fail(node, unknown("dtype", value.value, ALL_DTYPES))
        self.fail(node, f"{what} must be {target}, not {value.type}")

    def assuming(self, test: ast.expr, outcome: bool) -> Scope:
        """The scope in which `test` is known to have this outcome."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return self.assuming(inner, not outcome)
            case ast.BoolOp(op=op, values=parts) if isinstance(op, ast.And) == outcome:
                scope = self
                for part in parts:
                    scope = scope.assuming(part, outcome)
                return scope
            case ast.Compare(left=ast.Name(id=name), ops=[ast.Is() | ast.IsNot() as op]):
                if isinstance(op, ast.IsNot) == outcome:
                    return replace(self, present=self.present | {name})
        return self
