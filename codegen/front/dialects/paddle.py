"""The keys of Paddle's ops.yaml, and a few of PyTorch's native_functions.yaml."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ...diagnostics import Mistake, check_each
from ...ir.model import Body
from ..source import Node, Part, Text
from .characters import folded

# These steer only Paddle's own generator, and say nothing of what an op computes.
_IGNORED = ("interfaces", "traits", "no_need_buffer", "data_transform", "support_tensor")
NO_GRADIENT = ("none", "None", "null", "~", "false", "False")
_BODY = "`elementwise`, `rowwise` or `composite`"
_GRADIENT = (
    "the gradient of a formula is derived, so delete this; or give the op a formula for each "
    "input, as in `backward: {x: grad * cos(x)}`"
)
# What to write in place of a key.
_REFUSED = {
    "backward_op": f"a gradient has no entry of its own: {_GRADIENT}",
    "invoke": "to call another op, write `composite: ` in place of `invoke: `",
    "intermediate": "delete 'intermediate' and the results that it names; autograd needs neither",
    "data_type": "delete 'data_type'; inputs are promoted, and the key 'dtypes' limits them",
    "func": "write the name as `op: NAME`, and the signature as `args: (Tensor x)`",
    **dict.fromkeys(
        ("forward", "formula", "expr", "expression", "body", "compute", "impl", "code"),
        f"the key for an op's formula is {_BODY}",
    ),
    **dict.fromkeys(
        ("attrs", "attributes"),
        "attributes follow the tensors, as in `args: (Tensor x, float a = 1)`",
    ),
}


def _field(node: Node, name: str) -> str:
    pairs = node.raw.value if node.is_mapping else ()
    return next((v.value for k, v in pairs if k.value == name and isinstance(v.value, str)), "")


def _check(key: Node, keys: Mapping[str, Node], has_formula: bool) -> None:
    name, value = key.raw.value, keys[key.raw.value]
    word = "".join(map(folded, value.raw.value)).strip() if value.is_scalar else ""
    cause = _REFUSED.get(name)
    if name == "kernel" and value.is_mapping and has_formula:
        cause = "the kernel is made from the formula, so delete 'kernel'"
    elif name == "kernel" and value.is_mapping:
        cause = (
            f"Paddle's kernels do not exist here; replace 'kernel' by a formula under {_BODY}"
            f", or for a C++ kernel of your own write `kernel: {_field(value, 'func') or 'NAME'}` "
            "and, in place of 'infer_meta', a call such as `infer: same_as(x)`"
        )
    elif (
        name == "infer_meta"
        and not has_formula
        and not ("kernel" in keys and keys["kernel"].is_mapping)
    ):
        cause = "in place of 'infer_meta', write a call such as `infer: same_as(x)`"
    elif name == "backward" and re.fullmatch(r"\w+_grad(\s*,\s*\w+)*", word) and word != "out_grad":
        cause = f"'backward' names no other entry: {_GRADIENT}"
    elif name == "backward" and not value.is_mapping and word not in NO_GRADIENT:
        cause = "'backward' must be a mapping, as in `backward: {x: grad * cos(x)}`, or `none`"
        raise Mistake(value.location, f"{cause}; without the key, a formula's gradient is derived")
    elif name == "view" and "->" in word:
        cause = "for a view, call an op that gives one, as in `composite: reshape(x, shape)`"
    elif name == "op" and re.fullmatch(r"[a-z]\w*[a-z\d]_", word) and "inplace" in keys:
        cause = f"write `op: {word[:-1]}`; the key 'inplace' then gives {word}"
    if cause:
        raise Mistake((value if name == "op" else key).location, cause)


def without_foreign_keys(pairs: Sequence[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
    """Drops the keys that have no effect here, and refuses those that need another form."""
    keys = {key.raw.value: value for key, value in pairs}
    has_formula = any(
        body.value in keys for body in (Body.ELEMENTWISE, Body.ROWWISE, Body.COMPOSITE)
    )
    checked = [
        key for key, _ in pairs if "backward_op" not in keys or key.raw.value == "backward_op"
    ]
    check_each(checked, lambda key: _check(key, keys, has_formula))
    return [
        pair for pair in pairs if pair[0].raw.value not in (*_IGNORED, "infer_meta", "optional")
    ]


def inplace_inputs(text: Text, results: Sequence[str]) -> Text:
    """Reads `(x -> out), (m -> moment)` as the inputs, in the order of their results."""
    arrows = [*re.finditer(r"(\w+)\s*->\s*(\w+)", text.value)]
    if sorted(arrow[2] for arrow in arrows) != sorted(results):
        cause = f"'inplace' needs one `(input -> result)` for each of: {', '.join(results)}"
        raise Mistake(text.at(), cause)
    arrows.sort(key=lambda arrow: results.index(arrow[2]))
    parts: list[Part] = [part for arrow in arrows for part in (",", slice(*arrow.span(1)))]
    return text.edited([(0, len(text.value), parts[1:])])
