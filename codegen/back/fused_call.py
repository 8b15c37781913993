"""The C++ with which a fused op's forward function checks its operands, and shapes its results."""

from __future__ import annotations

from collections.abc import Iterator

from ..ir.dtypes import ALL_DTYPES
from ..ir.formulas import Formula
from ..ir.kernel_terms import is_condition, is_reduction, is_scan, is_shift, is_tensor, operands
from ..ir.model import DTYPE, INT, Base, Body, Entry
from ..ir.patterns import ROW, Pattern
from ..ir.terms import ZERO, Kind, row_axis, walk
from . import cpp
from .functor import bits
from .fused_operands import Operands
from .nest_kernel import axis_bits, axis_number


def _promoted(entry: Entry) -> list[str]:
    return [param.name for param in entry.params if param.type.base in (Base.TENSOR, Base.SCALAR)]


def _pattern(entry: Entry, pattern: Pattern) -> str:
    factors = [
        f"{{{dim}, 0, {each}}}"
        if isinstance(each, int)
        else f"{{{dim}, {axis_number(entry, each)}}}"
        for dim, factors in enumerate(pattern.dims)
        for each in factors
    ]
    text = cpp.string(str(pattern) if pattern.has_batch or factors else "")
    listed = f", {{{{{', '.join(factors)}}}}}" * bool(factors)
    return f"{{{text}, {cpp.number(pattern.has_batch)}, {len(factors)}{listed}}}"


def pattern_definitions(entry: Entry) -> list[str]:
    """The constants that describe the key `shapes`."""
    if not entry.shapes:
        return []
    names = list(map(cpp.string, entry.named_axes))
    return [
        f"constexpr std::array<const char*, {len(names)}> kAxes{{{', '.join(names)}}};",
        f"constexpr std::array<Pattern, {len(entry.shapes)}> kShapes{{{{",
        *(f"    {_pattern(entry, pattern)}," for pattern in entry.shapes.values()),
        "}};",
        f"constexpr Patterns kPatterns{{kAxes, kShapes, {len(entry.inputs)}}};",
    ]


def call_statements(spelling: Operands, *, exported: bool = False) -> Iterator[str]:
    """They define `call`, and `nest` too if the kernel is one."""
    entry, variant, printer = spelling.entry, spelling.variant, spelling.printer()
    listed = "{" + ", ".join(map(cpp.identifier, _promoted(entry))) + "}"
    if entry.shapes:
        sizes = [p.name for p in entry.params if p.type == INT and p.name in entry.named_axes]
        given = ", ".join(f"{{{axis_number(entry, n)}, {cpp.identifier(n)}}}" for n in sizes)
        yield f"const Patterned call(info, {listed}, kPatterns, {{{given}}});"
    elif (axis := row_axis(entry)) or spelling.is_nest:
        yield f"const Rowwise call(info, {listed}, {printer.text(axis) if axis else 'Ints()'});"
    else:
        yield f"const Elementwise call(info, {listed});"
    assertions = printer.statements(Formula(variant.assertions, ZERO))
    if exported and assertions:
        assertions = [
            "if (export_call.checks_assertions()) {",
            *(f"  {a}" for a in assertions),
            "}",
        ]
    yield from assertions
    if spelling.is_nest:
        draws = ", ".join(axis_bits(entry, each.axes) for each in variant.draws)
        yield f"const Nest nest(info, call, {{{draws}}});"
    for index, param in enumerate(entry.params):
        if param.name in variant.per_row_inputs:
            yield f"nest.check_per_row(info, {index}, {cpp.identifier(param.name)});"


def result_dtype(spelling: Operands, output: int) -> str:
    entry = spelling.entry
    if (own := entry.dtypes.by_result.get(entry.outputs[output].name)) in ALL_DTYPES:
        return cpp.dtype(str(own))
    if own is not None:
        is_dtype = any(param.name == own and param.type == DTYPE for param in entry.params)
        return cpp.identifier(own) if is_dtype else f"nest.dtype_of({cpp.identifier(own)})"
    terms = [each.term for each in spelling.variant.results if each.output == output]
    is_bool = entry.dtypes.result == "bool" or all(map(is_condition, terms))
    return "DType::Bool" if is_bool else "call.dtype()"


def result_form(spelling: Operands, output: int) -> str:
    """What `call.shape` and `call.allocate` take for a result, beside its dtype.

    For a rowwise op without `shapes`, that is a bit for each operand whose shape the result takes
    on: those outside reductions.
    """
    entry, variant = spelling.entry, spelling.variant
    if entry.shapes:
        return str(output)
    if entry.body is not Body.ROWWISE:
        return "0" * spelling.is_nest
    nodes = walk([variant.results[output].term], lambda n: () if is_reduction(n) else operands(n))
    for node in nodes:
        is_made = node.kind in (Kind.POSITION, Kind.RANDOM) or is_shift(node) or is_scan(node)
        if is_made and ROW in node.axes:
            return "Rowwise::kAlongRow"
    direct = {node.name for node in nodes if node.kind is Kind.PARAM and is_tensor(node)}
    return bits(variant.varies(output) and (n in direct or not direct) for n in _promoted(entry))
