"""An op as Python sees it: names, signatures, and type stubs."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from ..ir.dtypes import DTYPE_GROUPS, DTypes
from ..ir.language import PYTHON_ARITHMETIC, PYTHON_OPERATORS
from ..ir.model import LIBRARY, Base, Entry, Literal, Param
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
    if dtypes.result == "first":
        return text + ", and gives a result of the first input's"
    return text + f", and gives a {dtypes.result} result" * bool(dtypes.result)
