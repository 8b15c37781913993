"""What a rewrite must know of the names in an entry."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...ir import language, synonyms
from ...ir.dtypes import ALL_DTYPES
from ...ir.model import Entry


@dataclass
class Vocabulary:
    """The names that have a meaning in an entry. None of them is ever rewritten."""

    library: Mapping[str, Entry]  # By call name, and by alias.
    own_ops: set[str]
    variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # The variables that hold no tensor.
    calls: dict[str, ast.expr] = field(default_factory=dict)  # The call that a variable holds.
    renamed: Mapping[str, str] = field(default_factory=dict)  # Other names for the gradients.
    body: str = ""  # The key of the entry's body.

    @property
    def is_fused(self) -> bool:
        return self.body in ("elementwise", "rowwise")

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
            case ast.FunctionDef(name=name) | ast.Assign([ast.Name(id=name)], ast.Lambda()):
                self.own_ops.add(name)
            case (
                ast.Assign([ast.Name(id=name)], value)
                | ast.For(ast.Name(id=name), value)
                | ast.comprehension(ast.Name(id=name), value)
            ) if not self.is_tensor(value):
                self.attributes.add(name)
            case ast.Assign([ast.Name(id=name)], ast.Call() as call):
                self.calls[name] = call
        for child in ast.iter_child_nodes(node):
            self.learn(child)


def dtype_name(word: str) -> str | None:
    """Our name for a dtype such as `torch.half`, `DataType::FLOAT32` or `at::kLong`."""
    prefix, _, name = word.replace("::", ".").rpartition(".")
    name = re.sub("^k(?=[A-Z])", "", name).lower()
    if prefix in ("torch", "at") and name in ("float", "int"):
        name = f"torch.{name}"
    return name if name in ALL_DTYPES else synonyms.DTYPES.get(name)
