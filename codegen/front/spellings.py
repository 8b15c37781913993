"""Reads the keys that give an op further spellings in Python, and supplies their defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..diagnostics import Mistake, Report, unknown
from ..ir.model import INTS, TENSOR, Base, Entry, Param
from ..ir.spellings import Spellings
from .signature import check_name
from .source import Node

# The aliases that an argument has because of its name, in any op.
_USUAL_ALIASES = {
    "x": "input",
    "y": "other",
    "axis": "dim",
    "dim": "axis",
    "keepdim": "keepdims",
    "shape": "size",
    "label": "target",
    "epsilon": "eps",
}


def _unpacked(params: tuple[Param, ...]) -> str | None:
    """A required `int[]` that is the only attribute, apart from an optional dtype after it."""
    attributes = [param for param in params if param.type != TENSOR]
    if attributes and attributes[-1].type.base is Base.DTYPE and attributes[-1].has_default:
        attributes.pop()
    if len(attributes) != 1 or attributes[0].type != INTS or attributes[0].has_default:
        return None
    later = params[params.index(attributes[0]) :]
    return None if any(param.type == TENSOR for param in later) else attributes[0].name


def usual_spellings(params: tuple[Param, ...], outputs: tuple[Param, ...]) -> Spellings:
    """The spellings that follow from a public op's signature."""
    names = [param.name for param in params]
    keywords = {
        alias: param.name
        for param in params
        if (alias := _USUAL_ALIASES.get(param.name)) and alias not in names and not param.variadic
    }
    takes_tensors = any(param.type.holds_tensors for param in params)
    is_factory = not takes_tensors and [output.type for output in outputs] == [TENSOR]
    is_factory &= {"device", "requires_grad"}.isdisjoint(names)
    return Spellings(keywords, _unpacked(params), is_factory)


def read_unlike_pytorch(entry: Entry, node: Node) -> Entry:
    """Such an op loses the usual spellings, since a caller who uses one expects PyTorch's op.

    It keeps `keepdims`, which is NumPy's word.
    """
    kept = {alias: name for alias, name in entry.spellings.keywords.items() if alias == "keepdims"}
    advice = " ".join(node.text("'unlike_pytorch'").value.split())
    return replace(entry, spellings=Spellings(kept, unlike_pytorch=advice))


def read_arg_aliases(entry: Entry, node: Node) -> Entry:
    named = [param.name for param in entry.params if not param.variadic]
    taken = ["name", *(param.name for param in entry.params)]
    keywords = dict(entry.spellings.keywords)
    for argument, aliases in node.mapping("'arg_aliases'", named, "argument").items():
        for text in aliases.one_or_more("an argument's alias"):
            check_name(text.value, text.at(), "alias")
            if text.value in taken:
                raise Mistake(text.at(), f"'{text.value}' already names an argument of this op")
            taken.append(text.value)
            keywords[text.value] = argument
    return replace(entry, spellings=replace(entry.spellings, keywords=keywords))


def read_overload(entry: Entry, node: Node) -> Entry:
    """Several ints then belong to the other op, and do not stand for a list."""
    other = node.text("'overload'")
    return replace(entry, spellings=replace(entry.spellings, overload=other, unpacked=None))


def check_overloads(entries: Mapping[str, Entry], report: Report) -> None:
    """An overload is a public op of the same file, and has no overload itself."""
    valid = [name for name, e in entries.items() if e.is_public and not e.spellings.overload]
    for entry in entries.values():
        if (other := entry.spellings.overload) is None:
            continue
        if entry.inplace:
            report.add(other.at(), entry.name, "an op with 'inplace' cannot have an 'overload'")
        elif other.value not in valid:
            report.add(other.at(), entry.name, unknown("overload", other.value, valid))
