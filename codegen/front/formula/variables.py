"""Which variables a piece of a formula reads and assigns, from its syntax alone."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator


def grown_list(line: ast.stmt) -> ast.expr | None:
    """The list in a line such as `items.append(x)`."""
    match line:
        case ast.Expr(ast.Call(ast.Attribute(value=items, attr="append" | "extend"))):
            return items
    return None


def _names_in(target: ast.expr) -> Iterator[ast.Name]:
    match target:
        case ast.Name() if target.id != "_":
            yield target
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            for part in parts:
                yield from _names_in(part)
        case ast.Subscript(value=inner) | ast.Starred(value=inner):
            yield from _names_in(inner)


def targets(line: ast.stmt) -> list[ast.Name]:
    """The names to which this line gives a new value, apart from the lines nested in it."""
    match line:
        case ast.Assign():
            return [name for target in line.targets for name in _names_in(target)]
        case ast.AugAssign() | ast.For():
            return list(_names_in(line.target))
    items = grown_list(line)
    return list(_names_in(items)) if items else []


def all_lines(lines: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    for line in lines:
        yield line
        if isinstance(line, ast.If | ast.For):
            yield from all_lines([*line.body, *line.orelse])


def assigned(lines: Iterable[ast.stmt]) -> list[str]:
    return list(dict.fromkeys(name.id for line in all_lines(lines) for name in targets(line)))


def reads(node: ast.AST) -> set[str]:
    """The variables that this mentions, even in a part that is folded to a constant."""
    match node:
        case ast.Name():
            return {node.id} if isinstance(node.ctx, ast.Load) else set()
        case ast.ListComp() | ast.GeneratorExp():
            found = reads(node.elt)
            for head in reversed(node.generators):
                found = found.union(*map(reads, head.ifs))
                found = found - {name.id for name in _names_in(head.target)} | reads(head.iter)
            return found
    found = {name.id for name in targets(node)} if isinstance(node, ast.AugAssign) else set()
    called = node.func if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None
    for child in ast.iter_child_nodes(node):
        if child is not called:
            found |= reads(child)
    return found


def called_names(lines: Iterable[ast.stmt]) -> Iterator[tuple[str, ast.Call]]:
    """Each call, with the name of its function or method."""
    for line in lines:
        for node in ast.walk(line):
            match node:
                case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                    yield name, node
