"""Chooses the rewrite for each key of an entry."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import replace

from ...diagnostics import Mistake, Report, check_each
from ...ir.model import Body, Entry
from ..helpers import checking_helper, is_helper
from ..keys import FORMULA_KEYS, KEYS, PROSE_KEYS
from ..source import Node, Text, check_key
from .calls import translate_formula
from .characters import check_numbers, folded, in_ascii, substitute
from .notation import from_mathematics
from .paddle import NO_GRADIENT, inplace_inputs, without_foreign_keys
from .signatures import Declared, literal, made_optional, read_signature, write_signature
from .vocabulary import Vocabulary, dtype_name

_LISTS = ("python", "aliases", "doc_like", "inplace")
_GRADIENT_NAMES = ("{}_grad", "grad_{}", "grad_{}put", "{}put_grad")


Change = Callable[[Text], Text] | None


def _each_text(node: Node, what: str, change: Change, kept: Collection[str] = ()) -> Node:
    """Changes the scalars under a node, but for those of the keys `kept`. Keys become ASCII."""

    def each_pair(pair: tuple[Node, Node]) -> tuple[Node, Node]:
        key = pair[0].with_text(_plain(pair[0].text("a key")))
        return key, _each_text(pair[1], what, None if key.raw.value in kept else change)

    if node.is_scalar:
        return node.with_text(change(node.text(what))) if change else node
    if not node.is_mapping:
        return node.with_items([_each_text(item, what, change, kept) for item in node.items(what)])
    return node.with_pairs(check_each(node.node_pairs(what), each_pair))


def _plain(text: Text) -> Text:
    """A name, a word or a number, in ASCII."""
    check_numbers(text)
    return _bare(text)


def _bare(text: Text) -> Text:
    """The text in ASCII, without the blanks and the comment that YAML did not know as such."""
    if text.value.isascii():
        return text
    text = substitute(in_ascii(text), r"\s*#.*", "")
    return substitute(text, r"\A\s+|\s+\Z", "")


def _whole(text: Text, new: str) -> Text:
    return text.edited([(0, len(text.value), [new])])


def _as_list(node: Node, text: Text) -> Node:
    """Splits `a, b` at its commas."""
    if "," not in text.value:
        return node.with_text(text)
    words = re.finditer(r"[^\s,]+", text.value)
    parts = [text.edited([(0, len(text.value), [slice(*word.span())])]) for word in words]
    return node.with_items([node.with_text(part) for part in parts])


def _sample_value(text: Text) -> Text:
    new = literal(_plain(text).value)
    is_number = re.fullmatch(r"[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|inf|nan)|True|False", new)
    dtype = dtype_name(new) if re.search(r"^(torch|np|paddle|gs)\.|::", new) else None
    is_known = text.style or text.value in ("true", "false")
    return _whole(text, dtype or new) if (is_number or dtype) and not is_known else text


def _reference(text: Text) -> Text:
    """A reference is run as Python, so it keeps its own names."""
    if text.value.startswith("lambda "):
        raise Mistake(text.at(), "write only the expression, over the names in 'args'")
    if "π" in text.value and not re.search("π *=", text.value):
        text = substitute(text, r"\bπ", "np.pi")
    return substitute(from_mathematics(text), r"\bnumpy\.", "np.")


class _Translator:
    def __init__(self, keys: dict[str, Node], names: Vocabulary) -> None:
        self._keys, self._names = keys, names
        self._results = ["out"]
        self._strings: set[str] = set()  # The arguments of type str.

    def _signatures(self) -> dict[str, Node]:
        keys = [key for key in ("args", "output") if key in self._keys]
        for key in keys:
            if not self._keys[key].is_scalar:
                example = f"`{key}: (Tensor x, Tensor y)`"
                raise Mistake(self._keys[key].location, f"'{key}' must be text, as in {example}")
        typed = {key: self._keys[key].text(f"'{key}'") for key in keys}
        read = {key: read_signature(typed[key], is_result=key == "output") for key in keys}
        optional = self._optional([each for _, declared in read.values() for each in declared])
        nodes: dict[str, Node] = {}
        for key, (text, declared) in read.items():
            declared = made_optional(declared, optional, is_result=key == "output")
            nodes[key] = self._keys[key].with_text(write_signature(typed[key], text, declared))
        self._results = [each.name for each in read["output"][1]] if "output" in read else ["out"]
        self._learn(read["args"][1] if "args" in read else [])
        return nodes

    def _optional(self, declared: list[Declared]) -> list[str]:
        if (node := self._keys.get("optional")) is None:
            return []
        node = _as_list(node, _plain(node.text("'optional'"))) if node.is_scalar else node
        texts, valid = node.one_or_more("'optional'"), [each.name for each in declared]
        check_each(texts, lambda text: check_key(text, valid, (), "argument"))
        return [text.value for text in texts]

    def _learn(self, args: list[Declared]) -> None:
        names = self._names
        names.body = next((body.value for body in Body if body.value in self._keys), "")
        tensors = {each.name.lstrip("*") for each in args if each.type.startswith("Tensor")}
        names.variables = {each.name.lstrip("*") for each in args}
        names.attributes = names.variables - tensors
        self._strings = {each.name for each in args if each.type.startswith("str")}

    def _formula(self, text: Text) -> Text:
        return translate_formula(text, self._names)

    def _rule(self, text: Text) -> Text:
        if _bare(text).value in NO_GRADIENT:
            return _whole(text, "none")
        is_single = len(self._results) == 1
        grads = {name: "grad" if is_single else f"grad_{name}" for name in self._results}
        grads |= {"out": "grad"} if is_single else {}
        renamed = {form.format(name): grads[name] for form in _GRADIENT_NAMES for name in grads}
        variables = {*self._names.variables, *self._results, *grads.values()}
        return translate_formula(text, replace(self._names, variables=variables, renamed=renamed))

    def _dtypes(self, text: Text) -> Text:
        def word(match: re.Match[str]) -> str:
            if match[0] == "float" and "->" not in match.string[: match.start()]:
                cause = "write `float32`, or `floats` for every float dtype"
                raise Mistake(text.at(match.start()), f"'float' has no size; {cause}")
            is_argument = match[0] in self._names.variables
            return match[0] if is_argument else dtype_name(match[0]) or match[0]

        text = substitute(_plain(text), r"[()|]", " ")
        return substitute(text, r"\w[\w.:]*", word)

    def _value(self, key: str, node: Node) -> Node:
        changes: dict[str, Change] = {
            **dict.fromkeys(FORMULA_KEYS, self._formula),
            **dict.fromkeys((*PROSE_KEYS, "params")),
            **dict.fromkeys(("samples", "example"), None if node.is_scalar else _sample_value),
            "backward": self._rule,
            "dtypes": self._dtypes,
            "reference": _reference,
        }
        change = changes.get(key, _plain) if key in KEYS else None
        node = _each_text(node, f"'{key}'", change, self._strings)
        if key in _LISTS and node.is_scalar:
            text = node.text(f"'{key}'")
            is_paddle = key == "inplace" and "->" in text.value
            return _as_list(node, inplace_inputs(text, self._results) if is_paddle else text)
        return node

    def helper(self, pairs: list[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
        """The same for a helper, whose arguments need no types."""
        for key, _ in pairs:
            if key.raw.value in (body.value for body in Body):
                cause = f"a helper has no '{key.raw.value}', as it is inlined into any formula"
                raise Mistake(key.location, f"{cause}; its key is `body`")
        args = self._keys.get("args")
        text = _plain(args.text("'args'")) if args and args.is_scalar else None
        done = {}
        if args and text and re.search(r"[(,]\s*\w+\s*[,)=]", re.sub(r"\[.*?\]", "", text.value)):
            done["args"] = args.with_text(text)
            self._names.variables = {*re.findall(r"[(,]\s*(\w+)", text.value)}
        elif text:
            done = self._signatures()
        changes: dict[str, Change] = {"helper": _plain, "body": self._formula}
        return [
            (key, done.get(name) or _each_text(node, f"'{name}'", changes.get(name)))
            for key, node in pairs
            for name in [key.raw.value]
        ]

    def entry(self, pairs: list[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
        pairs, done = without_foreign_keys(pairs), self._signatures()

        def translate(pair: tuple[Node, Node]) -> Node:
            key, node = pair[0].raw.value, pair[1]
            return done[key] if key in done and node is self._keys[key] else self._value(key, node)

        # The body comes first, as the rules may use its names.
        in_order = sorted(pairs, key=lambda pair: pair[0].raw.value == "backward")
        values = dict(zip(map(id, in_order), check_each(in_order, translate), strict=True))
        return [(pair[0], values[id(pair)]) for pair in pairs]


def _name(item: Node) -> str:
    pairs = [(key.value, value.value) for key, value in item.raw.value] if item.is_mapping else []
    name = next((value for key, value in pairs if key in ("op", "helper", "backward_op")), "")
    return "".join(map(folded, name)).strip() if isinstance(name, str) else ""


def translate_items(items: list[Node], entries: Collection[Entry], report: Report) -> list[Node]:
    """A user's items in our own notation. One that has no translation is reported, and left out.

    `entries` are those of the library, which keeps to that notation.
    """
    library: Mapping[str, Entry] = {
        **{name: e for e in entries for name in e.aliases if "inplace_only" not in e.python},
        **{name: e for e in entries for name in e.call_names},
    }
    own = {call for name in map(_name, items) for call in (name, f"{name}_")}
    translated = [item for item in items if not item.is_mapping]
    for item in filter(lambda item: item.is_mapping, items):
        as_helper = checking_helper(_name(item), report) if is_helper(item) else nullcontext()
        with report.catching(_name(item), item.location), as_helper:
            pairs = [
                (key.with_text(_plain(key.text("a key"))), value)
                for key, value in item.node_pairs("an entry")
            ]
            keys = {key.raw.value: value for key, value in reversed(pairs)}
            translator = _Translator(keys, Vocabulary(library, set(own)))
            is_op = "op" in keys or "helper" not in keys
            translated.append(
                item.with_pairs((translator.entry if is_op else translator.helper)(pairs))
            )
    return translated
