"""The Python package is a stack of layers, and none of its files import each other in a cycle."""

import ast
import graphlib
import importlib.util
from pathlib import Path
from typing import NamedTuple

import pytest

PACKAGE = Path(__file__).parents[2] / "python/gradsmith"

# The build adds these to the installed package. They import nothing of it but `_C`.
BUILT = ["_C", "_top", "_functional", "_codegen"]

# Each module or subpackage may import only those before it. Where a lower one needs a higher one,
# it offers a hook that the higher one fills, as `_files/text_readers.py` does.
ORDER = [
    *BUILT,
    # Types and utilities.
    *("_hints", "_element_count"),
    *("_argument_checks", "_unique_names", "_dtype", "_place", "_size", "_nesting", "_registry"),
    # The state of the process and of its threads.
    *("_modes", "_random", "_settings", "device", "profiler"),
    # The parts of `Tensor` that are written in Python, and functions of tensors.
    *("_transfer", "_members", "_numpy_functions", "_pickling", "_printing", "_tensors"),
    *("_queries", "_dlpack", "linalg", "geometric", "cuda", "_op_spellings", "_composite_errors"),
    # Training.
    *("autograd", "metric", "regularizer", "nn", "optimizer", "amp"),
    # Files, programs and several processes.
    *("_files", "static", "jit", "distributed", "io", "utils", "_moved_names"),
    # Users' own ops, and the entry points.
    *("_frameworks", "_extension", "_testing", "_explain", "_command", "__init__", "__main__"),
]


class Import(NamedTuple):
    source: str  # Such as "nn._layer" or "nn.__init__".
    target: str
    line: int
    is_for_types: bool


def read_sources():
    return {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path.read_bytes()
        for path in PACKAGE.rglob("*.py")
    }


def imported_names(node, package):
    """The absolute dotted names that one node of a syntax tree imports."""
    match node:
        case ast.Import(names):
            return [each.name for each in names]
        case ast.ImportFrom(module, names, level):
            base = importlib.util.resolve_name("." * level + (module or ""), package)
            return [f"{base}.{each.name}" for each in names]
        case ast.Call(function, [name, *_]) if ast.unparse(function).endswith(
            ("import_module", "__import__")
        ):
            # A computed name could be any module, so it counts as the whole package.
            is_literal = isinstance(name, ast.Constant)
            return [importlib.util.resolve_name(name.value, package) if is_literal else "gradsmith"]
    return []


def file_of(name, sources):
    """The module that defines a dotted name: the longest prefix of the name that is a module."""
    parts = name.split(".")[1:]
    for length in range(len(parts), 0, -1):
        prefix = ".".join(parts[:length])
        for module in (prefix, f"{prefix}.__init__"):
            if module in sources or module in BUILT:
                return module
    return "__init__"


def imports_in(sources):
    found = []
    for source, text in sources.items():
        nodes = list(ast.walk(ast.parse(text)))
        for_types = {
            inner
            for node in nodes
            if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
            for statement in node.body
            for inner in ast.walk(statement)
        }
        package = f"gradsmith.{source}".rpartition(".")[0]
        found += [
            Import(source, file_of(name, sources), node.lineno, node in for_types)
            for node in nodes
            for name in imported_names(node, package)
            if name.partition(".")[0] == "gradsmith"
        ]
    return found


def layer_of(module):
    return module.partition(".")[0]


def breaches(sources):
    if unlisted := sorted(set(map(layer_of, sources)) - set(ORDER)):
        return [f"{name} is not listed in ORDER" for name in unlisted]
    found, graph = [], {}
    for source, target, line, is_for_types in imports_in(sources):
        if ORDER.index(layer_of(target)) > ORDER.index(layer_of(source)):
            found.append(f"{source}:{line} imports {target}, which is above it")
        elif not is_for_types:
            graph.setdefault(source, []).append(target)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        found.append(f"a cycle: {', '.join(sorted(set(error.args[1])))}")
    return found


def test_the_package_keeps_to_its_order():
    sources = read_sources()
    assert breaches(sources) == []
    assert sorted(ORDER) == sorted({*BUILT, *map(layer_of, sources)})


@pytest.mark.parametrize(
    "code",
    [
        "from ..nn import Layer",
        "from .. import nn",
        "from .. import to_tensor",
        "import gradsmith",
        "import gradsmith.nn as nn",
        "from gradsmith.nn import Layer",
        "def f():\n    from ..nn import Layer",
        "if TYPE_CHECKING:\n    from ..nn import Layer",
        "importlib.import_module('gradsmith.nn')",
        "importlib.import_module(name)",
    ],
)
def test_an_import_from_above_is_found(code):
    (breach,) = breaches({"autograd._a": code, "nn.__init__": ""})
    assert breach.startswith("autograd._a:") and breach.endswith("which is above it")


def test_a_module_that_the_order_lacks_is_found():
    assert breaches({"vision.models": ""}) == ["vision is not listed in ORDER"]


@pytest.mark.parametrize(
    ("block", "expected"),
    [("def f():", ["a cycle: nn._a, nn._b"]), ("if TYPE_CHECKING:", [])],
)
def test_a_cycle_within_a_subpackage_counts_unless_it_is_only_for_types(block, expected):
    sources = {"nn._a": "from . import _b", "nn._b": f"{block}\n    from ._a import A"}
    assert breaches(sources) == expected
