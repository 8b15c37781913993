"""`gradsmith show`: what the generator makes of one entry."""

from __future__ import annotations

import textwrap

from .._codegen.back.api import OpCode
from .._codegen.back.formula_text import FormulaText
from .._codegen.diagnostics import unknown
from .._codegen.driver import Compiled
from .._codegen.ir.model import Body, Op, Registry
from .._codegen.ir.terms import Kind, Term
from .._codegen.middle.fusion import Variant, plan_variants
from .._codegen.middle.saving import values_to_save
from .._codegen.render import render_file

_FILES = {
    "functors.h": "the kernels, for the CPU and CUDA",
    "ops.cpp": "the forward function and the grad node",
    "python.cpp": "the Python wrapper",
}


def _saves(name: str, values: list[Term]) -> str:
    names = [f"the result {v.name}" if v.kind is Kind.OUT else v.name for v in values]
    return f"  for the gradient of {name}: {', '.join(sorted(set(names))) or 'nothing'}"


def _variant(op: Op, variant: Variant) -> list[str]:
    text = FormulaText(op, variant.lowering, [each.term for each in variant.gradients])
    tests = [text.test(test, outcome) for test, outcome in variant.lowering.decisions.items()]
    when = f", if {' and '.join(tests)}" if tests else ""
    if not variant.gradients:
        return [f"No gradient{when}.", ""]
    lines = [f"Gradient{when}:", *(f"  {line}" for line in text.assignments)]
    saved: dict[str, list[Term]] = {}
    for each in variant.gradients:
        origin = "" if each.input in op.backward else "  # derived"
        lines.append(f"  {text.of(each.leaf)}: {text.of(each.term)}{origin}")
        saved.setdefault(each.input, []).extend(each.saved)
    saves = [_saves(name, values) for name, values in saved.items()]
    return [*lines, "Saved, if that input needs a gradient:", *saves, ""]


def _gradient(code: OpCode, registry: Registry) -> list[str]:
    op, entry = code.op, code.entry
    if not code.is_differentiable:
        return ["No gradient.", ""]
    if entry.body.is_fused:
        return [line for variant in plan_variants(op, registry) for line in _variant(op, variant)]
    if entry.body is Body.COMPOSITE and not entry.hides_body:
        return ["Gradient: autograd follows the calls, and each of them saves what it needs.", ""]
    if entry.body is Body.VIEW:
        return ["Gradient: that of a view, which saves nothing.", ""]
    lines = ["Gradient, with the body not recorded:" if entry.hides_body else "Gradient:"]
    for inputs in entry.rule_inputs:
        rule = entry.backward[inputs[0]]
        formula = textwrap.indent(rule.value.strip() if rule else "none", "    ").strip()
        lines.append(f"  {', '.join(inputs)}: {formula}")
    saves = [_saves(name, [*values_to_save(rule).values]) for name, rule in op.backward.items()]
    return [*lines, "Saved, if that input needs a gradient:", *saves, ""]


def _prototypes(code: OpCode, registry: Registry) -> list[str]:
    if code.kernel is None:
        return []
    devices = dict.fromkeys(code.kernel.namespaces.values())
    places = " and in ".join(f"{registry.name}::{device}::kernels" for device in devices)
    return [f"Kernel, in {places}:", f"  {code.kernel.prototype}", ""]


def describe(compiled: Compiled, name: str, *, code: bool) -> str:
    codes = {each.entry.name: each for each in compiled.codes}
    if name not in codes:
        raise ValueError(unknown("op", name, codes))
    lines = [codes[name].entry.yaml, *_gradient(codes[name], compiled.registry)]
    lines += _prototypes(codes[name], compiled.registry)
    for file, subject in _FILES.items() if code else ():
        if file != "functors.h" or codes[name].variants:
            lines += [
                f"==== {file}: {subject}",
                render_file(file, compiled.registry, [codes[name]]),
            ]
    return "\n".join(lines).rstrip()
