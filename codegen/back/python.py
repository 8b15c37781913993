"""An op as Python sees it: names, signatures, and type stubs."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from ..ir.dtypes import ALL_DTYPES, DTYPE_GROUPS, DTypes
from ..ir.language import PYTHON_ARITHMETIC, PYTHON_OPERATORS
from ..ir.model import LIBRARY, Base, Entry, Literal, Param, Registry
from . import cpp

# Stubs name builtins through their module, because ops hide names such as `bool` and `list`.
_ANNOTATIONS = {
    "Tensor": "Tensor",
    "Operand": "_Operand",
    "TensorList": "Sequence[Tensor]",
    "Scalar": "_Number",
    "double": "_Number",
    "int64_t": "SupportsIndex",
    "bool": "builtins.bool",
    "std::string_view": "builtins.str",
    "Ints": "_Ints",
    "Floats": "_Number | Sequence[_Number]",
    "Padding": "_Ints | builtins.str",
    "DType": "_DTypeLike",
}
_BLOCK_MARKER = re.compile(r"^ *(?:(?=[-+]( |$)|[-= ]*[-=] *$)|\d+(?=[.)]( |$)))", re.MULTILINE)


def literal(value: Literal) -> str:
    if isinstance(value, float) and math.isinf(value):
        return "1e999" if value > 0 else "-1e999"
    return ascii(list(value) if isinstance(value, tuple) else value)


def docstring(text: str) -> str:
    return '"""' + text.replace("\\", "\\\\").replace('"', '\\"') + '"""'


def markdown(text: str) -> str:
    """Escapes all markup but `code spans`."""
    parts = re.split(r"(`[^`\n]+`)", text)
    parts[::2] = [re.sub(r"([\\`*_<>\[\]{}|#&~])", r"\\\1", part) for part in parts[::2]]
    # At the start of a line, these begin a list, a rule or the underline of a heading.
    return _BLOCK_MARKER.sub(r"\g<0>\\", "".join(parts))


@dataclass(frozen=True)
class Function:
    """One Python name for an op or its in-place variant."""

    signature: cpp.Signature
    name: str

    @property
    def entry(self) -> Entry:
        return self.signature.entry

    @property
    def is_hidden(self) -> bool:
        return "inplace_only" in self.entry.python and not self.signature.in_place

    def is_in(self, place: str) -> bool:
        if place != "method" and self.name.removesuffix("_") in self.entry.method_aliases:
            return False
        return place in self.entry.python and not self.is_hidden

    @property
    def operators(self) -> list[str]:
        names = [place for place in self.entry.python if place in PYTHON_OPERATORS]
        if self.name != self.signature.name:
            return []
        if self.signature.in_place:
            return [f"__i{name[2:]}" for name in names if name in PYTHON_ARITHMETIC]
        return names

    @property
    def stub_operators(self) -> list[tuple[str, str]]:
        """Each special method with its parameters, the reflected ones too."""
        reflected = [f"__r{name[2:]}" for name in self.operators if name in PYTHON_ARITHMETIC]
        methods = []
        for name in self.operators + reflected:
            other = "builtins.object" if name in ("__eq__", "__ne__") else "_Operand"
            methods.append(
                (name, "" if PYTHON_OPERATORS.get(name) == 1 else f", other: {other}, /")
            )
        return methods

    def _annotation(self, param: Param) -> str:
        required = Param(param.name, param.type.required)
        return _ANNOTATIONS[self.signature.type_of(required)] + " | None" * param.type.optional

    def parameters(self, *, method: bool = False, typed: bool = False) -> str:
        parts = []
        for param in self.entry.params[method:]:
            default = (
                (" = " if typed else "=") + literal(param.default) if param.has_default else ""
            )
            parts.append(param.name + f": {self._annotation(param)}" * typed + default)
        name = "name: builtins.str | None = None" if typed else "name=None"
        for param in self.entry.params[-1:]:
            if param.variadic:
                parts[-1] = f"*{param.name}" + ": Tensor | Sequence[Tensor]" * typed
                return ", ".join([*parts, name])
        return ", ".join([*parts, "*", name])

    def _respelled(self, *, method: bool, unpacked: bool) -> str:
        """Typed parameters that add the other keywords, and perhaps take a list's ints one by one.

        An argument with an alias gets a default, since the caller may give the alias in its place.
        """
        spellings = self.entry.spellings
        params = {param.name: param for param in self.entry.params[method:]}
        parts, has_star, has_default = [], False, False
        for param in params.values():
            if unpacked and param.name == spellings.unpacked:
                parts.append(f"*{param.name}: SupportsIndex")
                has_star = True
            elif param.variadic:
                parts.append(f"*{param.name}: Tensor | Sequence[Tensor]")
                has_star = True
            else:
                has_default |= param.has_default or param.name in spellings.keywords.values()
                parts.append(f"{param.name}: {self._annotation(param)}" + " = ..." * has_default)
        parts += [] if has_star else ["*"]
        for alias, name in spellings.keywords.items():
            if name in params and not (unpacked and name == spellings.unpacked):
                parts.append(f"{alias}: {self._annotation(params[name])} = ...")
        if spellings.is_factory:
            parts.append("device: _PlaceLike | None = None, requires_grad: builtins.bool = False")
        return ", ".join([*parts, "name: builtins.str | None = None"])

    def other_forms(self, registry: Registry, *, method: bool = False) -> list[tuple[str, str]]:
        """The typed parameters and the result of each form of call beyond the op's signature."""
        spellings = self.entry.spellings
        names = [param.name for param in self.entry.params[method:]]
        forms = []
        if spellings.is_factory or any(name in names for name in spellings.keywords.values()):
            forms.append((self._respelled(method=method, unpacked=False), self.returns))
        if spellings.unpacked:
            forms.append((self._respelled(method=method, unpacked=True), self.returns))
        if spellings.overload:
            other = functions(registry.ops[spellings.overload.value].entry)[0]
            forms.append((other._respelled(method=method, unpacked=False), other.returns))
        return forms

    @property
    def spelling_fields(self) -> str:
        """The C++ initializers of the wrapper's `Spellings`. Aliases share those of their op."""
        spellings = self.entry.spellings
        pairs = " ".join(f"{alias}={name}" for alias, name in spellings.keywords.items())
        fields = {
            "keywords": pairs and cpp.string(pairs),
            "unpacked": spellings.unpacked and cpp.string(spellings.unpacked),
            "is_factory": spellings.is_factory and "true",
            "overload": spellings.overload and cpp.string(spellings.overload.value),
            "unlike_pytorch": spellings.unlike_pytorch and cpp.string(spellings.unlike_pytorch),
        }
        if self.name != self.signature.name:
            return ""
        return ", ".join(f".{name} = {value}" for name, value in fields.items() if value)

    @property
    def returns(self) -> str:
        outputs = self.entry.outputs
        if self.entry.result_type.gaps:
            return "Any"  # A tensor or a tuple, as the arguments decide.
        if len(outputs) > 1:
            return f"builtins.tuple[{', '.join(['Tensor'] * len(outputs))}]"
        return "builtins.list[Tensor]" if outputs[0].type.base is Base.TENSORS else "Tensor"


def wrapped_signatures(entry: Entry) -> list[cpp.Signature]:
    """The op's C++ functions that get a Python wrapper.

    A private op of the library gets one only if its entry says that Python calls it. Every op of a
    user's registry gets one, since the user's own Python code may call it.
    """
    is_called = entry.is_public or "python" in entry.called_from or entry.registry != LIBRARY
    return cpp.signatures(entry) if is_called else []


def functions(entry: Entry) -> list[Function]:
    """Every name under which Python can call the op or its in-place variant."""
    return [
        Function(signature, name)
        for signature in wrapped_signatures(entry)
        for name in (signature.name, *signature.aliases)
    ]


def dtype_summary(dtypes: DTypes) -> str:
    def names(members: tuple[str, ...]) -> str:
        group = next((name for name, each in DTYPE_GROUPS.items() if each == members), None)
        return "every dtype" if group == "all" else group or ", ".join(members)

    text = names(dtypes.accepted)
    text += "".join(f" (`{name}`: {names(members)})" for name, members in dtypes.by_input.items())
    if dtypes.by_result:
        own = [
            f"`{name}` in {dtype}" if dtype in ALL_DTYPES else f"`{name}` in the dtype of `{dtype}`"
            for name, dtype in dtypes.by_result.items()
        ]
        text += f", gives {' and '.join(own)}"
    if dtypes.result == "first":
        return text + ", and gives a result of the first input's"
    return text + f", and gives a {dtypes.result} result" * bool(dtypes.result)
