"""Reads a registry's helpers, and checks all of them that does not depend on a caller."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from ..diagnostics import Mistake, Report
from ..ir.helpers import Helper, HelperParam
from ..ir.language import BUILTINS
from ..ir.model import Entry
from ..ir.source_text import SourceText
from .formula.statements import run
from .formula.unused import live_before, unused_names
from .formula.variables import assigned, called_names
from .formulas import unknown_names
from .keys import HELPER_KEYS
from .scope import Callees, Draft, Scope
from .signature import check_name, parse_params
from .source import Node, Text
from .syntax import locate, parse_statements


def is_helper(item: Node) -> bool:
    keys = [key.value for key, _ in item.raw.value] if item.is_mapping else []
    return "helper" in keys and "op" not in keys


@contextmanager
def checking_helper(name: str, report: Report) -> Iterator[None]:
    """Notes a mistake made inside the block as that of a helper, and carries on after it."""
    try:
        yield
    except Mistake as mistake:
        for where, cause in mistake.causes.items():
            report.add(where, "", f"helper '{name}': {cause}")
        report.faulty.add(name)


def _default(node: ast.expr, name: str, text: Text) -> Any:
    with suppress(ValueError, TypeError):
        value = ast.literal_eval(node)
        items = value if isinstance(value, list | tuple) else [value]
        if all(type(item) is float or (type(item) is int and abs(item) < 2**63) for item in items):
            return tuple(items) if items is value else value
        if value is None or isinstance(value, bool) or (type(value) is str and value.isprintable()):
            return value
    cause = "must be None, True, False, a number, a string or a list of numbers"
    raise Mistake(text.at(), f"the default of '{name}' {cause}")


def _params(text: Text) -> tuple[HelperParam, ...]:
    """Reads a signature with types, as an op has, or one without, as in `(x, axis="t")`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            lines = ast.parse(f"def f{text.value.strip()}: pass").body
    except (SyntaxError, MemoryError, RecursionError):
        if re.search(r"[(,]\s*\w+\s*[,)=]", re.sub(r"\[.*?\]|\".*?\"|'.*?'", "", text.value)):
            cause = "give a type to every argument, as in (Tensor x), or to none, as in (x)"
            raise Mistake(text.at(), cause) from None
        typed = parse_params(text, "args")
        return tuple(HelperParam(p.name, p.type, p.has_default, p.default) for p in typed)
    match lines:
        case [
            ast.FunctionDef(
                name="f",
                args=ast.arguments([], args, None, [], [], None, defaults),
                returns=None,
            )
        ] if not any(arg.annotation for arg in args):
            names = [arg.arg for arg in args]
        case _:
            raise Mistake(text.at(), "expected (Tensor x, int n = 1), or just names: (x, n=1)")
    for position, name in enumerate(names):
        check_name(name, text.at(), "argument name")
        if name in names[:position]:
            raise Mistake(text.at(), f"duplicate name '{name}'")
    given = dict(zip(reversed(names), reversed(defaults), strict=False))
    return tuple(
        HelperParam(name, None, True, _default(given[name], name, text))
        if name in given
        else HelperParam(name, None)
        for name in names
    )


def _read(item: Node, registry: str, taken: Mapping[str, Entry | Helper]) -> Helper:
    keys = item.mapping("a helper", HELPER_KEYS)
    name, where = keys["helper"].text("'helper'").value, keys["helper"].location
    check_name(name, where, "helper name", is_op=True)
    if name in BUILTINS:
        raise Mistake(where, "that is the name of a built-in function")
    if name in taken:
        raise Mistake(where, f"this name is also defined on line {taken[name].location.line}")
    if "args" not in keys or "body" not in keys:
        raise Mistake(item.location, "needs 'args' and 'body'")
    params, body = _params(keys["args"].text("'args'")), keys["body"].text("'body'")
    lines = parse_statements(body)
    calls = tuple(dict.fromkeys(each for each, _ in called_names(lines)))
    return Helper(name, registry, where, item.as_written(), params, body, lines, calls)


def _reached(names: Iterable[str], helpers: Mapping[str, Helper]) -> list[Helper]:
    """The helpers of these names, and those that they call."""
    found = [name for name in dict.fromkeys(names) if name in helpers]
    for name in found:
        found += [each for each in helpers[name].calls if each in helpers and each not in found]
    return [helpers[name] for name in found]


def _break_cycles(helpers: dict[str, Helper], report: Report) -> None:
    for name, helper in list(helpers.items()):
        for callee, call in called_names(helper.statements):
            if helper in _reached([callee], helpers):
                through = f", through '{callee}'" * (callee != name)
                with checking_helper(name, report):
                    cause = f"a helper is inlined, so it cannot call itself{through}"
                    raise Mistake(locate(helper.text, call), cause)
                del helpers[name]
                break


def read_helpers(
    items: list[Node], registry: str, entries: Mapping[str, Entry], report: Report
) -> dict[str, Helper]:
    """The helpers that can be read, and do not call themselves."""
    helpers: dict[str, Helper] = {}
    ops = {call: entry for entry in entries.values() for call in entry.call_names}
    for item in items:
        name = next(value.value for key, value in item.raw.value if key.value == "helper")
        with checking_helper(name if isinstance(name, str) else "", report):
            helper = _read(item, registry, {**ops, **helpers})
            helpers[helper.name] = helper
    _break_cycles(helpers, report)
    return helpers


def _called_by(entry: Entry, mention: re.Pattern[str]) -> Iterator[str]:
    texts: list[SourceText | None] = [entry.body_text, entry.infer, *entry.backward.values()]
    for text in texts:
        if text and mention.search(text.value):
            with suppress(Mistake):  # The op's own check reports that.
                yield from (name for name, _ in called_names(parse_statements(text)))


def helpers_used(
    entries: Mapping[str, Entry], helpers: Mapping[str, Helper]
) -> dict[str, list[Helper]]:
    """For each entry, the helpers that it calls, directly or through others."""
    mention = re.compile("|".join(helpers))
    return {
        name: _reached(_called_by(entry, mention), helpers) if helpers else []
        for name, entry in entries.items()
    }


def with_helper_texts(entry: Entry, used: list[Helper]) -> Entry:
    """Appends to an entry's YAML that of the helpers it uses, each as a document of its own.

    A saved program holds that text, and must be able to tell when the op has changed.
    """
    texts = [helper.yaml for helper in used]
    return replace(entry, yaml="---\n".join([entry.yaml, *texts])) if texts else entry


def _faults(helper: Helper, callees: Callees) -> Iterator[Mistake]:
    lines, params = helper.statements, [param.name for param in helper.params]
    own = frozenset([*params, *assigned(lines)])
    scope = Scope(helper.text, callees, False, {}, Draft(run), broken=own)
    unknown = [mistake for line in lines for mistake in unknown_names(line, scope)]
    yield from unknown or unused_names(lines, helper.text, set())
    read = live_before(lines, set(), set(), set())
    for name in params if not unknown else ():
        if name not in read:
            advice = f"use it, remove it, or add the line `_ = {name}` to ignore it"
            yield Mistake(helper.location, f"unused argument '{name}'; {advice}")


def sound_helpers(helpers: Mapping[str, Helper], callees: Callees, report: Report) -> set[str]:
    """Reports the mistakes that show without types, and names the helpers that have none."""
    sound = set()
    for name, helper in helpers.items():
        with checking_helper(name, report):
            faults = _faults(helper, callees)
            if first := next(faults, None):
                raise first.along_with(faults)
            sound.add(name)
    return sound


def check_all_used(helpers: Mapping[str, Helper], used: set[Helper], report: Report) -> None:
    """A helper's types are checked where it is called, so one that no op calls could be wrong."""
    for name, helper in helpers.items():
        with checking_helper(name, report):
            if helper not in used:
                raise Mistake(
                    helper.location, "no op uses it; call it from a formula, or delete it"
                )
