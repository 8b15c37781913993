"""The backward graph in Graphviz's language."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import _C
from .._C import Tensor

if TYPE_CHECKING:
    from .._C import _SavedDescription

_SAVED_STYLES = {
    "held": "fillcolor=lightyellow",
    "stale": "fillcolor=lightpink",
    "freed": "style=dashed",
    "dropped": "style=dashed",
}


def to_dot(
    outputs: Tensor | Sequence[Tensor],
    names: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] | None = None,
) -> str:
    """Describes the autograd graph that led to some tensors, in Graphviz's DOT language.

    The drawing shows each op with its source line, its results and the tensors that it saved. To
    see it, write the text to `graph.dot` and run `dot -Tsvg graph.dot -o graph.svg`. The call does
    not change the graph, and works both before and after `backward`.

    Args:
        outputs: A tensor that needs a gradient, or a list or tuple of them.
        names: Labels for leaves and results: a dict from names to tensors, or such pairs as
            `model.named_parameters()` gives.

    Returns:
        The text of a DOT file.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> text = gs.autograd.to_dot(x.exp(), names={"my_input": x})
        >>> text.splitlines()[0]
        'digraph {'
        >>> [label in text for label in ("my_input", "exp", "saved result 0")]
        [True, True, True]
    """
    roots = _checked_outputs(outputs)
    named = _checked_names(names)
    nodes, ends = _C._describe_graph(roots, roots + [tensor for _, tensor in named])
    final = {end[0] for end in ends[: len(roots)] if end is not None}
    labels: dict[tuple[int, int] | None, list[str]] = {}
    for (name, _), end in zip(named, ends[len(roots) :], strict=True):
        labels.setdefault(end, []).append(name)

    lines = ["digraph {", '  node [shape=box, style=filled, fillcolor=white, fontname="monospace"]']
    for index, (op, line, is_leaf, results, edges, saved) in enumerate(nodes):
        text = [] if is_leaf else [op, os.path.basename(line)]
        for number, result in enumerate(results):
            text += labels.get((index, number), ["leaf"] if is_leaf else [])
            text.append(f"{number}: {result}" if len(results) > 1 else result)
        style = ", shape=ellipse, fillcolor=lightblue" if is_leaf else ""
        style += ", penwidth=3" if index in final else ""
        lines.append(f"  n{index} [label={_quoted(text)}, tooltip={_quoted([line])}{style}]")
        for number, edge in enumerate(edges):
            if edge is not None:
                source, result_number = edge
                text = [f"result {result_number}"] if len(nodes[source][3]) > 1 else []
                text += [f"input {number}"] if len(edges) > 1 else []
                lines.append(f"  n{source} -> n{index} [label={_quoted(text)}]")
        for number, each in enumerate(saved):
            lines.append(f"  n{index}s{number} [{_saved_attributes(each)}]")
            lines.append(f"  n{index}s{number} -> n{index} [style=dotted, arrowhead=none]")
    return "\n".join([*lines, "}", ""])


def _checked_outputs(outputs: object) -> list[Tensor]:
    roots: list[Any] = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    if not roots:
        raise ValueError("to_dot: there must be at least one output")
    for index, root in enumerate(roots):
        if not isinstance(root, Tensor):
            raise TypeError(f"to_dot: output {index} must be a tensor, got {type(root).__name__}")
        if root.stop_gradient:
            raise RuntimeError(f"to_dot: output {index} has stop_gradient=True, and so no graph")
    return roots


def _checked_names(names: object) -> list[tuple[str, Tensor]]:
    if names is None:
        return []
    if isinstance(names, Iterable):
        pairs = list(names.items() if isinstance(names, Mapping) else names)
        if all(_is_named_tensor(each) for each in pairs):
            return pairs
    raise TypeError(
        "to_dot: 'names' must hold tensors by name, in a dict or in pairs as named_parameters() "
        f"gives them, got another {type(names).__name__}"
    )


def _is_named_tensor(pair: object) -> bool:
    match pair:
        case (str(), Tensor()):
            return True
    return False


def _saved_attributes(saved: _SavedDescription) -> str:
    role, index, kind, state, write = saved
    op, _, line = write.partition(" at ")
    remark = {
        "held": "",
        "freed": "freed",
        "dropped": "to be recomputed",
        "stale": f"stale: overwritten by {op}" + (f" at {os.path.basename(line)}" if line else ""),
    }[state]
    title = "saved tensor" if role == "kept" else f"saved {role} {index}"
    return f"label={_quoted([title, kind, remark])}, shape=note, {_SAVED_STYLES[state]}"


def _quoted(lines: list[str]) -> str:
    return '"' + "\\n".join(_escaped(line) for line in lines if line) + '"'


def _escaped(text: str) -> str:
    if not text.isprintable():
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    # Graphviz reads HTML's entities in any label.
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
