"""Reads the key `shapes`, which gives a pattern for each tensor of a fused op."""

from __future__ import annotations

import re
from dataclasses import replace

from ..diagnostics import Mistake, check_each
from ..ir.model import INT, Base, Entry
from ..ir.patterns import BATCH, Factor, Pattern
from .signature import check_name
from .source import Node, Text

# As in runtime/dispatch/nest_shape.h.
MAX_NAMED_AXES = 8
MAX_FACTORS = 12
MAX_COMPONENTS = 64

_TOKEN = re.compile(r"\.\.\.|…|[()]|[^\s(),]+")


def _factor(text: Text, token: re.Match[str], earlier: list[Factor]) -> Factor:
    word, where = token[0], text.at(token.start())
    if word in (BATCH, "…"):
        raise Mistake(where, "'...' stands for the leading axes, so it comes first, and only once")
    if word.isascii() and word.isdigit():
        if not 0 < int(word[:9]) <= MAX_COMPONENTS:
            cause = f"a number is an axis of 1 to {MAX_COMPONENTS} components"
            raise Mistake(where, f"{cause}; give a longer axis a name")
        return int(word)
    if word.startswith("*") and not earlier:
        raise Mistake(where, f"write `...` for any number of leading axes, in place of `{word}`")
    if "*" in word:
        raise Mistake(where, "write an axis that is a product as its factors, as in (2 h)")
    check_name(word, where, "axis name")
    if word in earlier:
        raise Mistake(where, f"'{word}' is in this pattern twice; give each axis its own name")
    return word


def _dims(text: Text, tokens: list[re.Match[str]], seen: list[Factor]) -> list[tuple[Factor, ...]]:
    dims: list[tuple[Factor, ...]] = []
    group: list[Factor] | None = None
    for token in tokens:
        if token[0] == "(" and group is None:
            group = []
        elif token[0] == ")" and group:
            dims.append(tuple(group))
            group = None
        elif token[0] in "()":
            raise Mistake(text.at(token.start()), "parentheses hold the factors of one axis")
        else:
            seen.append(_factor(text, token, seen))
            if group is None:
                dims.append((seen[-1],))
            else:
                group.append(seen[-1])
    if group is not None:
        raise Mistake(text.at(len(text.value)), "this pattern lacks a ')'")
    return dims


def _pattern(node: Node) -> Pattern:
    """Reads `... t (2 h)`, or the same as a YAML list. `()` is a tensor with no axes."""
    has_batch, dims, seen = False, list[tuple[Factor, ...]](), list[Factor]()
    for position, text in enumerate(node.one_or_more("a pattern")):
        tokens = [] if re.fullmatch(r"\(\s*\)", text.value) else list(_TOKEN.finditer(text.value))
        if position == 0 and tokens and tokens[0][0] in (BATCH, "…"):
            has_batch, tokens = True, tokens[1:]
        if re.fullmatch(r"\([^()]*,[^()]*\)", text.value.strip()):
            cause = "parentheses make one axis of several factors; write separate axes as `a b`"
            raise Mistake(text.at(), f"{cause}, or one split axis as `(a b)`")
        dims += _dims(text, tokens, seen)
    pattern = Pattern(has_batch, tuple(dims))
    if len(seen) > MAX_FACTORS or pattern.component_count > MAX_COMPONENTS:
        cause = f"a pattern has at most {MAX_FACTORS} factors and {MAX_COMPONENTS} components"
        raise Mistake(node.location, cause)
    return pattern


def _check_sizes_known(entry: Entry, nodes: dict[str, Node]) -> None:
    """Requires that every call can work out the size of every axis that it needs."""
    for param in entry.params:
        if param.name in entry.named_axes and param.type != INT:
            cause = "an axis takes its size from an argument of its name, which must be an int"
            raise Mistake(param.location or entry.location, f"{cause}; rename one of the two")
    known = {param.name for param in entry.params if param.type == INT}

    def solved(names: list[str], known: set[str]) -> set[str]:
        dims = [dim for name in names for dim in entry.shapes[name].dims]
        for _ in entry.named_axes:
            for dim in dims:
                if len(left := {f for f in dim if isinstance(f, str)} - known) == 1:
                    known = known | left
        return known

    required = [param.name for param in entry.inputs if not param.type.optional]
    for name, pattern in entry.shapes.items():
        given = [*required, *(param.name for param in entry.inputs if param.name == name)]
        if missing := [axis for axis in pattern.names if axis not in solved(given, known)]:
            cause = f"nothing gives the size of '{missing[-1]}'; add the argument "
            cause += f"`int {missing[-1]}`, or a required input that has this axis"
            raise Mistake(nodes[name].location, cause)


def read_shapes(entry: Entry, node: Node) -> Entry:
    if not entry.body.is_fused:
        raise Mistake(node.location, "'shapes' goes with 'elementwise' or 'rowwise'")
    tensors = [p.name for p in (*entry.params, *entry.outputs) if p.type.base is Base.TENSOR]
    nodes = node.mapping("'shapes'", tensors, "tensor")
    patterns = dict(zip(nodes, check_each(nodes.values(), _pattern), strict=True))
    if missing := [name for name in tensors if name not in nodes]:
        raise Mistake(node.location, f"'shapes' needs a pattern for {', '.join(missing)}")
    entry = replace(entry, shapes={name: patterns[name] for name in tensors})
    if len(entry.named_axes) > MAX_NAMED_AXES:
        raise Mistake(node.location, f"an op has at most {MAX_NAMED_AXES} named axes")
    batched = [param.name for param in entry.inputs if patterns[param.name].has_batch]
    for output in entry.outputs if batched else ():
        if not patterns[output.name].has_batch:
            cause = f"'{output.name}' needs the '...' that '{batched[0]}' has"
            advice = "to reduce over leading axes, give them names"
            raise Mistake(nodes[output.name].location, f"{cause}; {advice}")
    _check_sizes_known(entry, nodes)
    return entry
