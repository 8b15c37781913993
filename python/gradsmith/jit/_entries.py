"""Whether two entries of a registry compute the same. The reader of programs asks here.

A saved program may hold an entry that the generator refuses. So each remedy that it names, and that
keeps the results, leaves the entry's normal form as it is:

    stored              loaded
    unused = x * x      _ = x * x, or in a fused op no such line
    x ^ y               logical_xor(x, y), in a fused op
    max(x, 0)           max(x, axis=0)
    out = 2 * x         twice = 2 * x
    _as(x, "int64")     _as_dtype(x, "int64"), and likewise for each renamed op of the library

A formula that calls an op which the library no longer has must be written anew. Nothing is left to
compare it with, so only the rest of such an entry has to match.

The text of an entry is followed by that of each helper that it uses, after a line `---`.
"""

from __future__ import annotations

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

import yaml

from .. import _C

_KEYS_WITHOUT_EFFECT = frozenset(
    [
        *("doc", "doc_like", "params", "returns", "example"),
        *("reference", "samples", "surrogate", "python", "aliases", "shard"),
        *("arg_aliases", "overload", "factory", "unlike_pytorch"),
        "devices",  # It says where the op runs, and not what it computes.
        "validates",  # It acts only while a program is traced.
        *("overflows", "update"),  # These act only in the place of a NaN, or after an error.
    ]
)
# The stored and the current name of a shape rule and of a view, by the key that calls them.
_RENAMED_NATIVES = {"infer": ("spread", "scatter_add"), "view": ("unreduce", "expand_reduced")}
# The private ops of format version 1 that no formula can call any more.
_REMOVED_OPS = frozenset(
    [
        *("_batch_norm_learning", "_channel_norm", "_conv_transpose", "_draw", "_erfinv_step"),
        *("_expected", "_per_class", "_roll", "_scaled_norm", "_size_pow", "_stirling"),
        "_straight_through",
    ]
)
_FUSED = ("elementwise", "rowwise")
_BODIES = (*_FUSED, "composite")
_LOGIC = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[\w.]+|\S""")


class _Loader(yaml.BaseLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        """Reads an alias as its name, because its anchor may be in another entry."""
        if self.check_event(yaml.AliasEvent):
            return yaml.ScalarNode("", f"*{self.get_event().anchor}")  # type: ignore[no-untyped-call]
        return super().compose_node(parent, index)


class _Spelling(ast.NodeTransformer):
    def __init__(self, is_fused: bool) -> None:
        self._is_fused = is_fused

    def visit(self, node: ast.AST) -> Any:
        match node := self.generic_visit(node):
            case ast.BinOp(left, op, right) if self._is_fused and type(op) in _LOGIC:
                return ast.Call(
                    ast.Name(f"logical_{_LOGIC[type(op)]}", ast.Load()), [left, right], []
                )
            case ast.UnaryOp(ast.Invert(), operand) if self._is_fused:
                return ast.Call(ast.Name("logical_not", ast.Load()), [operand], [])
            case ast.Call(ast.Name("max" | "min") as name, [x, axis], []):
                return ast.Call(name, [x], [ast.keyword("axis", axis)])
            case ast.Call(ast.Name() as function):
                function.id = _C._current_op_name(function.id)
        return node


def _parsed(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text.strip())


def _variables(tree: ast.AST, context: type[ast.expr_context]) -> list[ast.Name]:
    called = {each.func for each in ast.walk(tree) if isinstance(each, ast.Call)}
    names = (each for each in ast.walk(tree) if isinstance(each, ast.Name) and each not in called)
    return [each for each in names if isinstance(each.ctx, context)]


def _drop_unused(formula: ast.Module, used: set[str], is_fused: bool, helpers: set[str]) -> None:
    """Removes unused assignments.

    It keeps calls that may have side effects. In a fused op, a helper may assert, and a draw moves
    the random stream on.
    """
    kept: list[ast.stmt] = []
    for line in reversed(formula.body):
        if isinstance(line, ast.Assign) and not any(_variables(t, ast.Load) for t in line.targets):
            targets = [name for each in line.targets for name in _variables(each, ast.Store)]
            for each in targets:
                each.id = each.id if each.id in used else "_"
            calls = [each.func for each in ast.walk(line) if isinstance(each, ast.Call)]
            names = {ast.unparse(each).rpartition(".")[2] for each in calls}
            effects = names & {*helpers, "rand_like"} if is_fused else names
            if all(each.id == "_" for each in targets) and not effects:
                continue
        used = used | {each.id for each in _variables(line, ast.Load)}
        kept.append(line)
    formula.body = kept[::-1]


def _rename(formula: ast.Module, names: dict[str, str]) -> None:
    for each in _variables(formula, ast.expr_context):
        each.id = names.get(each.id, each.id)


def _formulas(entry: dict[str, Any], helpers: set[str]) -> dict[str, object]:
    """The normal forms of the body and the gradient formulas."""
    is_fused = not entry.keys().isdisjoint(_FUSED)
    spelled = _Spelling(is_fused).visit
    texts = entry["backward"] if isinstance(entry.get("backward"), dict) else {}
    rules = {name: spelled(_parsed(text)) for name, text in texts.items()}
    for rule in rules.values():
        _drop_unused(rule, set(), is_fused, helpers)
    # In a rule these win over the body's names.
    outputs = re.findall(r"(\w+)\s*[,)]", entry.get("output", "(Tensor out)"))
    taken = {"grad", *outputs, *(f"grad_{each}" for each in outputs)}
    used = {each.id for rule in rules.values() for each in _variables(rule, ast.Load)} - taken
    # These have a value before the body assigns them, so it matters which one it assigns.
    fixed = {
        "_",
        "pi",
        "inf",
        "nan",
        *re.findall(r"[\w?\]]\s*[\s*&]\s*(\w+)(?=\s*[,=)])", entry.get("args", "")),
    }
    found: dict[str, object] = {}
    for key in entry.keys() & _BODIES:
        _drop_unused(body := spelled(_parsed(entry[key])), used, is_fused, helpers)
        own = [each.id for each in _variables(body, ast.Store) if each.id not in fixed]
        numbers = {name: str(number) for number, name in enumerate(own)}
        _rename(body, numbers)
        for rule in rules.values():
            _rename(rule, {name: numbers[name] for name in numbers.keys() - taken})
        found[key] = ast.dump(body)
    if rules:
        found["backward"] = {name: ast.dump(rule) for name, rule in rules.items()}
    return found


def _meaning(value: Any) -> object:
    """Normalizes a YAML value by dropping comments, spacing, quotes and needless parentheses."""
    if isinstance(value, dict):
        return {key: _meaning(each) for key, each in value.items()}
    if isinstance(value, list):
        return _meaning(value[0]) if len(value) == 1 else list(map(_meaning, value))
    try:
        return ast.dump(_parsed(value))
    except SyntaxError:
        if not re.search(r"^\s*(if|for)\b", value, re.MULTILINE):
            return _TOKEN.findall(value)
        lines = filter(str.strip, value.split("\n"))  # Indentation says where a block ends.
        return [(len(line) - len(line.lstrip()), _TOKEN.findall(line)) for line in lines]


def _item(text: str) -> dict[str, Any]:
    loaded = yaml.load(text.rstrip().removesuffix(","), _Loader)
    (item,) = loaded if isinstance(loaded, list) else [loaded]
    return dict(item)


def _facts(text: str) -> dict[str, object]:
    entry, *items = map(_item, re.split(r"^---\n", text, flags=re.MULTILINE))
    helpers = {item.get("helper", ""): _meaning({**item, "doc": ""}) for item in items}
    if re.search(r"->\s*bool", str(entry.get("dtypes"))):
        entry.pop("backward", None)
    for key in entry.keys() & _RENAMED_NATIVES:
        stored, current = _RENAMED_NATIVES[key]
        entry[key] = re.sub(rf"^\s*{stored}\b", current, entry[key])
    facts = {
        key: _meaning(value) for key, value in entry.items() if key not in _KEYS_WITHOUT_EFFECT
    }
    with suppress(SyntaxError):  # A formula may be an alias.
        facts |= _formulas(entry, set(helpers))
    return {**facts, "helpers": helpers}


def _calls_removed_op(formulas: object) -> bool:
    return not _REMOVED_OPS.isdisjoint(re.findall(r"func=Name\(id='(\w+)'", str(formulas)))


def compute_the_same(stored: str, loaded: str) -> bool:
    try:
        old, new = _facts(stored), _facts(loaded)
    except (AttributeError, MemoryError, RecursionError, TypeError, ValueError, yaml.YAMLError):
        return False
    if ("inplace" in old) != ("inplace" in new):  # That only adds an op, with a name of its own.
        old["inplace"] = new["inplace"] = None
    for key in (*_BODIES, "backward"):
        if key in new and _calls_removed_op(old.get(key)) and not _calls_removed_op(new[key]):
            old |= {key: new[key], "helpers": new["helpers"]}
    return old == new
