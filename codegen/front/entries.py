"""Turns the items of a registry file into entries, checking all but their formulas."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ..diagnostics import AlreadyReported, Mistake, Report, check_each, nearest, unknown
from ..ir.language import BUILTINS, PYTHON_OPERATORS
from ..ir.model import BOOL, CALLERS, LIBRARY, TENSOR, TENSORS, Base, Body, Entry, Param, Registry
from ..ir.spellings import Spellings
from . import documentation, spellings
from .dtypes import read_dtypes
from .handwritten import read_devices
from .keys import AMP_CLASSES, KEYS, PLACEMENTS, SHARD_RULES
from .reference import parse_reference
from .rules import read_backward
from .samples import parse_samples
from .shapes import read_shapes
from .signature import check_name, parse_params
from .source import Node, Text, check_key

_USUAL_TRAINING_FLAG = "training"  # The default of the key `training_flag`.
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _flag(node: Node, key: str) -> bool:
    text = node.text(f"'{key}'")
    if text.value.lower() not in _FLAGS:
        raise Mistake(text.at(), f"'{key}' is true or false")
    return _FLAGS[text.value.lower()]


def _overflows(entry: Entry, node: Node) -> Entry:
    if entry.body is not Body.ELEMENTWISE or not entry.backward:
        cause = "'overflows' goes with 'elementwise' and 'backward'; a derived gradient needs none"
        raise Mistake(node.location, cause)
    return replace(entry, overflows=_flag(node, "overflows"))


def _update(entry: Entry, node: Node) -> Entry:
    update = _flag(node, "update")
    fits = entry.body is Body.ELEMENTWISE and entry.inplace and not entry.dtypes.computes_integers
    if update and not fits:
        raise Mistake(node.location, "'update' goes with 'elementwise' on floats, and 'inplace'")
    return replace(entry, update=update)


def _multi_tensor(entry: Entry, node: Node) -> Entry:
    if entry.registry != LIBRARY or entry.body is not Body.ELEMENTWISE:
        cause = "only the library's elementwise ops have 'multi_tensor'; 'update' implies it"
        raise Mistake(node.location, cause)
    return replace(entry, multi_tensor=_flag(node, "multi_tensor"))


def _training_flag(entry: Entry, node: Node) -> Entry:
    text = node.text("'training_flag'")
    if text.value == "none":
        return replace(entry, training_flag=None)
    flags = [param.name for param in entry.params if param.type == BOOL]
    if text.value not in flags:
        raise Mistake(text.at(), unknown("bool argument", text.value, [*flags, "none"]))
    return replace(entry, training_flag=text.value)


def _validates(entry: Entry, node: Node) -> Entry:
    types = [param.type for param in (*entry.params[:1], *entry.outputs)]
    if entry.body is not Body.KERNEL or types != [TENSOR, TENSOR]:
        cause = "'validates' goes with a 'kernel' whose one result is its first argument"
        raise Mistake(node.location, cause)
    return replace(entry, validates=_flag(node, "validates"))


def _rounds_midway(entry: Entry, node: Node) -> Entry:
    if entry.body is not Body.KERNEL:
        raise Mistake(node.location, "'rounds_midway' goes with 'kernel'")
    return replace(entry, rounds_midway=_flag(node, "rounds_midway"))


def _axis(entry: Entry, node: Node) -> Entry:
    if entry.body is not Body.ROWWISE:
        raise Mistake(node.location, "'axis' goes with 'rowwise'")
    if entry.shapes:
        raise Mistake(node.location, "with 'shapes' each call names its axis; delete 'axis'")
    text = node.text("'axis'")
    valid = [p.name for p in entry.params if p.type.base in (Base.INT, Base.INTS)]
    if text.value not in valid:
        cause = f"'axis' names an argument of type int or int[], and '{text.value}' is none"
        advice = "add one to 'args', as in `int axis = -1`, and write `axis: axis`"
        if valid:
            meant = nearest(text.value, valid)
            advice = f"did you mean '{meant}'?" if meant else f"it has: {', '.join(valid)}"
        raise Mistake(text.at(), f"{cause}; {advice}")
    return replace(entry, axis=text.value)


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


def _amp(entry: Entry, node: Node) -> Entry:
    check_key(node.text("'amp'"), AMP_CLASSES, (), "AMP class")
    return replace(entry, amp=node.text("'amp'").value)


def _shard(entry: Entry, node: Node) -> Entry:
    rule = node.text("'shard'")
    check_key(rule, SHARD_RULES, (), "shard rule")
    if rule.value == "matmul" and len(entry.inputs) not in (2, 3):
        raise Mistake(node.location, "the rule 'matmul' is for two factors, and perhaps a bias")
    return replace(entry, shard=rule.value)


def _check_placement(entry: Entry, text: Text) -> None:
    place = text.value
    operands = PYTHON_OPERATORS.get(place, int(place == "method"))
    if [param.type for param in entry.params[:operands]] != [TENSOR] * operands:
        raise Mistake(text.at(), f"'{place}' needs {operands} leading Tensor argument(s)")
    others = entry.params[operands:]
    if place in PYTHON_OPERATORS and not all(param.has_default for param in others):
        raise Mistake(text.at(), f"'{place}' needs defaults for the other arguments")
    if place == "method" and any(param.name == "self" for param in others):
        raise Mistake(text.at(), "only a method's first argument can be named 'self'")


def _python(entry: Entry, node: Node) -> Entry:
    if not entry.is_public:
        raise Mistake(node.location, "an op whose name starts with '_' has no place in the API")
    places: list[str] = []

    def add(text: Text) -> None:
        check_key(text, PLACEMENTS, places, "placement")
        _check_placement(entry, text)
        places.append(text.value)

    texts = node.one_or_more("'python'")
    check_each(texts, add)
    if not set(places) - {"inplace_only"}:
        raise Mistake(node.location, "'python' needs a place, such as 'top' or 'method'")
    operators = tuple(text for text in texts if text.value in PYTHON_OPERATORS)
    return replace(entry, python=tuple(places), claims=entry.claims + operators)


def _aliases(entry: Entry, node: Node) -> Entry:
    texts = tuple(node.one_or_more("'aliases'"))
    names = tuple(replace(text, value=text.value.removeprefix("Tensor.")) for text in texts)
    check_each(names, lambda name: check_name(name.value, name.at(), "alias", is_op=True))
    methods = [name for name, text in zip(names, texts, strict=True) if name.value != text.value]
    if methods and "method" not in entry.python:
        raise Mistake(methods[0].at(), "an alias on 'Tensor' needs 'method' under 'python'")
    return replace(
        entry,
        aliases=tuple(name.value for name in names),
        method_aliases=tuple(name.value for name in methods),
        claims=entry.claims + names,
    )


def _factory(entry: Entry, node: Node) -> Entry:
    is_factory = _flag(node, "factory")
    if is_factory and (entry.inplace or entry.result_type != TENSOR):
        raise Mistake(node.location, "a 'factory' returns one new tensor, and has no 'inplace'")
    return replace(entry, spellings=replace(entry.spellings, is_factory=is_factory))


def _called_from(entry: Entry, node: Node) -> Entry:
    if entry.registry != LIBRARY:
        cause = "only the library's entries have 'called_from'; Python can call all of your ops"
        raise Mistake(node.location, cause)
    callers: list[str] = []
    for text in node.one_or_more("'called_from'"):
        check_key(text, CALLERS, callers, "caller")
        if text.value == "python" and entry.is_public:
            raise Mistake(text.at(), "Python can call every public op; delete 'python' here")
        callers.append(text.value)
    return replace(entry, called_from=tuple(callers))


def _reference(entry: Entry, node: Node) -> Entry:
    return replace(entry, reference=parse_reference(node.text("'reference'"), entry))


_OPTIONAL_KEYS: dict[str, Callable[[Entry, Node], Entry]] = {
    "doc": lambda entry, node: replace(entry, doc=node.text("'doc'").value.strip()),
    "doc_like": documentation.read_doc_like,
    "params": documentation.read_params,
    "returns": documentation.read_returns,
    "example": documentation.read_example,
    "devices": read_devices,
    "backward": read_backward,
    "surrogate": lambda entry, node: replace(entry, surrogate=_flag(node, "surrogate")),
    "overflows": _overflows,
    "axis": _axis,
    "inplace": _inplace,
    "dtypes": read_dtypes,
    "update": _update,
    "multi_tensor": _multi_tensor,
    "training_flag": _training_flag,
    "validates": _validates,
    "rounds_midway": _rounds_midway,
    "amp": _amp,
    "shard": _shard,
    "python": _python,
    "aliases": _aliases,
    "unlike_pytorch": spellings.read_unlike_pytorch,
    "arg_aliases": spellings.read_arg_aliases,
    "overload": spellings.read_overload,
    "factory": _factory,
    "called_from": _called_from,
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
    if not outputs or (types != [TENSORS] and any(t.required != TENSOR for t in types)):
        raise Mistake(text.at(), "the results must be Tensors, or a single Tensor[]")
    if types[0].optional or (body is not Body.COMPOSITE and any(t.optional for t in types)):
        raise Mistake(text.at(), "only a composite's results after the first can be optional")
    if (types == [TENSORS] and body.is_fused) or (body is Body.VIEW and types != [TENSOR]):
        raise Mistake(text.at(), f"the body '{body.value}' cannot give these results")
    return outputs


def _essentials(name: str, item: Node, keys: dict[str, Node], registry: str) -> Entry:
    if "args" not in keys:
        raise Mistake(item.location, "needs 'args', as in `args: (Tensor x)`")
    body = _body(item, keys)
    outputs = _outputs(keys, body)
    grads = ["grad"] if len(outputs) == 1 else [f"grad_{output.name}" for output in outputs]
    args = keys["args"].text("'args'")
    results = [output.name for output in outputs]
    if clashes := sorted(set(grads) & set(results)):
        cause = f"the name '{clashes[0]}' already has a meaning in this entry"
        raise Mistake(keys["output"].location, cause)
    params = parse_params(args, "args", ("name", *grads, *results))
    types = [param.type for param in params if param.type.holds_tensors]
    if body.is_fused and (not types or any(t.base is Base.TENSORS for t in types)):
        raise Mistake(args.at(), "a fused op takes at least one Tensor, and no Tensor[]")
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
        training_flag=next(
            (p.name for p in params if (p.name, p.type) == (_USUAL_TRAINING_FLAG, BOOL)), None
        ),
        python=() if name.startswith("_") else ("top",),
        spellings=Spellings()
        if name.startswith("_")
        else spellings.usual_spellings(params, outputs),
    )


def _keys(pairs: list[tuple[Text, Node]]) -> dict[str, Node]:
    """A misspelt key stands in for the one that it resembles, so it is reported only once."""
    keys = {key.value: value for key, value in reversed(pairs) if key.value in KEYS}
    bodies = {body.value for body in Body}
    for key, value in pairs:
        if key.value not in KEYS and (meant := nearest(key.value, KEYS)):
            is_second_body = meant in bodies and bodies & keys.keys()
            if not is_second_body:
                keys.setdefault(meant, value)
    return keys


def _entry(item: Node, keys: dict[str, Node], name: str, registry: str, report: Report) -> Entry:
    entry = _essentials(name, item, keys, registry)
    if "shapes" in keys:  # Without its patterns, a formula would seem full of mistakes.
        entry = read_shapes(entry, keys["shapes"])
    for key, read in _OPTIONAL_KEYS.items():
        if key in keys:
            with report.catching(name, keys[key].location):
                entry = read(entry, keys[key])
    if "inplace_only" in entry.python and "inplace" not in keys:
        report.add(keys["python"].location, name, "'inplace_only' needs an 'inplace' key")
    return entry


def _read_item(item: Node, registry: str, lines: dict[str, int], report: Report) -> Entry:
    """`lines` has the line of each name so far, whether or not its entry could be read."""
    pairs = item.pairs("an entry")
    keys = _keys(pairs)
    name = keys["op"].raw.value if "op" in keys and keys["op"].is_scalar else ""
    seen: set[str] = set()
    for key, _ in pairs:
        with report.catching(name, item.location):
            check_key(key, KEYS, seen)
        seen.add(key.value)
    if "op" not in keys:
        raise Mistake(item.location, "an entry needs a name, as in `- op: NAME`")
    where = keys["op"].location
    with report.catching(name, where):
        check_name(keys["op"].text("'op'").value, where, "op name", is_op=True)
        if name in BUILTINS:
            raise Mistake(where, "that is the name of a built-in function")
        if name in lines:
            raise Mistake(where, f"duplicate op; the first is on line {lines[name]}")
        lines[name] = where.line
        return _entry(item, keys, name, registry, report)
    raise AlreadyReported


def _claimed_names(entry: Entry, claim: str) -> list[str]:
    """An alias of an `inplace_only` op leaves the name without the underscore to another op."""
    if claim in PYTHON_OPERATORS or not entry.inplace:
        return [claim]
    return [f"{claim}_"] if "inplace_only" in entry.python else [claim, f"{claim}_"]


def read_entries(
    items: list[Node], registry: str, base: Registry | None, report: Report
) -> dict[str, Entry]:
    """The entries whose name, signature and kind of body are sound."""
    entries: dict[str, Entry] = {}
    lines: dict[str, int] = {}
    for item in items:
        with report.catching("", item.location):
            entry = _read_item(item, registry, lines, report)
            entries[entry.name] = entry
    owners = {name: name for name in lines}
    owners |= {name: entry.name for entry in entries.values() for name in entry.call_names}
    for entry in entries.values():
        for claim in entry.claims:
            names = _claimed_names(entry, claim.value)
            if taken := next((name for name in names if name in owners), None):
                report.add(claim.at(), entry.name, f"'{taken}' belongs to op '{owners[taken]}'")
            owners |= {name: entry.name for name in names if name not in owners}
    spellings.check_overloads(entries, report)
    return documentation.inherit_descriptions(entries, base.entries if base else {}, report)
