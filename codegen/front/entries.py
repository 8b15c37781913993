"""Turns the items of a registry file into entries, checking all but their formulas."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..diagnostics import Mistake, Report, unknown
from ..language import BUILTINS, PYTHON_OPERATORS
from ..model import (
    ALL_DTYPES,
    DTYPE_GROUPS,
    TENSOR,
    TENSORS,
    Base,
    Body,
    DTypes,
    Entry,
    Param,
)
from .keys import AMP_CLASSES, KEYS, PLACEMENTS
from .samples import parse_samples
from .signature import check_name, parse_params
from .source import Node, Text, check_key
from .syntax import parse_statements


@dataclass
class Entries:
    by_name: dict[str, Entry] = field(default_factory=dict)
    # Ops too broken to have an entry. A call of one is not reported as a second mistake.
    broken: set[str] = field(default_factory=set)


def _backward(entry: Entry, node: Node) -> Entry:
    if entry.body is Body.COMPOSITE:
        raise Mistake(node.location, "a composite has no 'backward': autograd follows its body")
    if node.is_scalar and node.text("'backward'").value == "none":
        return replace(entry, has_gradient=False)
    if entry.body is Body.VIEW:
        raise Mistake(node.location, "a view's gradient is implied; 'backward' can only be 'none'")
    inputs = [param.name for param in entry.inputs]
    rules = node.mapping("'backward', unless it is 'none',", inputs, "tensor input")
    texts = {name: rule.text("a formula") for name, rule in rules.items()}
    return replace(entry, backward={k: None if t.value == "none" else t for k, t in texts.items()})


def _inplace(entry: Entry, node: Node) -> Entry:
    if entry.body is Body.VIEW:
        raise Mistake(node.location, "a view has no in-place variant")
    targets: list[str] = []
    for text in node.one_or_more("'inplace'"):
        valid = [param.name for param in entry.params if param.type == TENSOR]
        check_key(text, valid, targets, "required tensor input")
        targets.append(text.value)
    if [output.type for output in entry.outputs] != [TENSOR] * len(targets):
        raise Mistake(node.location, "'inplace' must name one input for each Tensor result")
    if len(targets) > 1 and entry.body is Body.COMPOSITE:
        raise Mistake(node.location, "a composite can overwrite only one input")
    return replace(entry, inplace=tuple(targets))


def _dtype_names(text: Text, end: int | None = None) -> tuple[str, ...]:
    names: set[str] = set()
    for word in re.finditer(r"[^\s,]+", text.value[:end]):
        if word[0] not in (*DTYPE_GROUPS, *ALL_DTYPES):
            valid = (*DTYPE_GROUPS, *ALL_DTYPES)
            raise Mistake(text.at(word.start()), unknown("dtype", word[0], valid))
        names.update(DTYPE_GROUPS.get(word[0], (word[0],)))
    if not names:
        raise Mistake(text.at(), "name at least one dtype")
    return tuple(name for name in ALL_DTYPES if name in names)


def _dtypes(entry: Entry, node: Node) -> Entry:
    keys = {"default": node}
    if node.is_mapping:
        keys = node.mapping("'dtypes'", ["default", *(p.name for p in entry.inputs)], "input")
    dtypes = DTypes()
    if "default" in keys:
        text = keys.pop("default").text("'dtypes'")
        accepted, arrow, result = text.value.partition("->")
        if arrow and entry.body is not Body.ELEMENTWISE:
            raise Mistake(text.at(len(accepted)), "only an elementwise op states its result dtype")
        if arrow and result.strip() not in ("float", "bool"):
            cause = unknown("result dtype", result.strip(), ("float", "bool"))
            raise Mistake(text.at(len(accepted) + 2), cause)
        dtypes = DTypes(_dtype_names(text, len(accepted)), result.strip())
    by_input = {name: _dtype_names(value.text("'dtypes'")) for name, value in keys.items()}
    for name, names in by_input.items():
        if entry.body is Body.ELEMENTWISE and names != ("bool",):
            cause = "an elementwise op's inputs promote together; one can only be set to 'bool'"
            raise Mistake(keys[name].location, cause)
    return replace(entry, dtypes=replace(dtypes, by_input=by_input))


def _amp(entry: Entry, node: Node) -> Entry:
    check_key(node.text("'amp'"), AMP_CLASSES, (), "AMP class")
    return replace(entry, amp=node.text("'amp'").value)


def _python(entry: Entry, node: Node) -> Entry:
    if not entry.is_public:
        raise Mistake(node.location, "an op whose name starts with '_' has no place in the API")
    places: list[str] = []
    for text in node.one_or_more("'python'"):
        check_key(text, PLACEMENTS, places, "placement")
        operands = PYTHON_OPERATORS.get(text.value, int(text.value == "method"))
        if [param.type for param in entry.params[:operands]] != [TENSOR] * operands:
            raise Mistake(text.at(), f"'{text.value}' needs {operands} leading Tensor argument(s)")
        if text.value in PYTHON_OPERATORS and not all(
            param.has_default for param in entry.params[operands:]
        ):
            raise Mistake(text.at(), f"'{text.value}' needs defaults for the other arguments")
        if text.value == "inplace_only" and not entry.inplace:
            raise Mistake(text.at(), "'inplace_only' needs an 'inplace' key")
        places.append(text.value)
    return replace(entry, python=tuple(places))


def _aliases(entry: Entry, node: Node) -> Entry:
    texts = node.one_or_more("'aliases'")
    for text in texts:
        check_name(text.value, text.at(), "alias", is_op=True)
    return replace(entry, aliases=tuple(text.value for text in texts))


def _reference(entry: Entry, node: Node) -> Entry:
    text = node.text("'reference'")
    if text.value == "none":
        return replace(entry, reference="")
    *steps, last = parse_statements(text)
    if not isinstance(last, ast.Expr):
        raise Mistake(text.at(), "the last line of 'reference' must be an expression")
    body = ast.Module([*steps, ast.Return(last.value)], [])
    return replace(entry, reference=ast.unparse(body))


# In the order in which they are read: `python` looks at `inplace`.
_OPTIONAL_KEYS: dict[str, Callable[[Entry, Node], Entry]] = {
    "doc": lambda entry, node: replace(entry, doc=node.text("'doc'").value.strip()),
    "backward": _backward,
    "inplace": _inplace,
    "dtypes": _dtypes,
    "amp": _amp,
    "python": _python,
    "aliases": _aliases,
    "reference": _reference,
    "samples": lambda entry, node: replace(entry, samples=parse_samples(node, entry)),
}


def _body(item: Node, keys: dict[str, Node]) -> Body:
    bodies = [body for body in Body if body.value in keys]
    if len(bodies) != 1:
        where = keys[bodies[1].value] if bodies else item
        raise Mistake(where.location, f"needs exactly one of: {', '.join(b.value for b in Body)}")
    if ("infer" in keys) != (bodies[0] is Body.KERNEL):
        raise Mistake(keys.get("infer", item).location, "'kernel' and 'infer' go together")
    return bodies[0]


def _outputs(keys: dict[str, Node], body: Body) -> tuple[Param, ...]:
    if "output" not in keys:
        return (Param("out", TENSOR),)
    text = keys["output"].text("'output'")
    outputs = parse_params(text, "output")
    types = [output.type for output in outputs]
    if not outputs or (types != [TENSORS] and types != [TENSOR] * len(types)):
        raise Mistake(text.at(), "the results must be Tensors, or a single Tensor[]")
    if (types == [TENSORS] and body is Body.ELEMENTWISE) or (
        body is Body.VIEW and types != [TENSOR]
    ):
        raise Mistake(text.at(), f"a '{body.value}' body cannot give these results")
    return outputs


def _essentials(name: str, item: Node, keys: dict[str, Node], registry: str) -> Entry:
    if "args" not in keys:
        raise Mistake(item.location, "needs 'args', as in `args: (Tensor x)`")
    body = _body(item, keys)
    outputs = _outputs(keys, body)
    grads = ["grad"] if len(outputs) == 1 else [f"grad_{output.name}" for output in outputs]
    args = keys["args"].text("'args'")
    params = parse_params(args, "args", ("name", *grads, *(output.name for output in outputs)))
    types = [param.type for param in params if param.type.holds_tensors]
    if body is Body.ELEMENTWISE and (not types or any(t.base is Base.TENSORS for t in types)):
        raise Mistake(args.at(), "an elementwise op takes at least one Tensor, and no Tensor[]")
    if body is Body.VIEW and types != [TENSOR]:
        raise Mistake(args.at(), "a view takes exactly one Tensor")
    return Entry(
        name=name,
        registry=registry,
        location=keys["op"].location,
        yaml=item.as_written(),
        params=params,
        outputs=outputs,
        body=body,
        body_text=keys[body.value].text(f"'{body.value}'"),
        infer=keys["infer"].text("'infer'") if "infer" in keys else None,
        python=() if name.startswith("_") else ("top",),
    )


def _read_item(item: Node, registry: str, entries: Entries, report: Report) -> None:
    pairs = item.pairs("an entry")
    name = next((v.raw.value for k, v in pairs if k.value == "op" and v.is_scalar), "")
    keys: dict[str, Node] = {}
    for key, value in pairs:
        with report.catching(name, item.location):
            check_key(key, KEYS, keys)
            keys[key.value] = value
    entries.broken.add(name)
    if "op" not in keys:
        raise Mistake(item.location, "an entry needs a name, as in `- op: NAME`")
    check_name(keys["op"].text("'op'").value, keys["op"].location, "op name", is_op=True)
    with report.catching(name, item.location):
        if name in BUILTINS:
            raise Mistake(keys["op"].location, "that is the name of a built-in function")
        if first := entries.by_name.get(name):
            cause = f"duplicate op; the first is on line {first.location.line}"
            raise Mistake(keys["op"].location, cause)
        entry = _essentials(name, item, keys, registry)
        for key_name, read in _OPTIONAL_KEYS.items():
            if key_name in keys:
                with report.catching(name, keys[key_name].location):
                    entry = read(entry, keys[key_name])
        entries.by_name[name] = entry


def read_entries(items: list[Node], registry: str, report: Report) -> Entries:
    entries = Entries()
    for item in items:
        with report.catching("", item.location):
            _read_item(item, registry, entries, report)
    owners = {name: name for name in entries.by_name}
    for entry in entries.by_name.values():
        for claim in (*entry.aliases, *(p for p in entry.python if p in PYTHON_OPERATORS)):
            if claim in owners:
                report.add(entry.location, entry.name, f"'{claim}' belongs to op '{owners[claim]}'")
            owners.setdefault(claim, entry.name)
    entries.broken -= entries.by_name.keys()
    return entries
