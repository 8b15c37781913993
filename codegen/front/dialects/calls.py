"""Other libraries' prefixes and names in a formula, and C's logical operators."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from ...diagnostics import Mistake
from ...ir import language, synonyms
from ...ir.model import Body, Entry
from ..source import Edit, Text
from ..syntax import MAX_FORMULA_LENGTH, locate, parse_statements, span
from .characters import in_ascii
from .meanings import QUERIES, difference, method_difference, method_with_indices
from .notation import FLOAT_TYPE, as_python
from .vocabulary import Vocabulary, dtype_name

Parts = Sequence[str | ast.expr]
_RECIPES = synonyms.RECIPES | QUERIES


@dataclass(frozen=True)
class _Rewriter:
    text: Text
    names: Vocabulary

    def _fail(self, node: ast.expr, cause: str) -> NoReturn:
        raise Mistake(locate(self.text, node), cause)

    def _library(self, node: ast.AST) -> str | None:
        """The library whose prefix stands before the last dot, or None if there is no prefix."""
        if not isinstance(node, ast.Attribute):
            return None
        root, *modules = ast.unparse(node).split(".")[:-1]
        if root not in synonyms.LIBRARIES or root in self.names.variables:
            return None
        if not all(module.isidentifier() for module in modules):
            return None  # A method of what a call gives, as in `torch.exp(x).sum()`.
        if not {*modules} <= synonyms.MODULES:
            self._fail(node, f"`{ast.unparse(node)}` is not part of the formula language")
        return synonyms.LIBRARIES[next((m for m in modules if m in ("lax", "libdevice")), root)]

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
        if name in _RECIPES and name not in ops and name not in own:
            self._fail(call, f"there is no op '{name}'; write {_RECIPES[name]}")
        entry = ops.get(name) or ops.get(synonyms.OPS.get(name, ""))
        if entry and name in entry.method_aliases:
            numpys = "for NumPy's, write `repeat_interleave(x, n, axis)`; " * (name == "repeat")
            advice = f"{numpys}for the method's meaning, write `{entry.name}`"
            self._fail(call, f"'{name}' is only a method; {advice}")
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
        is_alias = shown.rpartition(".")[2] in entry.aliases  # `torch.eq` is not `torch.equal`.
        unlike = (
            library == "torch" and not (is_whole or is_alias) and entry.spellings.unlike_pytorch
        )
        origin = "triton" if shown.startswith(("tl.", "triton.")) else library
        if library != "gradsmith" and (unlike := unlike or difference(call, entry, origin) or ""):
            self._fail(call, f"`{shown}` is unlike our op: {unlike}; {advice}")
        same = synonyms.AS_IN_JAX if library == "jax" else synonyms.AS_IN_NUMPY
        is_same = entry.body is Body.ELEMENTWISE or entry.name in same
        if is_same or library in ("torch", "gradsmith"):
            return
        ours = f"{entry.name}({', '.join(param.name for param in entry.params)})"
        self._fail(call, f"`{shown}` may not mean what our `{ours}` does; {advice}")

    def _call(self, node: ast.Call) -> tuple[ast.expr, Parts] | None:
        library = self._library(node.func)
        typed = ast.unparse(node.func).rpartition(".")[2]
        is_free = typed not in self.names.own_ops and typed not in self.names.variables
        if isinstance(node.func, ast.BinOp):
            self._fail(node, "a product needs `*`; write `(...) * (...)`")
        if not library and not isinstance(node.func, ast.Name):
            return self._method(node, node.func) if isinstance(node.func, ast.Attribute) else None
        if re.fullmatch(FLOAT_TYPE, typed) and is_free and len(node.args) == 1:
            word = re.fullmatch(r"(?i)'([-+]?)(inf|nan)(inity)?'", ast.unparse(node.args[0]))
            if word:
                return node, ["(", word[1], self._constant(node, word[2].lower()), ")"]
            return node, ["(1.0 * (", node.args[0], "))"]
        name = self._our_name(node, typed, library)
        if name not in self.names.own_ops and (parts := self._other_form(node, name, library)):
            return parts
        return (node.func, [name]) if library or name != typed else None

    def _method(self, call: ast.Call, node: ast.Attribute) -> tuple[ast.expr, Parts] | None:
        name = node.attr
        if name in self.names.own_ops:
            return None
        if entry := self.names.library.get(name):
            may_differ = name == entry.name and not self.names.is_fused
            if may_differ and (unlike := method_difference(call, entry)):
                advice = f"to call ours as it is, write `{name}({ast.unparse(node.value)}, ...)`"
                self._fail(node, f"`.{name}()` has two meanings: {unlike}; {advice}")
            return None
        if name == "shape" and call.args:
            self._fail(node, f"`.shape` is a list; write {QUERIES['size']}")
        if name in _RECIPES:
            self._fail(node, f"there is no op '{name}'; write {_RECIPES[name]}")
        return (
            (node, ["(", node.value, f").{synonyms.OPS[name]}"]) if name in synonyms.OPS else None
        )

    def _other_form(
        self, call: ast.Call, name: str, library: str | None
    ) -> tuple[ast.expr, Parts] | None:
        """The rewrite for a call whose arguments our op would not take as they are."""
        for each in call.keywords:
            if new := synonyms.ARGUMENTS.get((name, each.arg, ast.unparse(each.value))):
                return each.value, [new]
        match call.args:
            case [_, _] if name == synonyms.LOG:
                self._fail(call, "log() takes no base; write `log2(x)` or `log(x) / log(b)`")
            case [x, axis] if name in language.PAIRWISE and library in ("numpy", "jax"):
                rest = [part for k in call.keywords for part in (f", {k.arg}=", k.value)]
                return call, [f"{name}(", x, ", axis=", axis, *rest, ")"]
            case [ast.Name()] if name in synonyms.FILLED and self.names.body == "elementwise":
                return None if call.keywords else (call, [synonyms.FILLED[name]])
            case [x] if name == synonyms.SQRT and self.names.body == "composite":
                return None if self.names.is_tensor(x) else (call, ["((", x, ") ** 0.5)"])
            case [ast.Constant(int() | float() as x)] if library and self.names.body == "composite":
                with suppress(AttributeError, TypeError, ValueError, OverflowError):
                    return call, [f"({getattr(math, name)(x)!r})"]
        return None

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
            self._fail(node, f"an op has no 'self'; put '{node.attr}' in 'args', and write that")
        if typed in synonyms.CONSTANTS:
            return self._constant(node, synonyms.CONSTANTS[typed])
        return self.names.renamed.get(typed)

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
            case ast.Subscript(value, index) if ast.unparse(index) in ("0", "1"):
                cause = f"here `[{ast.unparse(index)}]` would take a row, so leave it out"
                self._check_not_indices(value, node, cause)
            case ast.Assign([ast.Tuple([_, _]) as pair], value):
                self._check_not_indices(value, pair, "here this call has one result")
        return None

    def _check_not_indices(self, value: ast.expr, node: ast.expr, cause: str) -> None:
        """`x.max(-1)[0]` is the values in PyTorch, and here would be their first row."""
        value = self.names.calls.get(value.id, value) if isinstance(value, ast.Name) else value
        name = method_with_indices(value)
        if not name or name in self.names.own_ops or self.names.is_fused:
            return
        if isinstance(value, ast.Call) and not self._library(value.func):
            self._fail(node, f"{cause}; {self.names.library[name].spellings.unlike_pytorch}")

    def edits(self, node: ast.AST) -> Iterator[Edit]:
        changed, parts = self._rewrite(node) or (None, ())
        if changed:
            whole = span(self.text, changed)
            pieces = [part if isinstance(part, str) else span(self.text, part) for part in parts]
            yield whole.start, whole.stop, pieces
        for child in ast.iter_child_nodes(node) if changed is not node else ():
            is_function = isinstance(node, ast.Call) and child is node.func
            is_name = isinstance(child, ast.Name) or (is_function and self._library(child))
            if child is not changed and not (is_function and is_name):
                yield from self.edits(child)


def _is_mark(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is ...


def translate_formula(text: Text, names: Vocabulary) -> Text:
    """The formula in our own words. It adds the names that the formula assigns to `names`."""
    if len(text.value) > MAX_FORMULA_LENGTH:
        return text
    assigned = re.findall(r"^[\w, ]+(?==(?!=))|(?<=\bfor )\w+", in_ascii(text).value, re.MULTILINE)
    defined = {*names.variables, *re.findall(r"\w+", " ".join(assigned))}
    may_be_matrices = names.body == "composite" and len(names.variables - names.attributes) > 1
    text = as_python(text, defined, may_be_matrices=may_be_matrices)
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
