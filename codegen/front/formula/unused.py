"""Finds assignments whose value is never read, and would be lost.

One cause is a sum that is continued on a new line, which Python reads as a new statement.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...diagnostics import Mistake
from ...ir.source_text import SourceText
from ..syntax import locate
from .variables import all_lines, reads, targets


def live_before(
    lines: list[ast.stmt], live: set[str], at_end: set[str], read: set[ast.Name]
) -> set[str]:
    """The names whose values on entry to the lines may be read, given those that are read after.

    `at_end` has those read after a `return`. Each target whose value may be read is put in `read`.
    """
    for line in reversed(lines):
        if isinstance(line, ast.If):
            then = live_before(line.body, live, at_end, read)
            live = then | live_before(line.orelse, live, at_end, read) | reads(line.test)
        elif isinstance(line, ast.For):
            own = {name.id for name in targets(line)}
            # A value that the body leaves may be read by the next iteration.
            again = live_before(line.body, set(), at_end, set()) - own
            live = live | live_before(line.body, live | again, at_end, read) - own
            live |= reads(line.iter)
        else:
            live = at_end if isinstance(line, ast.Return) else live
            read.update(name for name in targets(line) if name.id in live)
            live = live - {name.id for name in targets(line)} | reads(line)
    return live


def _feeds_others(lines: list[ast.stmt]) -> set[str]:
    """The names that are read for more than their own next value, unlike a forgotten total."""
    found: set[str] = set()
    for line in all_lines(lines):
        if isinstance(line, ast.If | ast.For):
            found |= reads(line.test if isinstance(line, ast.If) else line.iter)
        else:
            own = {name.id for name in targets(line)}
            found |= reads(line) - (own if len(own) == 1 else set())
    return found


def _is_placeholder(line: ast.stmt) -> bool:
    """Whether the line is like `y = 0`, which loses nothing if every path assigns `y` again."""
    return isinstance(line, ast.Assign) and isinstance(line.value, ast.Constant)


def unused_names(lines: list[ast.stmt], text: SourceText, by_rules: set[str]) -> Iterator[Mistake]:
    assignments = [
        (line, name)
        for line in all_lines(lines)
        if not isinstance(line, ast.For)
        for name in targets(line)
    ]
    if not assignments:
        return
    read: set[ast.Name] = set()
    by_body: set[ast.Name] = set()
    live_before(lines, by_rules, by_rules, read)
    live_before(lines, set(), set(), by_body)
    useful = _feeds_others(lines) | by_rules
    last = {name.id: name for _, name in assignments}
    rows = text.value.split("\n")
    blocks = [
        lines,
        *(
            b
            for each in all_lines(lines)
            if isinstance(each, ast.If)
            for b in (each.body, each.orelse)
        ),
    ]
    cut_off = [
        block[-2]
        for block in blocks
        if len(block) > 1 and rows[block[-1].lineno - 1].lstrip().startswith(("-", "+"))
    ]
    for line, name in assignments:
        advice = "use it, or write `_` in its place"
        if line in cut_off and name not in by_body:
            advice = "to continue a line on the next, put the expression in parentheses"
        elif name.id not in useful:
            if name is not last[name.id]:
                continue
        elif name in read or (_is_placeholder(line) and name is not last[name.id]):
            continue
        else:
            advice = "nothing reads the value that it gets here"
        yield Mistake(locate(text, name), f"unused name '{name.id}'; {advice}")
