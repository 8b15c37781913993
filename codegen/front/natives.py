"""Finds the hand-written C++ functions that entries may name.

An entry does not imply the signature of a shape function or a view, so the generator reads it here.
It converts the call's arguments to those types, and copies the prototype into the generated code.

An entry does imply its kernel's signature, which the linker checks. The kernels that are found here
only tell for which devices a user wrote one, if the entry has no key `devices`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..ir.model import (
    BOOL,
    DTYPE,
    FLOAT,
    INT,
    INTS,
    LIBRARY,
    PADDING,
    REALS,
    SCALAR,
    STR,
    TENSOR,
    TENSORS,
    Base,
    Type,
)

# Comments, literals, attributes and the preprocessor's lines.
_NOISE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])'|\[\[.*?\]\]"""
    r"|^[ \t]*#(?:\\\n|[^\n])*",
    re.DOTALL | re.MULTILINE,
)
_NAMESPACE = re.compile(r"namespace\b ?([\w: ]*)")
_ALIAS = re.compile(r"using (\w+) ?= ?(.+)")
_FUNCTION = re.compile(
    r"(?:template ?<[^>]*> ?)?(?!static|using|typedef)"
    r"([\w:][\w:<>, ]*[ >])(\w+) ?\(((?:[^()]|\([^()]*\))*)\)"
)
_PARAMETER = re.compile(r"(?:<[^>]*>|\{[^}]*\}|\([^)]*\)|[^,])+")

_TYPES = {
    **dict.fromkeys(("Tensor", "Array", "Geometry", "Meta", "Ordered"), TENSOR),
    **dict.fromkeys(("TensorList", "ArrayList", "std::vector<Meta>"), TENSORS),
    **{"Scalar": SCALAR, "double": FLOAT, "int64_t": INT, "bool": BOOL},
    **{"std::string_view": STR, "Ints": INTS, "Floats": REALS, "Padding": PADDING, "DType": DTYPE},
}


@dataclass(frozen=True)
class Native:
    """One C++ function in the registry's types. None stands for a type that it has no word for."""

    result: Type | None
    params: tuple[Type | None, ...]
    required: int
    declaration: str = field(compare=False)

    def __str__(self) -> str:
        return f"({', '.join(str(type_ or '...') for type_ in self.params)})"


Overloads = Mapping[str, list[Native]]


@dataclass(frozen=True)
class Natives:
    """The functions that were found, by role.

    A role is None if no source had a function of it, and names in that role are then not checked.
    """

    shapes: Overloads | None = None
    views: Overloads | None = None
    primitives: Overloads | None = None
    # The registry's own, by the namespace of their device: "cpu", "cuda" or "portable".
    kernels: Mapping[str, Overloads] = field(default_factory=dict)
    # The C++ that declares each shape or view function, by a name such as "gs::views::flip".
    prototypes: Mapping[str, list[str]] = field(default_factory=dict)


def _unqualified(text: str) -> str:
    return re.sub(r"(?:::)?\bgs::|\bstd::(?=int64_t)", "", text)


def _type(declaration: str, aliases: Mapping[str, str]) -> Type | None:
    words = re.findall(r"[\w:]+(?:<.*>)?", _unqualified(declaration.partition("=")[0]))
    name = next((word for word in words if word not in ("const", "inline")), "")
    name = aliases.get(name, name)
    if several := re.fullmatch(r"std::array<(?:Meta|Ordered), *(\d+)>", name):
        return Type(Base.TUPLE, arity=int(several[1]))
    if optional := re.fullmatch(r"std::optional<(.*)>", name):
        inner = _TYPES.get(optional[1])
        return inner and replace(inner, optional=True)
    return _TYPES.get(name)


def _statements(text: str) -> Iterator[tuple[list[str], str]]:
    """Yields each declaration at namespace scope, up to its `;` or its body.

    Each comes with the names of its enclosing namespaces. An unnamed namespace has an empty name.
    """
    text = _NOISE.sub(" ", text)
    opened: list[list[str]] = []
    start = depth = 0
    for token in re.finditer(r"[(){};]", text):
        if depth > 0 or token[0] == "(":
            depth += (token[0] in "({") - (token[0] in ")}")
            start = token.end() if depth == 0 and token[0] == "}" else start
            continue
        statement, start = " ".join(text[start : token.start()].split()), token.end()
        if token[0] == "}":
            opened = opened[:-1]
        elif token[0] == "{" and (namespace := _NAMESPACE.fullmatch(statement)):
            opened.append(namespace[1].replace(" ", "").split("::"))
            statement = ""
        else:
            depth = int(token[0] == "{")
        yield [name for names in opened for name in names], statement


def _role(names: list[str], registry: str) -> str | None:
    match names:
        case [owner, "shapes" | "views" | "math" as role] if owner in (registry, LIBRARY):
            return role
        case [owner, "cpu" | "cuda" | "portable" as device, "kernels"] if owner == registry:
            return device
    return None


def library_headers(kernels: Path) -> list[Path]:
    """The headers in the library's `kernels` folder that declare what any entry may call."""
    shared = ("math/scalar.h", "shapes/common.h", "view/views.h")
    return [*(kernels / name for name in shared), *sorted(kernels.glob("*/shapes.h"))]


def scan_natives(paths: Iterable[Path], registry: str) -> Natives:
    """Reads C++ sources, and takes each function's role from its namespace."""
    inherited: dict[str, dict[str, list[Native]]] = {}
    own: dict[str, dict[str, list[Native]]] = {}
    prototypes: dict[str, list[str]] = {}
    for path in paths:
        aliases: dict[str, str] = {}
        for names, statement in _statements(path.read_text("utf-8-sig", errors="replace")):
            if alias := _ALIAS.fullmatch(_unqualified(statement)):
                aliases[alias[1]] = alias[2]
            role = _role(names, registry)
            if role is None or not (function := _FUNCTION.match(statement)):
                continue
            declarations = _PARAMETER.findall(function[3])
            types = tuple(_type(each, aliases) for each in declarations)
            required = sum("=" not in each for each in declarations)
            table = (own if names[0] == registry else inherited).setdefault(role, {})
            native = Native(_type(function[1], aliases), types, required, function[0])
            table.setdefault(function[2], []).append(native)
            if role in ("shapes", "views"):
                used = [name for name in aliases if re.search(rf"\b{name}\b", function[0])]
                known = [f"using {name} = {aliases[name]}" for name in used]
                qualified = "::".join([*names, function[2]])
                prototypes.setdefault(qualified, []).extend([*known, function[0]])
    tables = {role: inherited.get(role, {}) | own.get(role, {}) for role in inherited | own}
    return Natives(
        shapes=tables.pop("shapes", None),
        views=tables.pop("views", None),
        primitives=tables.pop("math", None),
        kernels=tables,
        prototypes=prototypes,
    )
