"""NumPy versions of ops for the generated tests.

A fused entry with no `reference` gets its formula over the references of its callees.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..ir import language
from ..ir.dtypes import INTEGERS
from ..ir.formulas import Assignment
from ..ir.language import takes_condition
from ..ir.model import TENSOR, Base, Body, Entry, Op, Param, Registry
from ..ir.terms import Kind, Term, walk
from . import python

_SPELLINGS = {
    "is_none": "({} is None)",
    "not": "(not {})",
    "negative": "(-{})",
    "join": "({} + {})",
    "int": "int({})",
}
# These need the length of their axis, which an operand that is broadcast along it does not show.
_ALONG_AN_AXIS = {language.ROW_AT: "at", language.ROW_SHIFT: "shift", language.ROW_SCAN: "scan"}


@dataclass(frozen=True)
class Reference:
    name: str
    parameters: str
    lines: tuple[str, ...]


def reference_name(entry: Entry) -> str:
    return f"_{entry.registry}_{entry.name}"


def _by_rows(entry: Entry, lines: list[str]) -> list[str]:
    names = ", ".join(param.name for param in entry.inputs)
    call = f"_by_rows(_formula, {entry.axis or -1}, {names})"
    return [f"def _formula({names}):", *(f"    {line}" for line in lines), f"return {call}"]


class _Writer:
    """Spells a formula as NumPy, with the conversions that a kernel makes by itself."""

    def __init__(self, op: Op, registry: Registry) -> None:
        self.op = op
        self.registry = registry
        self.bools: set[Term] = set()  # The variables that may hold them.
        self.values: dict[Term, Term] = {}  # Of the variables.
        self.spans: dict[tuple[Term, str], str] = {}

    def text(self, node: Term) -> str:
        if node.callee is not None:
            args = [self._argument(node.callee, i, arg) for i, arg in enumerate(node.args)]
            function = reference_name(node.callee)
            if node.name == language.POWER and not self.op.entry.dtypes.computes_integers:
                args[0] += " * 1.0" * self._has_integers
            if self.op.entry.shapes and node.callee.body is Body.ROWWISE:
                apart = node.callee.dtypes.integer_inputs
                for i, param in enumerate(node.callee.params):
                    if node.args[i].type == TENSOR and param.name not in apart:
                        args[i] = self._filled(args[i], node)
            if node.callee.is_builtin and node.callee.name in _ALONG_AN_AXIS:
                function = f"_frame.{_ALONG_AN_AXIS[node.callee.name]}"
            return f"{function}({', '.join(args)})"
        args = [self.text(arg) for arg in node.args]
        match node.kind:
            case Kind.CONST:
                return python.literal(node.value)
            case Kind.CONVERT if node.type.base is Base.INTS and node.args[0].type.is_number:
                return f"({args[0]},)"
            case Kind.CONVERT:
                return args[0]
            case Kind.CHOICE:
                return f"({args[1]} if {args[0]} else {args[2]})"
            case Kind.ITEM | Kind.COMPONENT:
                return f"{args[0]}[{node.index}]"
            case Kind.TUPLE | Kind.LIST:
                return f"({', '.join(args)}{',' * (len(args) == 1)})"
            case Kind.AXIS:
                names = self.op.entry.named_axes
                axes = tuple(names.index(name) - len(names) for name in node.name.split())
                return repr(axes if node.type.base is Base.INTS else axes[0])
            case Kind.LENGTH if len(args) > 1:
                tensor = self._filled(args[1], node) if self.op.entry.shapes else args[1]
                return f"_frames.Rows({tensor}).length({args[0]})"
            case Kind.LENGTH:
                return f"_frame.length({args[0]})"
            case Kind.POSITION:
                return f"_frame.position({args[0]})"
            case Kind.RETYPE:
                return (
                    f"_frames.truncated({args[0]})" if node.name == "int" else f"({args[0]} * 1.0)"
                )
            case Kind.BUILTIN:
                return _SPELLINGS.get(node.name, f"({{}} {node.name} {{}})").format(*args)
        return node.name

    def _axes_of(self, call: Term) -> Sequence[str]:
        """The named axes that a call works along. It may name none if the op has only one."""
        attributes = [arg for arg in call.args if arg.type != TENSOR]
        named = [
            node.name.split() for node in walk(attributes, self._inner) if node.kind is Kind.AXIS
        ]
        return named[-1] if named else self.op.entry.named_axes

    def _inner(self, node: Term) -> tuple[Term, ...]:
        if node.kind is Kind.LENGTH:
            return ()
        return (self.values[node],) if node in self.values else node.args

    def _counts_along(self, node: Term, axis: str) -> str:
        """Python for whether a term counts once for each element of an axis.

        An input does even if its pattern lacks the axis, until a call works along that axis. The
        shape of that call's result then says the rest.
        """
        if (node, axis) not in self.spans:
            is_along = (
                node.callee and node.callee.body is Body.ROWWISE and axis in self._axes_of(node)
            )
            if node.type.base not in (Base.TENSOR, Base.TUPLE) or is_along:
                found = "False"
            elif node.kind in (Kind.PARAM, Kind.POSITION):
                found = "True"
            elif node.kind is Kind.CHOICE:
                a, b = (self._counts_along(side, axis) for side in node.args[1:])
                found = a if a == b else f"({a} if {self.text(node.args[0])} else {b})"
            else:
                found = self._any_counts_along(self._inner(node), axis)
            self.spans[node, axis] = found
        return self.spans[node, axis]

    def _any_counts_along(self, terms: Iterable[Term], axis: str) -> str:
        found = sorted({self._counts_along(term, axis) for term in terms} - {"False"})
        return "True" if "True" in found else f"({' or '.join(found)})" if found else "False"

    def _filled(self, text: str, call: Term) -> str:
        names = self.op.entry.named_axes
        marks = [
            f"{names.index(axis) - len(names)}: {self._any_counts_along(call.args, axis)}"
            for axis in self._axes_of(call)
        ]
        return f"_frame.filled({text}, {{{', '.join(marks)}}})"

    def _argument(self, callee: Entry, position: int, arg: Term) -> str:
        # NumPy's arithmetic on bools is not that on 0 and 1.
        as_number = self._may_be_bool(arg) and not takes_condition(self.registry, callee, position)
        return self.text(arg) + " * 1" * as_number

    def _may_be_bool(self, node: Term) -> bool:
        if node.type != TENSOR:
            return False
        if node.kind is Kind.PARAM:
            return node.name in self.op.conditions or "bool" in self.op.entry.dtypes.accepted
        if node.callee is not None:
            return node.callee.dtypes.result == "bool" or node.callee.reference is None
        return (
            node in self.bools or node.kind is Kind.ITEM or any(map(self._may_be_bool, node.args))
        )

    @cached_property
    def _has_integers(self) -> bool:
        """Whether an op that computes in floats may have a result that NumPy keeps in integers."""
        assert self.op.formula is not None
        nodes = walk(self.op.formula.roots)
        has_any = any(node.kind in (Kind.POSITION, Kind.RETYPE) for node in nodes)
        return has_any or bool(self.op.entry.dtypes.integer_inputs)

    def _entering(self) -> list[str]:
        entry = self.op.entry
        patterns = {name: (each.has_batch, each.dims) for name, each in entry.shapes.items()}
        given = ", ".join(f"{param.name!r}: {param.name}" for param in entry.params)
        return [
            f"_frame = _frames.Frame({patterns}, {entry.named_axes}, {{{given}}})",
            *(f"{p.name} = _frame.enter({p.name!r}, {p.name})" for p in entry.inputs),
        ]

    def _result(self, output: Param, text: str) -> str:
        """A result in its pattern and its kind of dtype. A float is not rounded to its own."""
        entry = self.op.entry
        if entry.shapes:
            text = f"_frame.leave({output.name!r}, {text})"
        dtype = entry.dtypes.by_result.get(output.name, entry.dtypes.result)
        if dtype == "bool" or dtype in entry.dtypes.masks:
            return f"({text} != 0)"
        if dtype in INTEGERS or dtype in entry.dtypes.integer_inputs:
            return f"_frames.truncated({text})"
        keeps_integers = entry.dtypes.computes_integers and "float" not in dtype
        return text if keeps_integers else f"{text} * 1.0"

    def lines(self) -> list[str]:
        entry, formula = self.op.entry, self.op.formula
        assert formula is not None
        inputs = [param.name for param in entry.inputs]
        lines = []
        if entry.dtypes.result == "float":
            apart = self.op.conditions | entry.dtypes.integer_inputs
            values = [name for name in inputs if name not in apart]
            lines += [f"{name} = None if {name} is None else {name} * 1.0" for name in values]
        for step in formula.steps:
            if isinstance(step, Assignment) and step.local:
                lines.append(f"{step.local.name} = {self.text(step.value)}")
                self.values[step.local] = step.value
                if self._may_be_bool(step.value):
                    self.bools.add(step.local)
        count, results = len(entry.outputs), self.text(formula.result)
        if entry.shapes or entry.dtypes.by_result or self._has_integers:
            lines.append(f"_results = {results}")
            each = [f"_results[{index}]" for index in range(count)] if count > 1 else ["_results"]
            results = f"({', '.join(map(self._result, entry.outputs, each))})"
        if entry.shapes:
            return [*self._entering(), *lines, f"return {results}"]
        if entry.body is Body.ROWWISE:
            lines = _by_rows(entry, [*lines, f"return {results}"])
            uses_frame = any("_frame." in line for line in lines)
            return [f"_frame = _frames.Rows({', '.join(inputs)})"] * uses_frame + lines
        # A result has the shape of all the inputs, also of those that it does not depend on.
        operands = ", ".join(["*" * (count > 1) + results, *inputs])
        results = f"_np.broadcast_arrays({operands})[{f':{count}' if count > 1 else 0}]"
        if entry.dtypes.result == "bool":
            results = f"[each != 0 for each in {results}]" if count > 1 else f"{results} != 0"
        return [*lines, f"return {results}"]


def _callees(op: Op, registry: Registry) -> list[Op]:
    if op.entry.reference is not None or op.formula is None:
        return []
    return [registry.callee(node) for node in walk(op.formula.roots) if node.callee]


def has_reference(op: Op, registry: Registry) -> bool:
    if op.entry.reference is not None:
        return bool(op.entry.reference)
    if not op.entry.body.is_fused or op.formula is None:
        return False
    if any(node.kind is Kind.RANDOM for node in walk(op.formula.roots)):
        return False
    return all(has_reference(callee, registry) for callee in _callees(op, registry))


def references(ops: Iterable[Op], registry: Registry) -> list[Reference]:
    """Those of these ops, and of the ops that they call."""
    found: dict[Op, Reference] = {}
    pending = [op for op in ops if has_reference(op, registry)]
    for op in pending:
        if op in found:
            continue
        pending += _callees(op, registry)
        written = op.entry.reference
        lines = written.split("\n") if written else _Writer(op, registry).lines()
        has_rows = op.entry.body is Body.ROWWISE and not op.entry.shapes
        if written and has_rows and len(op.entry.inputs) > 1:
            lines = _by_rows(op.entry, lines)
        parameters = ", ".join(param.name for param in op.entry.params)
        found[op] = Reference(reference_name(op.entry), parameters, tuple(lines))
    return list(found.values())
