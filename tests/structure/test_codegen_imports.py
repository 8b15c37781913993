"""The generator's stages import only the stages below them, in type-checking blocks too."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# What each part of `codegen` may import, besides itself. `reference` holds the NumPy helpers of the
# entries' references. The modules that are not listed run the stages, and may import any of them.
ALLOWED = {
    "diagnostics": set(),
    "reference": set(),
    "ir": {"diagnostics"},
    "front": {"diagnostics", "reference", "ir"},
    "middle": {"diagnostics", "ir"},
    "back": {"diagnostics", "reference", "ir", "middle"},
}
# Only these parts may import a library, so that no other depends on a file format.
LIBRARY_USERS = {"yaml": {"front"}, "jinja2": {"render"}, "gradsmith": set()}


def imported_names(text, package):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def breaches(path, text):
    part = path.with_suffix("").parts[1]
    for name in imported_names(text, ".".join(path.parent.parts)):
        top, *inner = name.split(".")
        if top == "codegen" and part in ALLOWED and inner[0] not in {part, *ALLOWED[part]}:
            yield f"{path} imports {name}, which is not below it"
        elif part not in LIBRARY_USERS.get(top, {part}):
            yield f"{path} imports {top}"


def test_imports_point_downwards():
    paths = sorted(path.relative_to(ROOT) for path in (ROOT / "codegen").rglob("*.py"))
    assert {path.parts[1] for path in paths if len(path.parts) > 2} <= ALLOWED.keys()
    found = [each for path in paths for each in breaches(path, (ROOT / path).read_text("utf-8"))]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("codegen/ir/model.py", "if TYPE_CHECKING:\n    from ..front.source import Text"),
        ("codegen/ir/terms.py", "import yaml"),
        ("codegen/middle/lower.py", "def lower():\n    from .. import back"),
        ("codegen/back/cpp.py", "import codegen.front.signature"),
        ("codegen/front/check.py", "from ..middle.lower import Lowering"),
    ],
)
def test_a_breach_is_seen(path, text):
    assert list(breaches(Path(path), text))
