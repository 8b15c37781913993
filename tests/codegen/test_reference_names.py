"""The names that a reference may use."""

import ast
import pkgutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from codegen import reference
from codegen.back.references import references

ROOT = Path(__file__).parents[2]


def test_every_module_of_helpers_is_offered():
    modules = {each.name for each in pkgutil.iter_modules(reference.__path__)}
    assert modules <= set(reference.NAMES) <= reference.namespace().keys()


def test_the_helpers_import_only_numpy_the_standard_library_and_each_other():
    for path in Path(reference.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                assert node.level < 2, path
                names = [] if node.level else [node.module]
            assert {name.partition(".")[0] for name in names} <= {"numpy", *sys.stdlib_module_names}


def test_checking_a_registry_does_not_import_numpy():
    script = (
        "import pathlib, sys, codegen.__main__, codegen.driver;"
        "codegen.driver.load_library(pathlib.Path('ops.yaml'));"
        "assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_a_users_reference_has_the_helpers_and_its_arguments_win(compile_text):
    registry = compile_text("""
        - op: total
          args: (Tensor rowwise, Tensor shapes)
          rowwise: row_sum(rowwise * shapes)
          reference: loss.reduce(rowwise * shapes, 'none').sum(-1, keepdims=True)
    """).registry
    [written] = references(registry.ops.values(), registry)
    names = reference.namespace()
    exec("\n    ".join([f"def total({written.parameters}):", *written.lines]), names)
    assert names["total"](np.array([1.0, 2.0]), np.array([3.0, 4.0])).tolist() == [11.0]
