"""Parses the keys that document an op: `params`, `returns`, `example` and `doc_like`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..diagnostics import Mistake, Report, check_each, unknown
from ..ir.documentation import Documentation, ExampleCall, Value
from ..ir.model import SCALAR, Base, Entry, Param
from .samples import plain_value
from .signature import as_literal
from .source import Node


def _description(node: Node, what: str) -> str:
    if not (words := node.text(what).value.split()):
        raise Mistake(node.location, f"{what} is empty")
    return " ".join(words)


def read_params(entry: Entry, node: Node) -> Entry:
    nodes = node.mapping("'params'", [param.name for param in entry.params], "argument")
    texts = check_each(
        nodes, lambda name: _description(nodes[name], f"the description of '{name}'")
    )
    params = dict(zip(nodes, texts, strict=True))
    return replace(entry, documentation=replace(entry.documentation, params=params))


def read_returns(entry: Entry, node: Node) -> Entry:
    returns = _description(node, "'returns'")
    return replace(entry, documentation=replace(entry.documentation, returns=returns))


def _tensor(node: Node, name: str) -> tuple[Value, tuple[int, ...]]:
    """A number or nested lists of numbers, and the shape that they have."""
    if node.is_scalar:
        value = plain_value(node)
        if not isinstance(value, int | float) or not as_literal(value, SCALAR)[0]:
            raise Mistake(node.location, f"the example's '{name}' must hold numbers or bools")
        return value, ()
    rows = [_tensor(item, name) for item in node.items(f"the example's '{name}'")]
    shapes = {shape for _, shape in rows} or {()}
    if len(shapes) > 1:
        raise Mistake(node.location, f"the rows of the example's '{name}' differ in shape")
    return tuple(row for row, _ in rows), (len(rows), *shapes.pop())


def _argument(node: Node, param: Param) -> Value:
    if param.type.base is Base.TENSORS:
        items = node.items(f"the example's '{param.name}'")
        return tuple(_tensor(item, param.name)[0] for item in items)
    if param.type.optional and node.is_scalar and plain_value(node) is None:
        return None
    if param.type.base is Base.TENSOR:
        return _tensor(node, param.name)[0]
    suits, literal = (False, None) if node.is_mapping else as_literal(plain_value(node), param.type)
    if not suits:
        raise Mistake(node.location, f"the example's '{param.name}' is not a valid {param.type}")
    return literal


def _call(node: Node, entry: Entry) -> ExampleCall:
    params = {param.name: param for param in entry.params}
    nodes = node.mapping("'example', unless it is a doctest,", params, "argument")
    values = check_each(nodes, lambda name: _argument(nodes[name], params[name]))
    for param in entry.params:
        if not param.has_default and param.name not in nodes:
            raise Mistake(node.location, f"the example needs a value for '{param.name}'")
    return ExampleCall(dict(zip(nodes, values, strict=True)), node.location)


def _doctest(node: Node) -> str:
    text = node.text("'example'").value.strip()
    if not text.startswith(">>> "):
        cause = "'example' gives arguments, as in {x: [1, 2]}, or a doctest that starts with '>>> '"
        raise Mistake(node.location, cause)
    return text


def read_example(entry: Entry, node: Node) -> Entry:
    example = _doctest(node) if node.is_scalar else _call(node, entry)
    return replace(entry, documentation=replace(entry.documentation, example=example))


def read_doc_like(entry: Entry, node: Node) -> Entry:
    return replace(entry, doc_like=tuple(node.one_or_more("'doc_like'")))


def _models(entry: Entry, visible: Mapping[str, Entry]) -> list[Entry]:
    """The entry, then the ops that its `doc_like` names, then those that theirs name, and so on."""
    found = [entry]
    for each in found:
        if each.registry == entry.registry:  # An op of the library has its descriptions already.
            named = (visible.get(name.value) for name in each.doc_like)
            found += [model for model in named if model and model not in found]
    return found


def _inherited(entry: Entry, visible: Mapping[str, Entry]) -> Documentation:
    sources = [model.documentation for model in _models(entry, visible)]
    known = {name: text for source in reversed(sources) for name, text in source.params.items()}
    params = {param.name: known[param.name] for param in entry.params if param.name in known}
    returns = next((source.returns for source in sources if source.returns), "")
    return replace(entry.documentation, params=params, returns=returns)


def inherit_descriptions(
    entries: Mapping[str, Entry], library: Mapping[str, Entry], report: Report
) -> dict[str, Entry]:
    """Gives each entry the descriptions that it lacks, from the ops that its `doc_like` names."""
    completed = dict(entries)
    visible = {**library, **entries}
    for entry in entries.values():
        for name in entry.doc_like:
            if name.value not in visible and name.value not in report.faulty:
                report.add(name.at(), entry.name, unknown("op", name.value, visible))
        if entry.doc_like:
            completed[entry.name] = replace(entry, documentation=_inherited(entry, visible))
    return completed
