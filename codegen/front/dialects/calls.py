"""Other libraries' prefixes and names in a formula, and C's logical operators."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from ...diagnostics import Mistake
from ...ir import language, synonyms
from ...ir.dtypes import ALL_DTYPES
from ...ir.model import Body, Entry
from ..source import Edit, Text
from ..syntax import MAX_FORMULA_LENGTH, locate, parse_statements, span
from .characters import in_ascii
from .notation import as_python

Parts = Sequence[str | ast.expr]


@dataclass
class Vocabulary:
    """The names that have a meaning in an entry. None of them is ever rewritten."""

    library: Mapping[str, Entry]  # By call name, and by alias.
    own_ops: set[str]
    variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # The variables that hold no tensor.
    floats: set[str] = field(default_factory=set)  # A composite's inputs that can only be floats.
    renamed: Mapping[str, str] = field(default_factory=dict)  # Other names for the gradients.
    may_be_matrices: bool = False

    def is_tensor(self, node: ast.AST) -> bool:
        """A guess, which is enough: after a wrong one, the formula fails its type check."""
        match node:
            case ast.Name(id=name):
                return name in self.variables - self.attributes or name in self.renamed
            case ast.Attribute() | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return False
            case ast.Call(func=function) if ast.unparse(function) not in ("int", "float"):
                return ast.unparse(function).rpartition(".")[2] not in (*language.BUILTINS, "range")
        return any(map(self.is_tensor, ast.iter_child_nodes(node)))

    def learn(self, node: ast.AST) -> None:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                self.variables.add(name)
                self.floats.discard(name)
            case ast.FunctionDef(name=name) | ast.Assign([ast.Name(id=name)], ast.Lambda()):
                self.own_ops.add(name)
            case (
                ast.Assign([ast.Name(id=name)], value)
                | ast.For(ast.Name(id=name), value)
                | ast.comprehension(ast.Name(id=name), value)
            ) if not self.is_tensor(value):
                self.attributes.add(name)
        for child in ast.iter_child_nodes(node):
            self.learn(child)


def dtype_name(word: str) -> str | None:
    """Our name for a dtype such as `torch.half`, `DataType::FLOAT32` or `at::kLong`."""
    prefix, _, name = word.replace("::", ".").rpartition(".")
    name = re.sub("^k(?=[A-Z])", "", name).lower()
    if prefix in ("torch", "at") and name in ("float", "int"):
        name = f"torch.{name}"
    return name if name in ALL_DTYPES else synonyms.DTYPES.get(name)


@dataclass(frozen=True)
class _Rewriter:
    text: Text
    names: Vocabulary

    def _fail(self, node: ast.expr, cause: str) -> NoReturn:
        raise Mistake(locate(self.text, node), cause)

    def _library(self, node: ast.expr) -> str | None:
        """The library whose prefix stands before the last dot, or None if there is no prefix."""
        root, *modules = ast.unparse(node).split(".")[:-1] or [""]
        if root not in synonyms.LIBRARIES or root in self.names.variables:
            return None
        if not all(module.isidentifier() for module in modules):
            return None  # A method of what a call gives, as in `torch.exp(x).sum()`.
        if not {*modules} <= synonyms.MODULES:
            self._fail(node, f"`{ast.unparse(node)}` is not part of the formula language")
        return (
            "lax"
            if "lax" in modules
            else "c"
            if "libdevice" in modules
            else synonyms.LIBRARIES[root]
        )

    def _our_name(self, call: ast.Call, name: str, library: str | None) -> str:
        own, ops = self.names.own_ops, self.names.library
        shown = ast.unparse(call.func).replace("cmath.", "std::")
        if not library and (name in own or name in language.BUILTINS):
            return name
        if not library and name in self.names.variables and name not in ops:
            self._fail(call, f"'{name}' is no function; for a product, write `{name} * (...)`")
        bare, known = re.sub("^__|f$", "", name), (ops, synonyms.OPS, synonyms.RECIPES)
        if not any(name in each for each in known) and any(bare in each for each in known):
            name, library = bare, "c"
        if advice := synonyms.DIFFERENT.get((library or "", name)):
            self._fail(call, f"`{shown}` has another meaning here; write {advice}")
        if name in synonyms.RECIPES and name not in ops and name not in own:
            self._fail(call, f"there is no op '{name}'; write {synonyms.RECIPES[name]}")
        entry = ops.get(name) or ops.get(synonyms.OPS.get(name, ""))
        if entry and name not in entry.call_names:
            name = entry.name
        if library and name in language.PAIRWISE and len(call.args) == 2:
            is_pairwise = library in ("c", "lax", "math") or self.names.is_tensor(call.args[1])
            if is_pairwise and library not in ("numpy", "jax"):
                entry = ops[name := language.PAIRWISE[name]]
        if name in own:
            cause = f"`{shown}` is the library's, but here '{name}' is this file's own op"
            self._fail(call, f"{cause}; rename that op, or write `{name}` to call it")
        if entry and library:
            self._check_same_meaning(call, shown, entry, library)
        return name

    def _check_same_meaning(self, call: ast.Call, shown: str, entry: Entry, library: str) -> None:
        advice = f"to call it as it is, write `{entry.name}` with no prefix"
        is_whole = entry.name in language.PAIRWISE and len(call.args) + len(call.keywords) == 1
        if library == "torch" and entry.spellings.unlike_pytorch and not is_whole:
            cause = f"`{shown}` is unlike our op: {entry.spellings.unlike_pytorch}"
            self._fail(call, f"{cause}; {advice}")
        same = synonyms.AS_IN_JAX if library == "jax" else synonyms.AS_IN_NUMPY
        if (
            library in ("torch", "gradsmith")
            or entry.body is Body.ELEMENTWISE
            or entry.name in same
        ):
            return
        ours = f"{entry.name}({', '.join(param.name for param in entry.params)})"
        self._fail(call, f"`{shown}` may not mean what our `{ours}` does; {advice}")

    def _call(self, node: ast.Call) -> tuple[ast.expr, Parts] | None:
        library = self._library(node.func) if isinstance(node.func, ast.Attribute) else None
        if not library and not isinstance(node.func, ast.Name):
            return None
        typed = ast.unparse(node.func).rpartition(".")[2]
        if typed == "float" and typed not in self.names.own_ops and len(node.args) == 1:
            word = re.fullmatch(r"(?i)'([-+]?)(inf|nan)(inity)?'", ast.unparse(node.args[0]))
            if word:
                return node, ["(", word[1], self._constant(node, word[2].lower()), ")"]
            return node, ["(1.0 * (", node.args[0], "))"]
        name = self._our_name(node, typed, library)
        if name == synonyms.LOG and len(node.args) == 2 and name not in self.names.own_ops:
            self._fail(node, "log() has no base; write `log2(x)`, `log10(x)` or `log(x) / log(b)`")
        if library in ("numpy", "jax") and name in language.PAIRWISE and len(node.args) == 2:
            return node, [
                f"{name}(",
                node.args[0],
                ", axis=",
                node.args[1],
                ", ",
                *_keywords(node),
                ")",
            ]
        return (node.func, [name]) if library or name != typed else None

    def _constant(self, node: ast.expr, name: str) -> str:
        if name in self.names.variables:
            self._fail(node, f"here '{name}' is this entry's own; rename it to use the constant")
        return name

    def _value(self, node: ast.Name | ast.Attribute) -> str | None:
        typed = ast.unparse(node)
        if isinstance(node, ast.Attribute) and self._library(node):
            if dtype := dtype_name(typed):
                return f'"{dtype}"'
            if new := {**synonyms.CONSTANTS, **synonyms.MODULE_CONSTANTS}.get(node.attr):
                return self._constant(node, new)
            self._fail(node, f"`{typed}` is no constant of the formula language")
        if typed.partition(".")[0] in (*self.names.variables, *language.CONSTANTS):
            return None
        if typed == "e":
            self._fail(node, "unknown name 'e'; write a power of e as `exp(x)`, or e as `math.e`")
        if isinstance(node, ast.Attribute) and typed == f"self.{node.attr}":
            self._fail(
                node, f"an op has no 'self'; put '{node.attr}' in 'args', and use it by name"
            )
        new = self.names.renamed.get(typed)
        return (
            self._constant(node, synonyms.CONSTANTS[typed]) if typed in synonyms.CONSTANTS else new
        )

    def _rewrite(self, node: ast.AST) -> tuple[ast.expr, Parts] | None:
        """The node, or the part of it, that must change, and what to put there."""
        is_tensor = self.names.is_tensor
        match node:
            case ast.Call():
                return self._call(node)
            case ast.Name(ctx=ast.Load()) | ast.Attribute() if new := self._value(node):
                return node, [new]
            case ast.UnaryOp(ast.Invert(), ast.UnaryOp(ast.UAdd(), a)):
                return node, [f"{language.NOT}(", a, ")"] if is_tensor(a) else ["(not (", a, "))"]
            case ast.IfExp(ast.Tuple([mark, a]), test, b) if _is_mark(mark):
                if is_tensor(test):
                    return node, [f"{language.WHERE}(", test, ", ", a, ", ", b, ")"]
                return node, ["(", a, ") if (", test, ") else (", b, ")"]
            case ast.BoolOp(op, values) if any(map(_is_mark, values)):
                word = "and" if isinstance(op, ast.And) else "or"
                first, *rest = (value for value in values if not _is_mark(value))
                if is_tensor(node):
                    more: Parts = [part for value in rest for part in (", ", value, ")")]
                    return node, [f"logical_{word}(" * len(rest), first, *more]
                more = [part for value in rest for part in (f") {word} (", value)]
                return node, ["(", first, *more, ")"]
            case ast.BinOp(left, ast.BitXor(), right) if any(map(self._is_float, (left, right))):
                self._fail(
                    node, "here '^' works on bits, and a float has none; a power is written **"
                )
        return None

    def _is_float(self, node: ast.expr) -> bool:
        """Whether this is arithmetic on a float input, as the left side of `2 * x ^ 3` is."""
        if isinstance(node, ast.BinOp):
            return self._is_float(node.left) or self._is_float(node.right)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return self._is_float(node.operand)
        return isinstance(node, ast.Name) and node.id in self.names.floats

    def edits(self, node: ast.AST) -> Iterator[Edit]:
        changed, parts = self._rewrite(node) or (None, ())
        if changed:
            whole = span(self.text, changed)
            pieces = [part if isinstance(part, str) else span(self.text, part) for part in parts]
            yield whole.start, whole.stop, pieces
        for child in ast.iter_child_nodes(node) if changed is not node else ():
            is_function = isinstance(node, ast.Call) and child is node.func
            if child is not changed and not (is_function and isinstance(child, ast.Name)):
                yield from self.edits(child)


def _is_mark(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is ...


def _keywords(call: ast.Call) -> Parts:
    return [part for each in call.keywords for part in (f"{each.arg}=", each.value, ", ")]


def translate_formula(text: Text, names: Vocabulary) -> Text:
    """The formula in our own words. It adds the names that the formula assigns to `names`."""
    if len(text.value) > MAX_FORMULA_LENGTH:
        return text
    assigned = re.findall(r"^[\w, ]+(?==(?!=))|(?<=\bfor )\w+", in_ascii(text).value, re.MULTILINE)
    defined = {*names.variables, *re.findall(r"\w+", " ".join(assigned))}
    text = as_python(text, defined, may_be_matrices=names.may_be_matrices)
    while True:  # An outer rewrite leaves those inside it to the next round.
        try:
            tree = ast.Module(parse_statements(text), [])
        except Mistake:
            names.variables |= defined
            return text  # The checker reports this, along with the entry's other mistakes.
        names.learn(tree)
        edits = sorted(_Rewriter(text, names).edits(tree), key=lambda edit: edit[0])
        if (edited := text.edited(edits)) is text:
            return text
        text = edited
