"""Parses the `samples` key."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import yaml

from ..diagnostics import Mistake, check_each, unknown
from ..ir.dtypes import ALL_DTYPES
from ..ir.model import Base, Entry, SampleValue, TensorSample, Type
from .dialects.vocabulary import dtype_name
from .signature import as_literal
from .source import Node

MAX_RANK = 16
MAX_ELEMENTS = 100_000

_WORDS: dict[str, object] = {
    **dict.fromkeys(("None", "null", "~")),
    **{"True": True, "true": True, "False": False, "false": False},
}


def plain_value(node: Node) -> object:
    """A sample's value, read as Python would read it: YAML 1.1 takes 1e-6 for text."""
    if not node.is_scalar:
        return [plain_value(item) for item in node.items("a sample value")]
    text = node.text("a sample value").value
    if isinstance(node.raw, yaml.ScalarNode) and node.raw.style:
        return text
    if text in _WORDS:
        return _WORDS[text]
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def _numbers(node: Node, what: str) -> tuple[float, ...]:
    values = [plain_value(item) for item in node.items(what)]
    numbers = tuple(
        v for v in values if isinstance(v, int | float) and not 1e308 < abs(v) < math.inf
    )
    if len(numbers) != len(values):
        raise Mistake(node.location, f"{what} must be a flat list of numbers")
    return tuple(map(float, numbers))


def _shape(node: Node) -> tuple[int, ...]:
    sizes = _numbers(node, "a shape")
    if not all(size.is_integer() and 0 <= size < 2**31 for size in sizes):
        raise Mistake(node.location, "a shape must be a list of sizes, as in [2, 3]")
    if len(sizes) > MAX_RANK or math.prod(filter(None, sizes)) > MAX_ELEMENTS:
        cause = f"a sample has at most {MAX_RANK} axes and {MAX_ELEMENTS} elements"
        raise Mistake(node.location, cause)
    return tuple(map(int, sizes))


def _tensor(node: Node) -> TensorSample:
    if not node.is_mapping:
        return TensorSample(shape=_shape(node))
    keys = node.mapping("a tensor sample", ("shape", "range", "values", "dtype"))
    shape = _shape(keys["shape"]) if "shape" in keys else None
    bounds = values = dtype = None
    if "range" in keys:
        ends = _numbers(keys["range"], "'range'")
        if len(ends) != 2 or not -math.inf < ends[0] <= ends[1] < math.inf:
            raise Mistake(keys["range"].location, "'range' must be [low, high]")
        bounds = (ends[0], ends[1])
    if "values" in keys:
        values = _numbers(keys["values"], "'values'")
        shape = (len(values),) if shape is None else shape
        if math.prod(shape) != len(values):
            raise Mistake(keys["values"].location, f"these values do not fill shape {list(shape)}")
    if "dtype" in keys:
        dtype = keys["dtype"].text("'dtype'").value
        dtype = dtype_name(dtype) or dtype
        if dtype not in ALL_DTYPES:
            raise Mistake(keys["dtype"].location, unknown("dtype", dtype, ALL_DTYPES))
    return TensorSample(shape, bounds, values, dtype)


def _value(node: Node, name: str, type_: Type, takes_numbers: bool) -> SampleValue:
    if type_.holds_tensors and not node.is_scalar:
        if type_.base is Base.TENSOR:
            return _tensor(node)
        return tuple(_tensor(item) for item in node.items(f"the sample for '{name}'"))
    as_number = takes_numbers and type_.base is Base.TENSOR
    suits, literal = as_literal(
        plain_value(node), replace(type_, base=Base.SCALAR) if as_number else type_
    )
    if not suits:
        hint = "; give a shape, as in [2, 3]" if type_.holds_tensors else ""
        raise Mistake(node.location, f"the sample for '{name}' is not a valid {type_}{hint}")
    return literal


def parse_samples(node: Node, entry: Entry) -> tuple[Mapping[str, SampleValue], ...]:
    types = {param.name: param.type for param in entry.params}

    def sample(item: Node) -> dict[str, SampleValue]:
        nodes = item.mapping("a sample", types, "argument")

        def read(name: str) -> tuple[str, SampleValue]:
            return name, _value(nodes[name], name, types[name], entry.body.is_fused)

        return dict(check_each(nodes, read))

    return tuple(check_each([node] if node.is_mapping else node.items("'samples'"), sample))
