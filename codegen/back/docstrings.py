"""Writes the docstrings of ops, in Google style.

An entry supplies the prose. All that follows from its other keys is added here: the types and
defaults of the arguments, the accepted dtypes, broadcasting, and the op's other spellings.
"""

from __future__ import annotations

import re
import textwrap

from ..ir.dtypes import ALL_DTYPES, DTYPE_GROUPS
from ..ir.model import LIBRARY, Base, Body, Entry, Param
from . import python
from .api import OpCode
from .examples import example, operator_expression, source

# This leaves room for the indentation of a method's docstring in the stub file.
WIDTH = 92

_ATTRIBUTES = {
    Base.SCALAR: "A number",
    Base.FLOAT: "A float",
    Base.INT: "An int",
    Base.BOOL: "A bool",
    Base.STR: "A str",
    Base.INTS: "An int or a list of ints",
    Base.REALS: "A float or a list of floats",
    Base.PADDING: 'An int, a list of ints, `"SAME"` or `"VALID"`',
    Base.DTYPE: "A dtype or its name",
}
_DTYPE_SETS = {
    DTYPE_GROUPS["all"]: "any dtype",
    DTYPE_GROUPS["numbers"]: "integers or floats",
    DTYPE_GROUPS["integers"]: "integers",
    DTYPE_GROUPS["floats"]: "floats",
    ("bool",): "bools",
    ("bool", *DTYPE_GROUPS["integers"]): "bools or integers",
    ("bool", *DTYPE_GROUPS["floats"]): "bools or floats",
}
_PLACES = {"top": "gs", "functional": "gs.nn.functional", "method": "Tensor"}
_WORD = re.compile(r"(?:`[^`]*`|\S)+")


def _wrapped(text: str, first: str = "", rest: str = "") -> str:
    """Fills lines up to the width, and breaks none within a `code span`."""
    head, *words = _WORD.findall(text)
    lines = [first + head]
    for word in words:
        if len(lines[-1]) + 1 + len(word) > WIDTH:
            lines.append(rest + word)
        else:
            lines[-1] += " " + word
    return "\n".join(lines)


def _listed(items: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _quoted(names: list[str]) -> str:
    return _listed([f"`{name}`" for name in names])


def meaning_of(entry: Entry, param: Param) -> str:
    """What the entry says of an argument. An op's only tensor, or two operands, need no words."""
    if param.name in entry.documentation.params:
        return entry.documentation.params[param.name]
    if entry.inputs == (param,):
        return "The input." if param.type.base is Base.TENSOR else "The inputs."
    if entry.body.is_fused and len(entry.inputs) == 2 and param in entry.inputs:
        return f"The {('first', 'second')[entry.inputs.index(param)]} operand."
    return ""


def _type_and_default(code: OpCode, param: Param) -> str:
    entry = code.entry
    if param.type.holds_tensors:
        dtypes = ("bool",) if param.name in code.op.conditions else entry.dtypes.of(param.name)
        kind = "A tensor" if param.type.base is Base.TENSOR else "A list of tensors"
        text = f"{'Tensors' if param.variadic else kind} of "
        text += _DTYPE_SETS.get(dtypes) or _listed(list(dtypes), "or")
        pattern = entry.shapes.get(param.name)
        text += f" with the shape `{pattern}`" if pattern else ""
        if entry.body.is_fused and len(entry.inputs) > 1 and not (pattern and pattern.dims):
            text += ", or a bool" if dtypes == ("bool",) else ", or a number"
        text += ", given one by one or as one list" * param.variadic
    else:
        text = _ATTRIBUTES[param.type.base]
        text += ", which is the size of the axis of this name" * (param.name in entry.named_axes)
    if param.type.optional and param.has_default and param.default is None:
        return f"{text}; optional."
    text += ", or `None`" * param.type.optional
    return f"{text}; `{source(param.default)}` by default." if param.has_default else f"{text}."


def arguments(code: OpCode) -> dict[str, str]:
    """The description of each argument, with its type and default."""
    return {
        param.name: f"{meaning_of(code.entry, param)} {_type_and_default(code, param)}".lstrip()
        for param in code.entry.params
    }


def _other_forms(entry: Entry, *, method: bool) -> str:
    """The forms of call that the signature does not show."""
    spellings = entry.spellings
    names = [param.name for param in entry.params[method:]]
    pairs = [f"`{alias}` for `{own}`" for alias, own in spellings.keywords.items() if own in names]
    sentences = [f"As a keyword, you may write {_listed(pairs, 'or')}."] if pairs else []
    if spellings.unpacked:
        sentences.append(f"The ints of `{spellings.unpacked}` may be given one by one.")
    if spellings.overload:
        other = spellings.overload.value
        sentences.append(f"A call with the arguments of `{other}` runs that op instead.")
    if spellings.is_factory:
        sentences.append("It also takes the keywords `device` and `requires_grad`.")
    return " ".join(sentences)


def _result_dtype(code: OpCode, output: Param) -> str:
    """A phrase that follows "has", such as "the dtype of `x`"."""
    entry = code.entry
    own = entry.dtypes.by_result.get(output.name, entry.dtypes.result)
    apart = code.op.conditions | entry.dtypes.integer_inputs
    values = [param.name for param in entry.inputs if param.name not in apart]
    if own in ALL_DTYPES:
        return f"the dtype {own}"
    if own in (param.name for param in entry.params):
        is_tensor = own in (param.name for param in entry.inputs)
        return f"the dtype of `{own}`" if is_tensor else f"the dtype that `{own}` names"
    if own == "float" or not values:
        return "a float dtype"
    if own == "first" or len(values) == 1:
        return f"the dtype of `{values[0]}`"
    return f"the dtype that {_quoted(values)} promote to"


def _result_forms(code: OpCode) -> str:
    """A sentence on the shape and the dtype of each result, from `shapes` and `dtypes`."""
    entry, sentences = code.entry, []
    for output in entry.outputs:
        facts = [_result_dtype(code, output)]
        if entry.shapes:
            facts.insert(0, f"the shape `{entry.shapes[output.name]}`")
        elif entry.body is Body.ELEMENTWISE:
            facts.insert(
                0, "the inputs' broadcast shape" if entry.inputs[1:] else "the input's shape"
            )
        subject = f"`{output.name}`" if len(entry.outputs) > 1 else "The result"
        sentences.append(f"{subject} has {_listed(facts)}.")
    return " ".join(sentences)


def returns(code: OpCode) -> str:
    """What the entry says of the result, and what follows from its body, shapes and dtypes."""
    entry = code.entry
    has_forms = entry.shapes or entry.dtypes.by_result or entry.dtypes.integer_inputs
    if entry.body.is_fused and has_forms and "inplace_only" not in entry.python:
        return f"{entry.documentation.returns} {_result_forms(code)}".lstrip()
    if entry.documentation.returns:
        return entry.documentation.returns
    if "inplace_only" in entry.python:
        return f"{_quoted(list(entry.inplace))}, which holds the new values."
    if entry.body is not Body.ELEMENTWISE:
        return ""
    names = [param.name for param in entry.inputs]
    values = [name for name in names if name not in code.op.conditions] or names
    what = "A tensor"
    if len(entry.outputs) > 1:
        what = f"The tensors {_quoted([output.name for output in entry.outputs])}, each"
    shape = f"the shape of `{names[0]}`"
    if len(names) > 1:
        shape = f"the shape that {_quoted(names)} broadcast to"
    if entry.dtypes.result == "bool":
        return f"{what} of bools with {shape}."
    if entry.dtypes.result == "float":
        return f"{what} of floats with {shape}. Integers and bools give the default float dtype."
    if len(names) == 1:
        return f"{what} with the shape and dtype of `{names[0]}`."
    if entry.dtypes.result == "first" or len(values) == 1:
        return f"{what} with {shape}, and the dtype of `{values[0]}`."
    promoted = "they" if values == names else _quoted(values)
    return f"{what} with {shape}, and the dtype that {promoted} promote to."


def _qualified(function: python.Function) -> list[str]:
    if function.entry.registry != LIBRARY:  # Its module has whatever name the user gives it.
        return [function.name]
    return [f"{owner}.{function.name}" for at, owner in _PLACES.items() if function.is_in(at)]


def _receiver(entry: Entry) -> str:
    """What a method says of the argument that its signature lacks."""
    name = entry.params[0].name
    meaning = entry.documentation.params.get(name, "The input.")
    meaning = re.sub(r"^(The|An?) ", lambda article: article[0].lower(), meaning)
    return f"The tensor that the method is called on is `{name}`: {meaning}"


def _remarks(code: OpCode, function: python.Function) -> str:
    """The op's other spellings, and what is special about its gradient."""
    entry = code.entry
    operands = [param.name for param in entry.params]
    sentences = []
    spellings = _qualified(function)
    spellings += [operator_expression(name, operands) for name in function.operators]
    if len(spellings) > 1:
        sentences.append(f"It is available as {_quoted(spellings)}.")
    methods = entry.method_aliases
    if aliases := ["Tensor." * (name in methods) + name for name in function.signature.aliases]:
        verb = "is an alias" if len(aliases) == 1 else "are aliases"
        sentences.append(f"{_quoted(aliases)} {verb}.")
    if entry.inplace and not function.signature.in_place:
        targets = _quoted(list(entry.inplace))
        sentences.append(f"The in-place variant `{entry.name}_` writes the result into {targets}.")
    if entry.named_axes:
        sentences.append("In the shapes below, axes of one name have one size.")
    if any(len(dim) > 1 for pattern in entry.shapes.values() for dim in pattern.dims):
        sentences.append("Parentheses hold the factors of one axis, the slowest first.")
    if any(pattern.has_batch for pattern in entry.shapes.values()):
        sentences.append("`...` stands for any leading axes, which broadcast.")
    if entry.inputs and not code.is_differentiable:
        sentences.append("The result has no gradient.")
    if entry.surrogate:
        sentences.append("The gradient is a surrogate, not the true derivative.")
    return " ".join(sentences)


def _full(code: OpCode, function: python.Function, prose: str, *, method: bool) -> str:
    described = list(arguments(code).items())[method:]
    described.append(("name", "Ignored. It is accepted for compatibility with Paddle."))
    lines = [_wrapped(f"{name}: {text}", " " * 4, " " * 8) for name, text in described]
    remarks, result = _remarks(code, function), returns(code)
    forms = _other_forms(code.entry, method=method)
    session = example(code, method=method)
    sections = [
        prose,
        _wrapped(_receiver(code.entry)) if method else "",
        remarks and _wrapped(remarks),
        forms and _wrapped(forms),
        "\n".join(["Args:", *lines]),
        result and "Returns:\n" + _wrapped(result, " " * 4, " " * 4),
        session and "Examples:\n" + textwrap.indent(session, " " * 4),
    ]
    return "\n\n".join(filter(None, sections))


def _pointer(function: python.Function, main: python.Function) -> str:
    """What an in-place variant or an alias says in place of the sections of the op itself."""
    entry, name = function.entry, function.signature.name
    sentences = [f"This is an alias of `{name}`."] if function.name != name else []
    if function.signature.in_place and not main.signature.in_place:
        operands = [param.name for param in entry.params]
        targets = _quoted(list(entry.inplace))
        sentences.append(f"It works in place: it writes the result into {targets} and returns it.")
        for operator in function.operators:
            sentences.append(f"So does `{operator_expression(operator, operands)}`.")
    target = next(iter(_qualified(main)), main.name)
    return " ".join([*sentences, f"See `{target}` for the full description."])


def _has_sections(entry: Entry) -> bool:
    """A user's op that has only a `doc` keeps exactly that as its docstring."""
    given = entry.documentation
    stated = bool(given.params or given.returns or given.example)
    return entry.is_public and (entry.registry == LIBRARY or stated)


def docstring(code: OpCode, function: python.Function, *, method: bool = False) -> str:
    """The docstring of one of an op's functions, or of the Tensor method with that name."""
    entry = code.entry
    formula = entry.body_text.value.strip().split("\n")
    prose = entry.doc or f"`{'; '.join(formula)}`"
    if not _has_sections(entry) or function.is_hidden:
        if not function.signature.in_place:
            return prose
        return f"{prose}\n\nWrites the result into {_quoted([*entry.inplace])}, and returns that."
    main = next(each for each in python.functions(entry) if not each.is_hidden)
    if function.name == main.name:
        return _full(code, function, prose, method=method)
    summary = prose.partition("\n\n")[0]
    return f"{summary}\n\n{_wrapped(_pointer(function, main))}"


def builtin_docstring(code: OpCode, function: python.Function, *, method: bool = False) -> str:
    """The docstring after the header from which CPython reads a built-in function's signature."""
    parameters = "$self, /, " * method + function.parameters(method=method)
    return f"{function.name}({parameters})\n--\n\n{docstring(code, function, method=method)}"
