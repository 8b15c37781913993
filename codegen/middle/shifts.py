"""Prepares the shifts of a kernel, which can shift only what it reads from memory.

A shift of an input is such a read. A shift of a computed value has two ways to become one:

- The value is stored, and a later stage reads it shifted. A tile must then span the whole axis.
- The shift is pushed down to the inputs. `row_shift(x * y, 1)` becomes `where(t >= 1, x' * y', 0)`,
  where x' and y' are shifted with a wrap-around. The value is computed once for each shift.

A costly value is stored if the axis is its last. Any other is pushed down, since tiles that spanned
several axes would be too few to share among threads, and too large for the cache.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import language
from ..ir.kernel_terms import (
    along,
    builtin_call,
    is_condition,
    is_rowwise,
    is_scan,
    is_shift,
    length,
    operands,
    position,
)
from ..ir.model import INT
from ..ir.terms import Sort, Term, builtin, const, walk
from .costs import is_costly, work_in
from .lower import Lowering

MAX_SHIFTS = 4  # Of one read, as in kernels/math/nest_schedule.h.
# A value that takes more calls is stored whatever its axis, or nested stencils would blow up.
_MOST_PUSHED = 48


def shifted_read(term: Term) -> tuple[Term, list[Term]]:
    """What a term reads from memory, and the shifts that the read applies, each on another axis."""
    shifts: list[Term] = []
    while is_shift(term) and len(shifts) < MAX_SHIFTS and along(term) not in map(along, shifts):
        shifts.append(term)
        term = term.args[0]
    return term, shifts


class _Pusher:
    def __init__(self, lowering: Lowering, roots: Sequence[Term]) -> None:
        self.lowering = lowering.uncounted()
        self.scanned = {
            axis for node in walk(roots, operands) if is_scan(node) for axis in along(node)
        }

    def masked(self, value: Term, shift: Term) -> Term:
        """The value where a shift that fills with zeros stays within its axis, and else 0."""
        lowering, (axis,), amount = self.lowering, along(shift), shift.args[1]
        source = lowering.operator(language.SUBTRACT, position(axis), amount)
        tests = {
            1: lowering.operator(language.GREATER_EQUAL, source, const(0)),
            -1: lowering.operator(language.LESS_THAN, source, length(axis)),
        }
        if isinstance(amount.value, int):
            inside = tests[1 if amount.value > 0 else -1]
        else:
            inside = lowering.operator(language.AND, *tests.values())
        return lowering.operator(language.WHERE, inside, value, const(0))

    def wrapped(self, root: Term, shift: Term) -> Term:
        """The term with the shift applied to all that it reads, with a wrap-around."""
        assert shift.callee is not None
        axes, done = along(shift), dict[Term, Term]()

        def parts(node: Term) -> tuple[Term, ...]:
            is_read = is_rowwise(node) and not is_shift(node)
            return () if is_read or not axes <= node.axes else operands(node)

        def read(value: Term, amount: Term) -> Term:
            """A condition is read as the value 0 or 1."""
            assert shift.callee is not None
            args = [value, amount, shift.args[2], const("wrap")]
            sort = Sort.VALUE if is_condition(value) else value.sort
            return builtin_call(shift.callee, args, sort)

        for node in walk([root], parts):
            if not axes <= node.axes:
                done[node] = node
            elif not parts(node):
                moved = read(node, shift.args[1])
                done[node] = self.lowering.as_condition(moved) if is_condition(node) else moved
            elif is_shift(node) and along(node) == axes:
                done[node] = read(node.args[0], builtin("+", INT, node.args[1], shift.args[1]))
                if node.args[-1].value == "zero":
                    done[node] = self.wrapped(self.masked(read(*node.args[:2]), node), shift)
            elif is_shift(node):
                stored, _ = shifted_read(node)
                is_read = axes not in map(along, shifted_read(node)[1]) and operands(stored)
                inner = node.with_args([done[node.args[0]], *node.args[1:]])
                done[node] = read(node, shift.args[1]) if is_read else inner
            else:
                done[node] = node.with_args(done.get(arg, arg) for arg in node.args)
        return done[root]

    def is_stored(self, value: Term, axis: str) -> bool:
        def is_work(node: Term) -> bool:
            return axis in node.axes and not is_rowwise(node)

        if is_rowwise(value) and not is_shift(value):
            return True
        later = self.lowering.entry.named_axes
        is_last = not value.axes.intersection(later[later.index(axis) + 1 :] if later else ())
        if axis in self.scanned or (is_last and is_costly(value, is_work)):
            return True
        return len(work_in(value, is_work)) > _MOST_PUSHED

    def prepared(self, shift: Term) -> Term:
        value, (axis,) = shift.args[0], along(shift)
        if shift.args[1] is const(0):
            return value
        if axis in value.axes and (
            not operands(shifted_read(shift)[0]) or self.is_stored(value, axis)
        ):
            return shift
        moved = self.wrapped(value, shift)
        return moved if shift.args[-1].value == "wrap" else self.masked(moved, shift)


def with_readable_shifts(lowering: Lowering, roots: Sequence[Term]) -> list[Term]:
    """The same primitive terms, in which each shift is of an input or of a value worth storing."""
    pusher, done = _Pusher(lowering, roots), dict[Term, Term]()
    for node in walk(roots, operands):
        args = [done.get(arg, arg) for arg in node.args]
        rebuilt = (
            builtin_call(node.callee, args, node.sort) if node.callee else node.with_args(args)
        )
        done[node] = pusher.prepared(rebuilt) if is_shift(rebuilt) else rebuilt
    return [done[root] for root in roots]
