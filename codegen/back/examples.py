"""Writes the example in an op's docstring.

The entry gives the arguments, and the output comes from evaluating its `reference` with NumPy. The
op itself has not been compiled at that point, so the doctest is an independent check of it:

    example: {x: [-1, 0, 2]}        >>> x = gs.to_tensor([-1.0, 0.0, 2.0])
    reference: np.maximum(x, 0)     >>> F.relu(x).tolist()
                                    [0.0, 0.0, 2.0]

A reference is arbitrary Python. Only `evaluate_examples` runs one or imports NumPy, and only the
generator's command line calls that, for the library's registry.
"""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..diagnostics import Mistake, Report
from ..ir.documentation import ExampleCall, Value
from ..ir.dtypes import FLOATS
from ..ir.language import PYTHON_OPERATORS
from ..ir.model import LIBRARY, Base, Entry, Op, Param, Registry, TensorSample
from ..reference import namespace
from . import cases, python, references
from .api import OpCode

# What a fused op's first, second and third input hold, if the entry says nothing about them.
_OPERANDS = ((-1.5, 0.5, 2.0), (2.0, -1.0, 0.5), (0.25, 0.5, 1.0))
# The most that a tensor may have in an example whose shapes come from patterns.
_MOST_ELEMENTS = 64
_MODULES = {"top": "gs", "functional": "F"}
_IMPORTS = {"gs": "import gradsmith as gs", "F": "import gradsmith.nn.functional as F"}
_OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"},
    **{"pow": "**", "matmul": "@", "and": "&", "or": "|", "xor": "^"},
    **{"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "gt": ">", "ge": ">="},
}
_UNARY_OPERATORS = {"neg": "-{}", "pos": "+{}", "invert": "~{}", "abs": "abs({})"}
# A float32 op may miss its reference by this much, relative to the larger of the value and 1.
_ROUNDING_ERROR = 2e-6


def operator_expression(method: str, operands: list[str]) -> str:
    """How Python spells a call of a special method, such as `x + y` for `__add__`."""
    name = method.strip("_")
    if name in _UNARY_OPERATORS:
        return _UNARY_OPERATORS[name].format(operands[0])
    symbol = _OPERATORS.get(name) or _OPERATORS[name.removeprefix("i")] + "="
    return f"{operands[0]} {symbol} {operands[1]}"


def _nested(values: list[float], shape: tuple[int, ...]) -> Value:
    if not shape:
        return values[0]
    step = math.prod(shape[1:])
    return tuple(_nested(values[i * step : (i + 1) * step], shape[1:]) for i in range(shape[0]))


def _sampled(sample: TensorSample, position: int) -> Value:
    """Readable values for a tensor of which a sample gives at most the shape and the range."""
    shape = (3,) if sample.shape is None else sample.shape
    pattern = sample.values or _OPERANDS[position % len(_OPERANDS)]
    if sample.bounds and not sample.values:
        low, high = sample.bounds
        pattern = tuple(round(low + (high - low) * share, 2) for share in (0.2, 0.5, 0.9))
    values = [pattern[index % len(pattern)] for index in range(math.prod(shape))]
    if sample.dtype and sample.dtype not in FLOATS:
        return _converted(_nested(values, shape), bool if sample.dtype == "bool" else int)
    return _nested(values, shape)


def _from_sample(op: Op) -> dict[str, Value] | None:
    """The arguments of the first sample. None if it leaves a required attribute open."""
    entry = op.entry
    sample = entry.samples[0] if entry.samples else {}
    if entry.shapes or (entry.body.is_fused and entry.dtypes.integer_inputs):
        # Only the completed sample has shapes that fit together, and valid indices.
        completed = cases.cases(op)[0].arguments
        needed = [p.name for p in entry.params if p.name in sample or not p.has_default]
        sample = {name: completed[name] for name in needed}
        tensors = [each for each in sample.values() if isinstance(each, TensorSample)]
        if any(math.prod(cases.shape_of(each)) > _MOST_ELEMENTS for each in tensors):
            return None
        sample |= {
            name: replace(each, shape=cases.shape_of(each))
            for name, each in sample.items()
            if isinstance(each, TensorSample)
        }
    arguments: dict[str, Value] = {}
    for position, param in enumerate(entry.params):
        if param.name not in sample and param.has_default:
            continue
        if param.name not in sample and param.type.base is not Base.TENSOR:
            return None
        value = sample.get(param.name, TensorSample())
        items = value if isinstance(value, tuple) else (value,)
        made = [_sampled(x, position) if isinstance(x, TensorSample) else x for x in items]
        arguments[param.name] = tuple(made) if isinstance(value, tuple) else made[0]
    return arguments


def _converted(value: Value, kind: type[bool | int | float]) -> Value:
    if isinstance(value, tuple):
        return tuple(_converted(item, kind) for item in value)
    assert isinstance(value, int | float)
    return kind(value) if math.isfinite(value) else value


def _leaves(value: Value) -> list[Value]:
    return [x for item in value for x in _leaves(item)] if isinstance(value, tuple) else [value]


def _in_accepted_dtype(value: Value, param: Param, op: Op) -> Value:
    """A tensor's values as written, unless the op does not take that kind of number."""
    accepted = op.entry.dtypes.of(param.name)
    if param.name in op.conditions or accepted == ("bool",):
        return _converted(value, bool)
    has_floats = any(isinstance(leaf, float) for leaf in _leaves(value))
    if set(accepted) <= set(FLOATS) or (has_floats and set(accepted) & set(FLOATS)):
        return _converted(value, float)
    return _converted(value, int) if has_floats else value


def _arguments(op: Op) -> dict[str, Value] | None:
    """The example's arguments, in the order of the signature."""
    example = op.entry.documentation.example
    given = example.arguments if isinstance(example, ExampleCall) else _from_sample(op)
    if given is None:
        return None
    arguments = {}
    for param in op.entry.params:
        value = given.get(param.name)
        if param.type.base is Base.TENSOR and value is not None:
            value = _in_accepted_dtype(value, param, op)
        elif param.type.base is Base.TENSORS and isinstance(value, tuple):
            value = tuple(_in_accepted_dtype(item, param, op) for item in value)
        if param.name in given:
            arguments[param.name] = value
    return arguments


def source(value: Value) -> str:
    """A value as a user would write it in Python."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(source, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return f'"{value}"' if isinstance(value, str) and not set(value) & set('"\\') else repr(value)


def _statements(entry: Entry, arguments: Mapping[str, Value]) -> tuple[list[str], dict[str, str]]:
    """The statements that make the tensors, and the expression for each argument."""
    lines: list[str] = []
    expressions: dict[str, str] = {}
    for param in (param for param in entry.params if param.name in arguments):
        value = arguments[param.name]
        # A fused op takes plain numbers for tensors, but a method needs a tensor to be called on.
        is_number = entry.body.is_fused and not isinstance(value, tuple)
        if not param.type.holds_tensors or value is None or (is_number and expressions):
            expressions[param.name] = source(value)
            continue
        made = f"gs.to_tensor({source(value)})"
        if param.type.base is Base.TENSORS and isinstance(value, tuple):
            made = f"[{', '.join(f'gs.to_tensor({source(item)})' for item in value)}]"
        lines.append(f">>> {param.name} = {made}")
        expressions[param.name] = param.name
    return lines, expressions


def _call(entry: Entry, expressions: Mapping[str, str], *, method: bool) -> str:
    """Leading tensors go by position. So does all that an op without tensors can take that way."""
    parts, by_position = [], True
    has_variadic = any(param.variadic for param in entry.params)
    for param in entry.params:
        if param.name not in expressions:
            by_position = False
            continue
        is_operand = param.type.holds_tensors and not param.has_default
        is_plain = not entry.inputs and param.type.base is not Base.DTYPE
        by_position = by_position and (is_operand or is_plain or has_variadic)
        prefix = "*" if param.variadic else "" if by_position else f"{param.name}="
        parts.append(prefix + expressions[param.name])
    name = entry.call_names[-1] if "inplace_only" in entry.python else entry.name
    modules = [module for place, module in _MODULES.items() if place in entry.python]
    module = next(iter(modules), "") if entry.registry == LIBRARY else "ops"
    if method or not module:
        return f"{parts[0]}.{name}({', '.join(parts[1:])})"
    return f"{module}.{name}({', '.join(parts)})"


def _digits(array: Any) -> int | None:
    """The decimals to show so that rounding errors stay hidden, or None if the values are exact."""
    finite = [float(x) for x in array.flat if math.isfinite(x)] if array.dtype.kind == "f" else []
    if all((value * 64).is_integer() and abs(value) < 2**18 for value in finite):
        return None

    def is_near_tie(value: float, digits: int) -> bool:
        margin = _ROUNDING_ERROR * max(abs(value), 1)
        return round(value - margin, digits) != round(value + margin, digits)

    return next((n for n in (4, 3, 2, 1) if not any(is_near_tie(x, n) for x in finite)), 0)


def _shown(expression: str, array: Any) -> list[str]:
    """The statement that shows a tensor, and its output."""
    digits = _digits(array)
    if array.ndim == 0 and digits is not None:
        return [f">>> round({expression}.item(), {digits})", repr(round(float(array), digits))]
    if digits is None:
        return [f">>> {expression}.{'tolist' if array.ndim else 'item'}()", repr(array.tolist())]
    printed = str(array.astype("float32").round(digits)).split("\n")
    return [
        f">>> print({expression}.numpy().round({digits}))",
        *(line or "<BLANKLINE>" for line in printed),
    ]


def _shown_results(entry: Entry, call: str, results: list[Any]) -> list[str]:
    if len(results) == 1 and entry.result_type.base is not Base.TENSORS:
        return _shown(call, results[0])
    if len(results) == len(entry.outputs) > 1:
        names = [output.name for output in entry.outputs]
        lines = [f">>> {', '.join(names)} = {call}"]
    else:
        names = [f"results[{index}]" for index in range(len(results))]
        lines = [f">>> results = {call}"]
    return lines + [x for pair in zip(names, results, strict=True) for x in _shown(*pair)]


def _with_imports(lines: Iterable[str]) -> str:
    text = "\n".join(lines)
    used = [line for name, line in _IMPORTS.items() if re.search(rf"\b{name}\.", text)]
    return "".join(f">>> {line}\n" for line in used if line not in text) + text


def example(code: OpCode, *, method: bool = False) -> str:
    """The op's doctest, or nothing. It shows output if `evaluate_examples` has computed some."""
    entry, results = code.entry, list(code.example_results)
    written = entry.documentation.example
    if isinstance(written, str):
        return _with_imports([written])
    if not (written or results) or (arguments := _arguments(code.op)) is None:
        return ""
    if not {*_MODULES, "method"} & set(entry.python):  # It is only an operator.
        return ""
    lines, expressions = _statements(entry, arguments)
    call = _call(entry, expressions, method=method)
    if not results:
        return _with_imports([*lines, f">>> result = {call}"])
    lines += _shown_results(entry, call, results)
    for operator in python.functions(entry)[0].operators:
        if len(expressions) == PYTHON_OPERATORS[operator] and len(results) == 1:
            spelled = operator_expression(operator, list(expressions.values()))
            lines += _shown(spelled if operator == "__abs__" else f"({spelled})", results[0])
    return _with_imports(lines)


def _reference_results(
    entry: Entry, arguments: Mapping[str, Value], names: dict[str, Any]
) -> tuple[Any, ...]:
    np = names["np"]
    values = []
    for param in entry.params:
        value: Any = arguments.get(param.name, param.default)
        if param.type.base is Base.TENSORS:
            value = [np.array(item) for item in value]
        elif param.type.base is Base.TENSOR and value is not None:
            value = np.array(value)
        values.append(value)
    with warnings.catch_warnings(action="ignore"):
        found = names[references.reference_name(entry)](*values)
    return tuple(map(np.asarray, found if isinstance(found, list | tuple) else [found]))


def _evaluated(code: OpCode, names: dict[str, Any]) -> OpCode:
    entry, written = code.entry, code.entry.documentation.example
    if not entry.is_public or isinstance(written, str):
        return code
    if {*entry.dtypes.by_result.values()} & {*FLOATS} - {"float32", "float64"}:
        if written:
            cause = "NumPy cannot give the output of an op with a low-precision result"
            raise Mistake(written.location, f"{cause}; write the example as a doctest")
        return code
    if references.reference_name(entry) not in names:
        if written:
            cause = "the output of an example comes from 'reference'; give one, or write a doctest"
            raise Mistake(written.location, cause)
        return code
    if (arguments := _arguments(code.op)) is None:
        return code
    try:
        return replace(code, example_results=_reference_results(entry, arguments, names))
    except Exception as error:  # A reference may raise anything.
        if written is None:  # The arguments were a guess, so the op goes without an example.
            return code
        cause = f"'reference' raises {type(error).__name__} for the example: {error}"
        raise Mistake(written.location, cause) from None


def evaluate_examples(codes: list[OpCode], registry: Registry) -> list[OpCode]:
    """The library's ops with their examples' results, or a user's as they are.

    Raises RegistryError if a reference cannot give the result of an example that an entry states.
    """
    if registry.base is not None:
        return codes
    names = namespace()
    for each in references.references([c.op for c in codes if c.entry.is_public], registry):
        exec("\n    ".join([f"def {each.name}({each.parameters}):", *each.lines]), names)
    report, evaluated = Report(), []
    for code in codes:
        with report.catching(code.entry.name, code.entry.location):
            evaluated.append(_evaluated(code, names))
    report.raise_if_any()
    return evaluated
