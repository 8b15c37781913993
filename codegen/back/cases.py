"""The calls that an op's generated tests make: its samples, and variations on the first."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ..ir.dtypes import FLOATS
from ..ir.formulas import Assertion
from ..ir.model import Base, Body, Entry, Literal, Op, Param, SampleValue, TensorSample
from ..ir.terms import walk
from . import cpp, indices, patterned, python

_SHAPE = (2, 3)
# Longer than the widest vector, and no multiple of any.
_LONG = (37,)
_LONG_ROW = 19
OTHER_TEXT = "any other"  # It reaches the `else` of a formula that compares a `str` attribute.
_FALLBACKS: dict[Base, SampleValue] = {
    Base.TENSOR: TensorSample(),
    Base.TENSORS: (TensorSample(), TensorSample()),
    Base.SCALAR: 2,
    Base.FLOAT: 0.75,
    Base.INT: 1,
    Base.BOOL: True,
    Base.STR: "",
    Base.INTS: (1,),
    Base.REALS: (0.75,),
    Base.PADDING: 0,
    Base.DTYPE: "float64",
}

Arguments = dict[str, SampleValue]


@dataclass(frozen=True)
class Case:
    arguments: Mapping[str, SampleValue]
    # A guessed 0-d or empty call, which the op is free to refuse with an error.
    may_refuse: bool = False
    is_sample: bool = False  # Not a variation on one.
    # The inputs whose range is no limit that the entry states, but one that keeps indices valid.
    guessed: frozenset[str] = frozenset()


def shape_of(sample: TensorSample) -> tuple[int, ...]:
    return _SHAPE if sample.shape is None else sample.shape


def _completed(op: Op, sample: Mapping[str, SampleValue]) -> Arguments:
    arguments: Arguments = {}
    for param in op.entry.params:
        value = sample.get(param.name, param.default)
        if param.name not in sample and not param.has_default:
            value = _FALLBACKS[param.type.base]
        accepted = ("bool",) if param.name in op.conditions else op.entry.dtypes.of(param.name)
        own_dtype = accepted != op.entry.dtypes.accepted and not set(accepted) & set(FLOATS)
        if isinstance(value, TensorSample) and value.dtype is None and own_dtype:
            value = replace(value, dtype=accepted[-1])
        arguments[param.name] = value
    return arguments


def _reshaped(value: SampleValue, shape: tuple[int, ...] | None) -> SampleValue:
    """With `shape` None, an empty tensor of the same rank."""
    if isinstance(value, tuple) and all(isinstance(item, TensorSample) for item in value):
        items = [_reshaped(item, shape) for item in value]
        return tuple(item for item in items if isinstance(item, TensorSample))
    if not isinstance(value, TensorSample):
        return value
    if shape is None:
        shape = (0, *shape_of(value)[1:])
    values = value.values and (value.values * math.prod(shape))[: math.prod(shape)]
    return replace(value, shape=shape, values=values or None)


def _as_number(op: Op, name: str, sample: TensorSample) -> int | None:
    """A plain number to pass in the tensor's place, if one is allowed there."""
    pattern = op.entry.shapes.get(name)
    if name in op.conditions | op.entry.dtypes.integer_inputs or (pattern and pattern.dims):
        return None
    low, high = sample.bounds or (2, 2)
    return math.floor(high) if low <= math.floor(high) and sample.values is None else None


def _elementwise_variations(op: Op, first: Arguments) -> Iterator[Arguments]:
    for shape in ((), (0, 3), _LONG):
        yield {name: _reshaped(value, shape) for name, value in first.items()}
    tensors = {name: v for name, v in first.items() if isinstance(v, TensorSample)}
    if len(tensors) < 2:
        return
    full = {name: _reshaped(value, _SHAPE) for name, value in first.items()}
    for index, (name, sample) in enumerate(tensors.items()):
        yield {**full, name: _reshaped(sample, (3,) if index % 2 else (2, 1))}
        others = tensors.keys() - op.conditions - {name}
        if others and (number := _as_number(op, name, sample)) is not None:
            yield {**full, name: number}


def _rowwise_variations(op: Op, first: Arguments) -> Iterator[Arguments]:
    """They keep the first sample's rank, so that its axis stays valid."""
    tensors = {name: v for name, v in first.items() if isinstance(v, TensorSample)}
    shape = max(map(shape_of, tensors.values()), key=len, default=())
    if not shape:
        return
    yield {name: _reshaped(value, (*shape[:-1], _LONG_ROW)) for name, value in first.items()}
    full = {name: _reshaped(value, shape) for name, value in first.items()}
    for name, sample in tensors.items() if len(tensors) > 1 else ():
        yield {**full, name: _reshaped(sample, shape[-1:])}
        yield {**full, name: _reshaped(sample, (*shape[:-1], 1))}
        others = tensors.keys() - op.conditions - {name}
        if others and (number := _as_number(op, name, sample)) is not None:
            yield {**full, name: number}


def with_extent(
    op: Op, arguments: Mapping[str, SampleValue], extent: patterned.Extent
) -> Arguments:
    """The arguments of an op that has `shapes`, with these sizes."""
    entry, changed = op.entry, dict(arguments)
    for name, value in arguments.items():
        if isinstance(value, TensorSample):
            changed[name] = _reshaped(value, extent.shape(entry, name))
        elif name in extent.sizes:
            changed[name] = extent.sizes[name]
    return changed


def _with_valid_indices(
    op: Op, case: Case, uses: list[indices.Use], sizes: Mapping[str, int]
) -> Case:
    arguments, guessed = dict(case.arguments), set()
    for name, (low, high) in indices.valid_ranges(op, uses, arguments, sizes).items():
        value = arguments[name]
        if isinstance(value, TensorSample) and not (value.bounds or value.values) and low <= high:
            arguments[name] = replace(value, bounds=(low, high))
            guessed.add(name)
    return replace(case, arguments=arguments, guessed=frozenset(guessed))


def _asserts(op: Op) -> bool:
    return op.formula is not None and any(isinstance(s, Assertion) for s in op.formula.steps)


def _patterned_cases(op: Op, samples: list[Mapping[str, SampleValue]]) -> list[Case]:
    entry, uses = op.entry, indices.uses(op)
    least = indices.least_sizes(uses)
    found = []
    extents = [patterned.extent_of(entry, sample, least) for sample in samples]
    for sample, extent in zip(samples, extents, strict=True):
        # A shape that the sample states stays as it is, even if it does not fit the pattern.
        stated = {
            k: v for k, v in sample.items() if isinstance(v, TensorSample) and v.shape is not None
        }
        completed = _completed(op, sample)
        arguments = with_extent(op, completed, extent) | {name: completed[name] for name in stated}
        found.append((Case(arguments, is_sample=True), extent))
    first, extent = found[0][0].arguments, extents[0]
    for other in patterned.variations(extent, set(least), extent.sizes.keys() & first.keys()):
        may_refuse = _asserts(op) or 0 in other.sizes.values()
        if all(other != each for _, each in found):
            found.append((Case(with_extent(op, first, other), may_refuse), other))
    tensors = {name: v for name, v in first.items() if isinstance(v, TensorSample)}
    for name, tensor in tensors.items():
        has_others = bool(tensors.keys() - op.conditions - entry.dtypes.integer_inputs - {name})
        if has_others and (number := _as_number(op, name, tensor)) is not None:
            found.append((Case({**first, name: number}, may_refuse=bool(least)), extent))
        if name in entry.dtypes.integer_inputs and "int32" in entry.dtypes.of(name):
            found.append((Case({**first, name: replace(tensor, dtype="int32")}), extent))
    return [_with_valid_indices(op, case, uses, each.sizes) for case, each in found]


def _along_the_row(
    op: Op, case: Case, uses: list[indices.Use], stated: Mapping[str, object]
) -> Case:
    """For an op without `shapes`: gives each index one valid value for each row."""
    arguments = dict(case.arguments)
    axis = arguments[op.entry.axis] if op.entry.axis else -1
    shapes = {k: shape_of(v) for k, v in arguments.items() if isinstance(v, TensorSample)}
    rank = max(map(len, shapes.values()), default=0)
    if not isinstance(axis, int) or not -rank <= axis < rank:
        return case
    axis = axis % rank - rank
    for name in indices.index_inputs(uses) & shapes.keys():
        shape = list(shapes[name])
        if len(shape) >= -axis and not (
            case.is_sample and getattr(stated.get(name), "shape", None)
        ):
            shape[axis] = 1
            shapes[name] = tuple(shape)
            arguments[name] = _reshaped(arguments[name], shapes[name])
    length = max(shape[axis] for shape in shapes.values() if len(shape) >= -axis)
    case = replace(case, arguments=arguments, may_refuse=not case.is_sample)
    return _with_valid_indices(op, case, uses, {"": length})


def cases(op: Op) -> list[Case]:
    written = list(op.entry.samples or ({},))
    if not op.entry.samples and any(p.type.optional for p in op.entry.inputs):
        written.insert(0, {p.name: _FALLBACKS[p.type.base] for p in op.entry.inputs})
    if op.entry.shapes:
        return _patterned_cases(op, written)
    samples = [_completed(op, sample) for sample in written]
    found = [Case(sample, is_sample=True) for sample in samples]
    if op.entry.body is Body.ROWWISE:
        found += map(Case, _rowwise_variations(op, samples[0]))
    if op.entry.body is Body.ELEMENTWISE:
        found += map(Case, _elementwise_variations(op, samples[0]))
    elif op.entry.inputs:
        for shape in ((), None):
            guess = {name: _reshaped(value, shape) for name, value in samples[0].items()}
            found.append(Case(guess, may_refuse=True))
    if op.entry.body.is_fused and _asserts(op):
        found = [replace(case, may_refuse=not case.is_sample) for case in found]
    if uses := indices.uses(op):
        pairs = itertools.zip_longest(found, written)
        return [_along_the_row(op, case, uses, sample or {}) for case, sample in pairs]
    return found


def _other_values(op: Op, param: Param, value: SampleValue) -> list[SampleValue]:
    if param.type.base is Base.STR:
        formulas = filter(None, [op.formula, *op.backward.values()])
        nodes = walk(root for formula in formulas for root in formula.roots)
        named = [node.value for node in nodes if isinstance(node.value, str)]
        return [*named, *[OTHER_TEXT] * bool(op.formula and op.backward)]
    others: dict[Base, list[SampleValue]] = {
        Base.BOOL: [not value],
        Base.FLOAT: [0.7],
        Base.SCALAR: [0.7, 3],
        Base.INT: [value + 1 if isinstance(value, int) else 1],
    }
    return others.get(param.type.base, [])


def attribute_guesses(op: Op) -> list[Case]:
    """Other values for each attribute that all samples agree on. A default of 1 hides mistakes."""
    found = [case for case in cases(op) if case.is_sample]
    samples = [case.arguments for case in found]
    return [
        Case({**samples[0], param.name: other}, may_refuse=True, guessed=found[0].guessed)
        for param in op.entry.params
        for value in [samples[0][param.name]]
        if all(sample[param.name] == value for sample in samples)
        for other in _other_values(op, param, value)
        if other != value
    ]


def constant_inputs(entry: Entry) -> str:
    """The inputs whose `backward` is `none`, which finite differences must not be held against."""
    return ", ".join(f'"{name}"' for name, rule in entry.backward.items() if rule is None)


def _split(value: SampleValue) -> tuple[list[TensorSample], Literal]:
    """A value's tensors, or else the literal that it is."""
    if isinstance(value, TensorSample):
        return [value], None
    if isinstance(value, tuple):
        numbers = tuple(item for item in value if isinstance(item, int | float))
        return [item for item in value if isinstance(item, TensorSample)], numbers
    return [], value


def _cpp_tensor(sample: TensorSample) -> str:
    def braces(numbers: tuple[float, ...]) -> str:
        return "{" + ", ".join(map(cpp.number, numbers)) + "}"

    fields = [f".shape = {braces(shape_of(sample))}"]
    fields += [f".bounds = {braces(sample.bounds)}"] if sample.bounds else []
    fields += [f".values = {braces(sample.values)}"] if sample.values else []
    fields += [f".dtype = {cpp.dtype(sample.dtype)}"] if sample.dtype else []
    return f"make({{{', '.join(fields)}}})"


def cpp_argument(param: Param, value: SampleValue) -> str:
    tensors, literal = _split(value)
    if tensors or param.type.base is Base.TENSORS:
        text = ", ".join(map(_cpp_tensor, tensors))
        return f"TensorList{{{text}}}" if param.type.base is Base.TENSORS else text
    return "Value()" if literal is None else cpp.literal(literal, param.type)


def _python_tensor(sample: TensorSample) -> str:
    fields = [str(shape_of(sample))]
    for name in ("bounds", "values", "dtype"):
        if (value := getattr(sample, name)) is not None:
            fields.append(f"{name}={value!r}")
    return f"Input({', '.join(fields)})"


def python_argument(param: Param, value: SampleValue) -> str:
    tensors, literal = _split(value)
    if tensors:
        text = ", ".join(map(_python_tensor, tensors))
        return f"[{text}]" if param.type.base is Base.TENSORS else text
    return python.literal(literal)
