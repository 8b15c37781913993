"""C++ spellings of names, types, literals and signatures."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from ..ir.cpp_reserved import CPP_RESERVED
from ..ir.dtypes import DTYPE_GROUPS
from ..ir.model import Base, Entry, Literal, Param, Type

WIDTH = 100

_TYPES = {
    Base.TENSOR: "Tensor",
    Base.TENSORS: "TensorList",
    Base.SCALAR: "Scalar",
    Base.FLOAT: "double",
    Base.INT: "int64_t",
    Base.BOOL: "bool",
    Base.STR: "std::string_view",
    Base.INTS: "Ints",
    Base.REALS: "Floats",
    Base.PADDING: "Padding",
    Base.DTYPE: "DType",
}
_GROUPS = {"all": "kAllDTypes", "numbers": "kNumbers", "integers": "kIntegers", "floats": "kFloats"}
# The names that generated functions use themselves. An argument of such a name is renamed.
_TAKEN = CPP_RESERVED | frozenset(
    """a args attach backward call check_input count dispatch element_grad expand_to_rows
    export_call exported forward geometry grads in_place in_place_info inferred info
    input_condition input_value io kernel keywords launch make_ref make_view nest node
    outer output_value outputs place_scope recording result results rows rule_scope run
    saved_input saved_inputs saved_output saved_outputs self should_record t to_python
    unrecorded unrecorded_body widen write_through zeros_for""".split()  # noqa: SIM905
)


def identifier(name: str) -> str:
    """The C++ variable for a registry's name. One that could clash gets the suffix `_arg`."""
    clashes = name in _TAKEN or name != name.lower() or re.fullmatch(r"t\d+|.*_(write|kept)", name)
    return f"{name}_arg" if clashes or name.endswith("_arg") else name


def member(name: str, suffix: str = "") -> str:
    """A node's member. An attribute `x_count` must not meet the count of a list `x`."""
    clashes = not suffix and name.endswith(("_count", "_given", "_meta"))
    return f"{identifier(name)}{'_arg' * clashes}{suffix}_"


def value_type(type_: Type) -> str:
    if type_.base is Base.TUPLE:
        return f"std::array<Tensor, {type_.arity}>"
    # An undefined Tensor already stands for None.
    if type_.optional and type_.base is not Base.TENSOR:
        return f"std::optional<{_TYPES[type_.base]}>"
    return _TYPES[type_.base]


def owned_type(type_: Type) -> str:
    return value_type(type_).replace("string_view", "string")


def passed(name: str) -> str:
    """The parameter type for a value of this C++ type: itself, or a const reference."""
    by_value = name in ("Scalar", "double", "int64_t", "bool", "std::string_view", "DType")
    return name if by_value else f"const {name}&"


_ESCAPES = {byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127}
_ESCAPES |= str.maketrans({"\n": "\\n", '"': '\\"', "\\": "\\\\"})


def string(text: str) -> str:
    escaped = text.encode().decode("latin-1").translate(_ESCAPES)
    return '"' + escaped.replace("??", "?\\?").replace("??", "?\\?") + '"'


def string_lines(text: str) -> list[str]:
    """Adjacent literals that spell the text, a line or less in each."""
    pieces = re.findall(r"[^\n]{1,84}\n?|\n", text)
    return [string(piece) for piece in pieces] or ['""']


def comment_lines(text: str) -> list[str]:
    lines = ["".join(c if c.isprintable() else " " for c in line) for line in text.splitlines()]
    # A backslash at the end of a line would continue the comment into the code.
    return [f"// {line}".rstrip() + " //" * line.rstrip().endswith(("\\", "??/")) for line in lines]


def dtype(name: str) -> str:
    camel = name.capitalize().replace("Uint", "UInt").replace("Bfloat", "BFloat")
    return "DType::" + re.sub(r"_(\w+)", lambda match: match[1].upper(), camel)


def dtype_set(names: tuple[str, ...]) -> str:
    group = next((_GROUPS[key] for key, members in DTYPE_GROUPS.items() if members == names), None)
    return group or "{" + ", ".join(map(dtype, names)) + "}"


def number(value: bool | int | float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return {2**63 - 1: "INT64_MAX", -(2**63): "INT64_MIN"}.get(value, str(value))
    if math.isnan(value):
        return "NAN"
    return repr(value).replace("inf", "HUGE_VAL")


def literal(value: Literal, type_: Type) -> str:
    if value is None:
        return "Tensor()" if type_.base is Base.TENSOR else "std::nullopt"
    if isinstance(value, str):
        return dtype(value) if type_.base is Base.DTYPE else string(value)
    if isinstance(value, tuple):
        kind = "Floats" if type_.base is Base.REALS else "Ints"
        return kind + "{" + ", ".join(map(number, value)) + "}"
    return number(value)


def default_value(param: Param) -> str | None:
    """The initializer of an argument's `DefaultValue`. None for no default, or for None."""
    value = param.default
    if value is None:
        return None
    if isinstance(value, tuple):
        kind = "floats" if param.type.base is Base.REALS else "ints"
        return f"{{.is_list = true, .{kind} = {{{', '.join(map(number, value))}}}}}"
    kind = (
        "dtype" if param.type.base is Base.DTYPE else "text" if isinstance(value, str) else "number"
    )
    return f"{{.{kind} = {literal(value, param.type)}}}"


def ops_namespace(registry: str) -> str:
    return f"{registry}::ops"


@dataclass(frozen=True)
class Signature:
    """The C++ function of an op or of its in-place variant."""

    entry: Entry
    name: str

    @property
    def in_place(self) -> bool:
        return self.name != self.entry.name

    @property
    def result(self) -> str:
        return value_type(self.entry.result_type)

    @property
    def info(self) -> str:
        return "in_place_info" if self.in_place else "info"

    @property
    def function(self) -> str:
        return "in_place" if self.in_place else "forward"

    @property
    def aliases(self) -> list[str]:
        if self.in_place:
            return [f"{alias}_" for alias in self.entry.aliases]
        return [] if "inplace_only" in self.entry.python else list(self.entry.aliases)

    def is_target(self, param: Param) -> bool:
        return self.in_place and param.name in self.entry.inplace

    def type_of(self, param: Param) -> str:
        takes_numbers = self.entry.body.is_fused and param.type.base is Base.TENSOR
        return "Operand" if takes_numbers and not self.is_target(param) else value_type(param.type)

    def parameters(self, *, defaults: bool = False) -> str:
        return ", ".join(
            f"{passed(self.type_of(p))} {identifier(p.name)}"
            + (f" = {literal(p.default, p.type)}" if defaults and p.has_default else "")
            for p in self.entry.params
        )

    @property
    def pointer_type(self) -> str:
        """The type of a pointer to the function. Ops of one such type share a Python wrapper."""
        return f"{self.result} (*)({', '.join(passed(self.type_of(p)) for p in self.entry.params)})"

    @property
    def arguments(self) -> str:
        return ", ".join(identifier(param.name) for param in self.entry.params)

    @property
    def declaration(self) -> str:
        return f"{self.result} {self.name}({self.parameters()})"


def signatures(entry: Entry) -> list[Signature]:
    return [Signature(entry, name) for name in entry.call_names]


def _break_position(line: str) -> int | None:
    """Where to break a long line: before the margin, outside strings, in the fewest brackets."""
    best: tuple[int, int] | None = None
    depth = 0
    earliest = len(line) - len(line.lstrip()) + 24
    for token in re.finditer(r'"(?:\\.|[^"\\])*"|[({]|[)}]|, | (?=\? |: |&& |\|\| )', line):
        if token.end() > WIDTH:
            break
        depth += (token[0] in "({") - (token[0] in ")}")
        if token[0] in (", ", " ") and token.end() > earliest and (not best or depth <= best[0]):
            best = (depth, token.end())
    return best[1] if best else None


def wrap_lines(code: str) -> str:
    lines = []
    for line in code.splitlines():
        indent = " " * (len(line) - len(line.lstrip()) + 4)
        while len(line) > WIDTH and not line.lstrip().startswith("//"):
            if (position := _break_position(line)) is None:
                break
            lines.append(line[:position].rstrip())
            line = indent + line[position:]
        lines.append(line)
    return "\n".join(lines) + "\n"
