"""Tells whether a fused op's gradients are linear in those of its results.

A derivative always is. A surrogate such as `clip(grad, -1, 1)` is not, and so it has no transpose
that forward mode could use.
"""

from __future__ import annotations

from ..ir import language
from ..ir.kernel_terms import tensor_args, whole
from ..ir.terms import Kind, Term, walk
from .backward_rules import is_zero
from .fusion import Variant

# For each primitive, the sets of arguments in which it is linear while the others are constant.
_LINEAR_IN = {
    **dict.fromkeys((language.ADD, language.SUBTRACT), ({0, 1},)),
    **dict.fromkeys((language.NEGATE, language.DIVIDE, language.ROW_SUM), ({0},)),
    language.MULTIPLY: ({0}, {1}),
    language.WHERE: ({1, 2},),
    language.ROW_SHIFT: ({0},),
    language.ROW_SCAN: ({1},),
}


def has_linear_gradients(variant: Variant) -> bool:
    if not variant.is_surrogate:
        return True
    roots = [gradient.fused for gradient in variant.gradients]
    linear: set[Term] = set()
    for node in walk(roots, tensor_args):
        varying = {position for position, arg in enumerate(node.args) if arg in linear}
        if whole(node).kind is Kind.GRAD:
            linear.add(node)
        elif varying:
            choices = _LINEAR_IN.get(node.name, ()) if node.callee else ()
            if not any(
                varying <= each and all(is_zero(node.args[other]) for other in each - varying)
                for each in choices
            ):
                return False
            linear.add(node)
    return all(root in linear or is_zero(root) for root in roots)
