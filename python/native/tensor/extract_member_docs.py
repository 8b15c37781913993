"""Prints the docstrings of `Tensor` in a stub file as the rows of a C++ table: see member_docs.h.

usage: extract_member_docs.py STUB
"""

import ast
import inspect
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

CLASSES = ("Tensor", "_Conversions")


def _header(name: str, function: ast.FunctionDef) -> str:
    """The signature without annotations, in the form that CPython reads."""
    arguments = function.args
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    receiver = "$self, /" if arguments.args.pop(0).arg == "self" else ""
    return f"{name}({', '.join(filter(None, [receiver, ast.unparse(arguments)]))})\n--\n\n"


def _docstrings(cls: ast.ClassDef) -> Iterator[tuple[str, str, str]]:
    """The name, header and text of each documented member, and of the class itself."""
    for node, following in itertools.zip_longest(cls.body, cls.body[1:]):
        match node, following:
            case ast.FunctionDef(name="__new__") as new, _:
                yield cls.name, _header(cls.name, new), ast.get_docstring(cls) or ""
            case ast.FunctionDef() as function, _ if text := ast.get_docstring(function):
                header = "" if function.decorator_list else _header(function.name, function)
                yield function.name, header, text
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, "", inspect.cleandoc(text)


def main(stub: str) -> None:
    for node in ast.parse(Path(stub).read_bytes()).body:
        if isinstance(node, ast.ClassDef) and node.name in CLASSES:
            for row in _docstrings(node):
                print(f"{{{', '.join(map(json.dumps, row))}}},")


if __name__ == "__main__":
    main(sys.argv[1])
