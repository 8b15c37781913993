"""Runs what the generator plans for a fused op in NumPy: its terms, and its loop nests.

Arrays have the layout of formula_values.py. A term has size 1 along each axis that it lacks.
"""

import numpy as np
from formula_values import FUNCTIONS, scan, shift

from codegen.ir.kernel_terms import (
    TO_VALUE,
    along,
    is_integer_number,
    is_rowwise,
    is_tensor,
    tensor_args,
    whole,
)
from codegen.ir.patterns import BATCH, ROW
from codegen.ir.terms import FOLDS, Kind, Sort, axes_of, walk
from codegen.middle.primitives import with_rowless_calls_inlined

COMPARISONS = {
    **{name: getattr(np, name) for name in ("equal", "not_equal", "less_equal", "greater_equal")},
    **{"less_than": np.less, "greater_than": np.greater},
}
PRIMITIVES = FUNCTIONS | {"neg": np.negative, "pow": np.power, "detach": np.real}
REDUCTIONS = {"Sum": np.sum, "Max": np.max, "Min": np.min}


class Interpreter:
    def __init__(self, lowering, call, leaves):
        """`leaves` has an array, with its components first, for each (kind, name or number)."""
        self.lowering, self.call, self.leaves, self.known = lowering, call, leaves, {}
        formula, loops = call.formula, range(len(call.loops))
        self.loops = {axis: call.positions(axis) for axis in formula.axes}
        if formula.body == "rowwise" and not formula.has_shapes:
            self.loops[ROW] = call.positions()
        if batch := tuple(set(loops).difference(*self.loops.values())):
            self.loops[BATCH] = batch

    def at(self, axes):
        return tuple(loop for axis in axes for loop in self.loops.get(axis, ()))

    def shape(self, axes):
        return [size if loop in self.at(axes) else 1 for loop, size in enumerate(self.call.loops)]

    def number(self, term):
        match term.kind:
            case Kind.CONST:
                return term.value
            case Kind.PARAM:
                return self.call.attributes[term.name]
            case Kind.LENGTH:
                return int(np.prod(self.shape([term.name])))
            case Kind.HAS_GRAD:
                return self.leaves[Kind.HAS_GRAD, term.index]
            case Kind.CONVERT:
                return self.number(term.args[0])
        return FOLDS[term.name](*map(self.number, term.args))

    def value(self, root):
        if not is_tensor(root):
            return np.asarray(float(self.number(root)))
        for node in walk([root], lambda node: () if node in self.known else tensor_args(node)):
            if node not in self.known:
                # This fails if the value varies along an axis that its term is said to lack.
                self.known[node] = np.broadcast_to(self.computed(node), self.shape(node.axes))
                assert (self.known[node].dtype == "int64") == (node.sort is Sort.INTEGER), node.name
        return self.known[root]

    def computed(self, node):
        if node.callee is not None:
            return self.called(node)
        match node.kind:
            case Kind.ZERO:
                return 0.0
            case Kind.BROADCAST:
                return self.value(node.args[0])
            case Kind.POSITION:
                return np.indices(self.shape(node.axes))[self.at(node.axes)[0]]
            case Kind.RETYPE if is_integer_number(node):
                return np.int64(self.number(node.args[0]))
            case Kind.RETYPE:
                value = self.value(node.args[0])
                return value * 1.0 if node.name == TO_VALUE else value.real.astype("int64")
        tensor = whole(node)
        parts = self.leaves[tensor.kind, tensor.name if tensor.kind is Kind.PARAM else tensor.index]
        return parts[node.index if node.kind is Kind.COMPONENT else 0]

    def called(self, node):
        if not node.callee.is_builtin and node.name != "detach":
            # An op of its own learns the length of its rows only from its arguments.
            assert self.lowering.axes_of_call(node.callee, node.args) <= axes_of(node.args)
            op = self.lowering.registry.callee(node)
            # The callee's own kernel inlines whatever it calls.
            result = self.lowering.uncounted().body(op, node.args)[0][node.index]
            return self.value(with_rowless_calls_inlined(self.lowering, [result])[0])
        if is_rowwise(node):
            return self.along_rows(node)
        args = [self.value(arg) for arg in node.args]
        # C++ converts nothing: conditions, integers and values each have a type of their own.
        count = len(args) if node.name.startswith("logical_") else node.name == "where"
        assert all(arg.sort is Sort.CONDITION for arg in node.args[:count])
        assert {arg.sort for arg in node.args[count:]} in (set(), {Sort.VALUE}, {Sort.INTEGER})
        if node.name in COMPARISONS:
            return COMPARISONS[node.name](*map(np.real, args))
        return (PRIMITIVES.get(node.name) or getattr(np, node.name))(*args)

    def along_rows(self, node):
        at, first = self.at(along(node)), node.args[0]
        x = np.broadcast_to(self.value(first), self.shape(first.axes | along(node)))
        match node.name:
            case "row_shift":
                return shift(x, self.number(node.args[1]), *at, node.args[-1].value)
            case "row_scan":
                return scan(x, self.value(node.args[1]), *at, node.args[-1].value)
            case "row_at":
                return np.take_along_axis(x, self.value(node.args[1]), *at)
        return REDUCTIONS[node.name[4:].title()](x, at, keepdims=True)

    def run(self, schedule, count):
        """The `count` results of a nest. Asserts what kernels/math/nest_schedule.h promises."""
        slots = dict(enumerate(map(self.value, schedule.inputs)))
        results = range(len(slots), len(slots) + count)
        for stage in schedule.stages:
            reads = [self.read(schedule, stage, read, slots, results) for read in stage.reads]
            if stage.kind == "Map":
                inner = Interpreter(self.lowering, self.call, {})
                inner.known = dict(zip(stage.leaves, reads, strict=True))
                values = [inner.value(term) for term in stage.terms]
                assert not any(map(is_rowwise, walk(stage.terms)))
            elif stage.kind == "Copy":
                values = reads
            else:
                assert stage.scan_axis in schedule.whole
                assert schedule.slots[stage.writes[0].slot].axes == stage.axes
                assert not any(schedule.slots[read.slot].is_integer for read in stage.reads)
                a, b = (np.broadcast_to(each, self.shape(stage.axes)) for each in reads)
                values = [scan(a, b, *self.at([stage.scan_axis]), stage.kind == "ReversedScan")]
            for write, value in zip(stage.writes, values, strict=True):
                assert write.slot not in slots
                slots[write.slot] = self.written(schedule, stage, write, value, results)
        return [slots[slot] for slot in results]

    def read(self, schedule, stage, read, slots, results):
        assert read.slot not in results
        assert schedule.slots[read.slot].axes <= stage.axes
        assert len({each.axis for each in read.shifts}) == len(read.shifts)
        value = slots[read.slot]
        for each in read.shifts:
            assert each.axis in schedule.slots[read.slot].axes
            assert each.axis in schedule.whole or read.slot < results.start
            amount = slots[each.amount].item()
            value = shift(value, amount, *self.at([each.axis]), "wrap" if each.wraps else "zero")
        return value

    def written(self, schedule, stage, write, value, results):
        slot = schedule.slots[write.slot]
        assert slot.axes <= stage.axes
        assert slot.is_integer == (value.dtype == "int64")
        if write.slot in results:
            assert self.loops.keys() - stage.axes <= schedule.whole
        else:
            assert stage.axes - slot.axes <= schedule.whole
        if write.combine == "Assign":
            return np.broadcast_to(value, self.shape(slot.axes)) * (
                1.0 if value.dtype == bool else 1
            )
        value = np.broadcast_to(value, self.shape(stage.axes))
        return REDUCTIONS[write.combine](value, self.at(stage.axes - slot.axes), keepdims=True)
