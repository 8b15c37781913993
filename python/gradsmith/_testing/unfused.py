"""Runs a formula as a program without the generator would: one op at a time.

A `Watcher` sees each step, and may change it. That is how `gradsmith explain` shows intermediate
values, and how `gradsmith test` finds a formula's thresholds and estimates its rounding errors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from .. import _C
from .._C import Tensor
from .._codegen.ir import language
from .._codegen.ir.dtypes import INTEGERS
from .._codegen.ir.formulas import Assignment, Branch, Formula, Loop, Merge, Step
from .._codegen.ir.model import LIBRARY, Base, Body, Entry, Op, Registry
from .._codegen.ir.terms import Kind, Term, make, param_term
from .builtins import FUNCTIONS, BareInt, compute_dtype
from .frames import Components, Field, Frame
from .samples import is_float, listed

_ALONG_AN_AXIS = (language.ROW_AT, language.ROW_SHIFT, language.ROW_SCAN)


@dataclass(frozen=True)
class Ops:
    """A registry whose ops can be called."""

    registry: Registry
    module: ModuleType

    def function(self, entry: Entry, suffix: str = "") -> Callable[..., Any]:
        if entry.registry == LIBRARY:
            return _C._op_function(entry.name + suffix)
        function: Callable[..., Any] = getattr(self.module, entry.name + suffix)
        return function


def has_steps(op: Op) -> bool:
    """Whether the op's body is a formula that calls other ops."""
    is_formula = op.entry.body.is_fused or op.entry.body is Body.COMPOSITE
    return is_formula and op.formula is not None and op.formula.result.kind is not Kind.NATIVE


class Watcher:
    """The base class changes nothing, and has every callee run as one op."""

    def enters(self, callee: Op) -> bool:
        """Whether to run this callee's formula op by op too. Its `backward` then goes unused."""
        return False

    def call(self, run: Run, node: Term, function: Callable[..., Any], args: list[Any]) -> Any:
        return function(*args)

    def assigned(self, run: Run, name: str, term: Term, value: Any) -> None:
        pass


class Inlining(Watcher):
    """Runs the formulas of the user's own ops op by op too."""

    def enters(self, callee: Op) -> bool:
        return callee.entry.registry != LIBRARY


def _as_argument(value: Any) -> Any:
    return value[0] if isinstance(value, BareInt) else value


class Run:
    """One call of a composite."""

    def __init__(self, ops: Ops, op: Op, args: Sequence[Any], watcher: Watcher) -> None:
        self.ops, self.op, self.watcher = ops, op, watcher
        self.known: dict[Term, Any] = {}
        # For the variable that a branch or a loop gives a value: the term that it has taken.
        self.sources: dict[Term, Term] = {}
        for param, arg in zip(op.entry.params, args, strict=True):
            if param.type.base in (Base.INTS, Base.REALS) and arg is not None:
                arg = list(arg) if isinstance(arg, Sequence) else BareInt([arg])
            self.known[param_term(param)] = arg

    def results(self) -> Any:
        """What the op returns."""
        assert self.op.formula is not None
        if not isinstance(results := self.formula(self.op.formula), tuple):
            return results
        given = tuple(each for each in results if each is not None)
        return given if len(given) > 1 else given[0]

    def rule(self, formula: Formula, results: Sequence[Tensor], grads: Sequence[Tensor]) -> Any:
        """Evaluates a `backward` formula, after `results` has run the body."""
        entry = self.op.entry
        for index, output in enumerate(entry.outputs):
            pairs = ((Kind.OUT, output.name, results), (Kind.GRAD, entry.grad_name(index), grads))
            for kind, name, tensors in pairs:
                given = list(tensors) if output.type.base is Base.TENSORS else tensors[index]
                term = make(kind, output.type, name, index=index)
                self.known[term] = self._entered(output.name, given)
        return self.formula(formula)

    def _entered(self, name: str, value: Any) -> Any:
        return value

    def formula(self, formula: Formula) -> Any:
        self._steps(formula.steps)
        return self.value(formula.result)

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if isinstance(step, Assignment):
                value = self.value(step.value)
                if step.local is not None:
                    self.known[step.local] = value
                    self.watcher.assigned(self, step.local.name, step.value, value)
            elif isinstance(step, Branch):
                holds = self.value(step.test)
                self._steps(step.then if holds else step.otherwise)
                self._merge(step.merges, take_first=holds)
            elif isinstance(step, Loop):
                count = self.value(step.count)
                self._merge(step.merges, take_first=True)
                for index in range(count):
                    self.known[step.counter] = index
                    self._steps(step.body)
                    self._merge(step.merges, take_first=False)

    def _merge(self, merges: Sequence[Merge], *, take_first: bool) -> None:
        taken = {each.local: each.first if take_first else each.second for each in merges}
        self.known |= {local: self.value(term) for local, term in taken.items()}
        names = {local: self.sources.get(term, term) for local, term in taken.items()}
        self.sources |= {local: term if not term.args else local for local, term in names.items()}

    def value(self, node: Term) -> Any:
        match node.kind:
            case Kind.CONST:
                return node.value
            case Kind.PARAM | Kind.LOCAL | Kind.OUT | Kind.GRAD:
                return self.known[node]
            case Kind.CHOICE:
                return self.value(node.args[1 if self.value(node.args[0]) else 2])
            case Kind.BUILTIN if node.name in ("and", "or"):
                return (all if node.name == "and" else any)(map(self.value, node.args))
            case Kind.EACH:
                count, item = node.args
                counter, items = make(Kind.LOCAL, count.type, node.name), []
                for index in range(self.value(count)):
                    self.known[counter] = index
                    items.append(self.value(item))
                return items
        return self._applied(node, [self.value(arg) for arg in node.args])

    def _applied(self, node: Term, args: list[Any]) -> Any:
        match node.kind:
            case Kind.CALL:
                return self._call(node, args)
            case Kind.BUILTIN:
                return FUNCTIONS[node.name](*args)
            case Kind.CONVERT if node.type.base is Base.FLOAT and args[0] is not None:
                return float(args[0])
            case Kind.CONVERT if node.type.base in (Base.INTS, Base.REALS):
                return BareInt(args) if isinstance(args[0], int | float) else args[0]
            case Kind.CONVERT:
                return args[0]
            case Kind.ITEM:
                return args[0][node.index]
            case Kind.TUPLE:
                return tuple(args)
            case Kind.LIST:
                return args
        raise NotImplementedError(f"a term of the kind {node.kind.name} cannot be run op by op")

    def _call(self, node: Term, args: list[Any]) -> Any:
        callee = self.ops.registry.callee(node)
        entry = callee.entry
        args = [_as_argument(arg) for arg in args]
        if node.name == entry.name and has_steps(callee) and self.watcher.enters(callee):
            run = start(self.ops, callee, args, self.watcher)
            assert callee.formula is not None
            return run.results() if entry.body.is_fused else run.formula(callee.formula)
        function = self.ops.function(entry, node.name.removeprefix(entry.name))
        results = self.watcher.call(self, node, function, args)
        if not node.type.gaps:
            return results
        # Python gets only the results that are not None.
        return (*listed(results), *[None] * node.type.arity)[: node.type.arity]


class FusedRun(Run):
    """One call of a fused op. Its values are fields of one frame, which its callees share."""

    def __init__(
        self, ops: Ops, op: Op, args: Sequence[Any], watcher: Watcher, frame: Frame, dtype: str
    ) -> None:
        super().__init__(ops, op, args, watcher)
        self.frame, self.dtype = frame, dtype
        self.float_dtype = dtype if is_float(dtype) else _C._get_default_dtype()

    def _entered(self, name: str, value: Any) -> Any:
        return self.frame.enter(name, value.astype(self.float_dtype))

    def results(self) -> Any:
        """What the op returns, but still in the dtype that it is computed in."""
        entry = self.op.entry
        assert self.op.formula is not None
        values = self.formula(self.op.formula)
        rows = self._rows(entry, [self.known[param_term(param)] for param in entry.params])
        results = []
        for output, value in zip(entry.outputs, _each_result(entry, values), strict=True):
            fields = [self._field(each) for each in listed(value)]
            dtype = entry.dtypes.by_result.get(output.name, entry.dtypes.result)
            if dtype == "bool":
                parts = [field.tensor != 0 for field in fields]
            else:
                dtype = "int64" if dtype in INTEGERS else self.dtype
                parts = [field.as_dtype(dtype).tensor for field in fields]
            results.append(self.frame.leave(output.name, parts, () if entry.shapes else rows))
        return tuple(results) if len(results) > 1 else results[0]

    def _rows(self, entry: Entry, args: Sequence[Any]) -> frozenset[int]:
        if entry.body is not Body.ROWWISE:
            return frozenset()
        names = [param.name for param in entry.params]
        return self.frame.positions(args[names.index(entry.axis)] if entry.axis else -1)

    def _field(self, value: Any, dtype: str | None = None) -> Field:
        if isinstance(value, Field):
            return value
        dtype = dtype or (self.float_dtype if isinstance(value, float) else self.dtype)
        return Field(_C.full(self.frame.shape_on(()), value, dtype), frozenset(), frozenset())

    def _applied(self, node: Term, args: list[Any]) -> Any:
        frame = self.frame
        # With `shapes`, whatever a formula makes counts along every axis, as an input does.
        unnamed = frame.positions(None if frame.entry.shapes else ())
        match node.kind:
            case Kind.COMPONENT:
                return args[0].items[node.index]
            case Kind.AXIS:
                axes = [frame.axis(name) for name in node.name.split()]
                return axes if node.type.base is Base.INTS else axes[0]
            case Kind.LENGTH:
                along = frame.positions(args[0])
                for each in args[1:]:
                    along &= self._field(each).spans
                return math.prod(frame.shape_on(along))
            case Kind.POSITION:
                shape = frame.shape_on(along := frame.positions(args[0]))
                index = [slice(None) if i in along else None for i in range(-len(shape), 0)]
                return Field(_C.arange(math.prod(shape))[tuple(index) or 0], along, along | unnamed)
            case Kind.RANDOM:
                along = self._field(args[0]).axes
                drawn = _C.rand(frame.shape_on(along), compute_dtype(self.float_dtype))
                return Field(drawn, along, along | unnamed).as_dtype(self.float_dtype)
            case Kind.RETYPE:
                dtype = "int64" if node.name == "int" else self.float_dtype
                return self._field(args[0]).as_dtype(dtype)
        return super()._applied(node, args)

    def _operands(self, callee: Entry, args: list[Any]) -> list[Any]:
        """Converts a call's arguments as a kernel does, and keeps integers exact where it can."""
        inputs = [i for i, p in enumerate(callee.params) if p.type.holds_tensors]
        inputs = [i for i in inputs if args[i] is not None]
        conditions = [i for i in inputs if language.takes_condition(self.ops.registry, callee, i)]
        indices = [i for i in inputs if callee.params[i].name in callee.dtypes.integer_inputs]
        values = [i for i in inputs if i not in (*conditions, *indices)]
        has_floats = any(
            is_float(args[i].tensor.dtype) if isinstance(args[i], Field) else type(args[i]) is float
            for i in values
        )
        has_floats |= callee.name == language.POWER and is_float(self.dtype)
        is_exact = callee.dtypes.computes_integers and not has_floats
        dtype = "int64" if is_exact else self.float_dtype
        has_tensor = any(isinstance(args[i], Field) for i in values)
        converted = list(args)
        for i in inputs:
            wanted = "bool" if i in conditions else "int64" if i in indices else dtype
            if isinstance(args[i], Field) or i not in values or not has_tensor:
                converted[i] = self._field(args[i], wanted).as_dtype(wanted)
        return converted

    def _call(self, node: Term, args: list[Any]) -> Any:
        callee = self.ops.registry.callee(node)
        entry = callee.entry
        args = self._operands(entry, [_as_argument(arg) for arg in args])
        fields = {i: arg for i, arg in enumerate(args) if isinstance(arg, Field)}
        axes = frozenset[int]().union(*(field.axes for field in fields.values()))
        spans = frozenset[int]().union(*(field.spans for field in fields.values()))
        rows = self._rows(entry, args)
        if entry.is_builtin and entry.name in _ALONG_AN_AXIS:
            spans |= rows
        axes |= (full := rows & spans)
        for i, field in fields.items():
            if entry.params[i].name not in entry.dtypes.integer_inputs and full:
                filled = self.frame.filled(field.tensor, full)
                args[i] = Field(filled, field.axes | full, field.spans | full)
        if has_steps(callee) and self.watcher.enters(callee):
            assert callee.formula is not None
            run = FusedRun(self.ops, callee, args, self.watcher, self.frame, self.dtype)
            return run.formula(callee.formula)
        tensors = [arg.tensor if isinstance(arg, Field) else arg for arg in args]
        results = self.watcher.call(self, node, self.ops.function(entry), tensors)
        reduces = entry.is_builtin and entry.name in (*language.REDUCTIONS, language.ROW_AT)

        def field_of(result: Tensor) -> Field:
            gone = {i for i in rows if reduces or result.shape[i] != self.frame.shape[i]}
            return Field(result, axes - gone, spans - gone)

        return tuple(map(field_of, results)) if len(entry.outputs) > 1 else field_of(results)


def _each_result(entry: Entry, value: Any) -> Sequence[Any]:
    return list(value) if len(entry.outputs) > 1 else [value]


def _promoted(op: Op, args: Sequence[Any]) -> str:
    """The dtype that a fused op's inputs promote to."""
    entry = op.entry
    apart = op.conditions | entry.dtypes.integer_inputs
    values = [
        _C.zeros([0], arg.dtype) if isinstance(arg, Tensor) else arg
        for param, arg in zip(entry.params, args, strict=True)
        if param.type.holds_tensors and param.name not in apart and arg is not None
    ]
    total = _C.zeros([0], "bool")
    for each in values[:1] if entry.dtypes.result == "first" else values:
        total = _C.where(_C.zeros([0], "bool"), total, each)
    if is_float(total.dtype):
        return total.dtype.name
    return "int64" if entry.dtypes.computes_integers else _C._get_default_dtype()


def start(ops: Ops, op: Op, args: Sequence[Any], watcher: Watcher, *, widen: bool = True) -> Run:
    """Prepares a call that the op accepts.

    With `widen`, a fused op computes in float32 on narrower floats, as its kernel does.
    """
    entry = op.entry
    if not entry.body.is_fused:
        return Run(ops, op, args, watcher)
    frame, dtype = Frame(entry, args), _promoted(op, args)
    dtype = compute_dtype(dtype) if widen else dtype
    fields: list[Field | Components | object] = []
    for param, arg in zip(entry.params, args, strict=True):
        is_value = param.name not in op.conditions | entry.dtypes.integer_inputs
        if param.type.holds_tensors and is_value and isinstance(arg, int | float):
            arg = _C.full([], arg, dtype)
        if isinstance(arg, Tensor):
            arg = arg.astype(dtype) if is_value and arg.dtype != dtype else arg
            arg = frame.enter(param.name, arg)
        fields.append(arg)
    return FusedRun(ops, op, fields, watcher, frame, dtype)


def run_unfused(ops: Ops, op: Op, args: Sequence[Any], watcher: Watcher) -> Any:
    """Autograd differentiates the calls that this makes, so the entry's `backward` is not used."""
    if has_steps(op):
        return start(ops, op, args, watcher).results()
    return ops.function(op.entry)(*args)


def tensors_in(value: Any) -> list[Tensor]:
    """The tensors in a value of a formula, or in a call's arguments."""
    if isinstance(value, Components):
        return tensors_in(value.items)
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    tensor = value.tensor if isinstance(value, Field) else value
    return [tensor] if isinstance(tensor, Tensor) else []


def rules_of(op: Op, args: Sequence[Any]) -> dict[str, Formula]:
    """The written `backward` formulas of the inputs that this call has."""
    given = {
        param.name for param, arg in zip(op.entry.params, args, strict=True) if tensors_in(arg)
    }
    return {name: rule for name, rule in op.backward.items() if name in given}


def run_with_rules(
    ops: Ops, op: Op, args: Sequence[Any], watcher: Watcher, *, widen: bool = True
) -> tuple[list[Tensor], list[Tensor]]:
    """Returns the op's results, and the values of its `backward` formulas for some gradient."""
    run = start(ops, op, args, watcher, widen=widen)
    results = listed(run.results() if has_steps(op) else ops.function(op.entry)(*args))
    if not (rules := rules_of(op, args)):
        return results, []
    grads = [(_C.arange(y.size) % 3 - 0.5).reshape(y.shape).to(y) for y in results]
    return results, tensors_in([run.rule(rule, results, grads) for rule in rules.values()])
