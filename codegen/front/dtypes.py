"""Reads the key `dtypes`."""

from __future__ import annotations

import re
from dataclasses import replace

from ..diagnostics import Mistake, check_each, unknown
from ..ir.dtypes import ALL_DTYPES, DTYPE_GROUPS, INTEGERS, DTypes
from ..ir.model import DTYPE, TENSOR, Body, Entry
from .keys import RESULT_DTYPES
from .source import Node, Text


def _dtype_names(node: Node, *, before_arrow: bool = False) -> tuple[str, ...]:
    valid = (*DTYPE_GROUPS, *ALL_DTYPES)

    def members(found: tuple[Text, re.Match[str]]) -> tuple[str, ...]:
        text, word = found
        if word[0] not in valid:
            raise Mistake(text.at(word.start()), unknown("dtype", word[0], valid))
        return DTYPE_GROUPS.get(word[0], (word[0],))

    words = [
        (text, word)
        for text in node.one_or_more("'dtypes'")
        for word in re.finditer(
            r"[^\s,]+", text.value.partition("->")[0] if before_arrow else text.value
        )
    ]
    names = {name for group in check_each(words, members) for name in group}
    if not names:
        raise Mistake(node.location, "name at least one dtype")
    return tuple(name for name in ALL_DTYPES if name in names)


def _default_dtypes(entry: Entry, node: Node) -> DTypes:
    if not node.is_scalar:
        return DTypes(_dtype_names(node))
    text = node.text("'dtypes'")
    accepted, arrow, result = text.value.partition("->")
    if arrow and not entry.body.is_fused:
        cause = "only an elementwise or rowwise op states its result dtype"
        raise Mistake(text.at(len(accepted)), cause)
    if arrow and result.strip() not in RESULT_DTYPES:
        cause = unknown("result dtype", result.strip(), RESULT_DTYPES)
        raise Mistake(text.at(len(accepted) + 2), cause)
    return DTypes(_dtype_names(node, before_arrow=True), result.strip())


def _input_dtypes(entry: Entry, node: Node, default: DTypes) -> tuple[str, ...] | None:
    """An input's own dtypes, or None for a fused op's input that only repeats the default."""
    names = _dtype_names(node)
    if entry.body.is_fused and names != ("bool",) and not set(names) <= set(INTEGERS):
        cause = "a fused op's float inputs promote together"
        cause += ", and one can only be set to 'bool' or to integers"
        listed = ", ".join(text.value for text in node.one_or_more("'dtypes'"))
        listed = f"[{listed}]" if "," in listed else listed
        if names != default.accepted:
            raise Mistake(node.location, f"{cause}; for the others, write `default: {listed}`")
        return None
    return names


def _result_dtype(entry: Entry, node: Node) -> str:
    if not entry.body.is_fused:
        raise Mistake(node.location, "only an elementwise or rowwise op states its result dtype")
    text = node.text("a result's dtype")
    arguments = [param.name for param in entry.params if param.type in (TENSOR, DTYPE)]
    if text.value in DTYPE_GROUPS or "," in text.value:
        raise Mistake(text.at(), "a result has one dtype, such as 'float32' or 'int64'")
    if text.value not in (*ALL_DTYPES, *arguments):
        raise Mistake(text.at(), unknown("dtype", text.value, [*ALL_DTYPES, *arguments]))
    return text.value


def read_dtypes(entry: Entry, node: Node) -> Entry:
    inputs, results = ([param.name for param in each] for each in (entry.inputs, entry.outputs))
    keys = {"default": node}
    if node.is_mapping:
        keys = node.mapping("'dtypes'", ["default", *inputs, *results], "tensor")
    dtypes = _default_dtypes(entry, keys.pop("default")) if "default" in keys else DTypes()
    inputs, results = ([name for name in keys if name in each] for each in (inputs, results))
    by_input = check_each(inputs, lambda name: _input_dtypes(entry, keys[name], dtypes))
    by_result = check_each(results, lambda name: _result_dtype(entry, keys[name]))
    if entry.body is Body.ROWWISE and dtypes.computes_integers:
        cause = "a rowwise op computes in floats; accept only floats, or add `-> float`"
        raise Mistake(node.location, cause)
    dtypes = replace(
        dtypes,
        by_input={name: own for name, own in zip(inputs, by_input, strict=True) if own},
        by_result=dict(zip(results, by_result, strict=True)),
    )
    return replace(entry, dtypes=dtypes)
