"""The calls that look like ours, but mean something else in the library that they come from."""

from __future__ import annotations

import ast

from ...ir.model import Entry

_SIZE = (
    "`numel(x)` for the number of elements, `x.shape[axis]` for the size of an axis, "
    "or `row_length()` in a rowwise formula"
)
# What to write for a question about a tensor that is no function here.
QUERIES = {
    "size": _SIZE,
    "dim": "`ndim(x)`",
    "finfo": "the number, such as `1.19e-7` for float32's eps, or `largest(x)` in a composite",
    "iinfo": "the number, such as `127` for int8's max",
}

# What to write for any call of PyTorch's op. An entry's `unlike_pytorch` adds to these.
_UNLIKE_PYTORCH = {
    "scaled_dot_product_attention": (
        "PyTorch has the heads before the length, and this op after it: pass `swapaxes(q, 1, 2)`, "
        "and the same of the key and the value, and swap those axes of the result back"
    ),
    "rotary_embedding": "PyTorch has the heads before the length, for which you pass `axis=2` here",
    "one_hot": 'PyTorch gives int64 and this op floats: write `cast(one_hot(x, n), "int64")`',
}
# An argument that has another default in these libraries, and what to write for it.
_OTHER_DEFAULTS = {
    (library, name): (argument, advice)
    for libraries, names, argument, advice in (
        ("torch", "softmax log_softmax", "axis", "give the axis, as in `dim=-1`"),
        ("torch", "rms_norm", "eps", "give it, as in `eps=1.19e-7` for PyTorch's in float32"),
        ("triton lax", "cumsum cumprod", "axis dim", "give the axis, which there is 0"),
    )
    for library in libraries.split()
    for name in names.split()
}
# How many arguments come in our order, where a later one could be taken for another.
_IN_OUR_ORDER = {
    (library, name): count
    for libraries, names, count in (
        ("torch", "selu hardsigmoid unique", 1),
        ("torch", "dropout group_norm smooth_l1_loss", 2),
        ("torch", "nll_loss", 3),
        ("torch", "poisson_nll_loss max_pool1d max_pool2d max_pool3d", 4),
        ("numpy jax", "nan_to_num", 1),
        ("triton", "max min argmax argmin", 2),
        ("lax", "sort", 2),
    )
    for library in libraries.split()
    for name in names.split()
}
# With an axis, PyTorch's methods of these names give the values and their indices.
_WITH_INDICES = ("max", "min", "sort", "median")


def _given(call: ast.Call, entry: Entry) -> dict[str, ast.expr]:
    given = {param.name: arg for param, arg in zip(entry.params, call.args, strict=False)}
    for each in call.keywords:
        given[entry.spellings.keywords.get(each.arg or "", each.arg or "")] = each.value
    return given


def difference(call: ast.Call, entry: Entry, library: str) -> str | None:
    """How the library's meaning of this call differs from ours, with what to write."""
    name, given = entry.name, _given(call, entry)
    if library == "torch" and name in _UNLIKE_PYTORCH:
        return _UNLIKE_PYTORCH[name]
    argument, advice = _OTHER_DEFAULTS.get((library, name), ("", ""))
    if argument and given.keys().isdisjoint(argument.split()):
        return f"its '{argument.split()[0]}' has another default: {advice}"
    if len(call.args) > (count := _IN_OUR_ORDER.get((library, name), len(call.args))):
        ours = ", ".join(f"{param.name}=" for param in entry.params[count:])
        extra = ast.unparse(call.args[count])
        advice = f"name them ({ours}), and drop any that ours lacks"
        return f"its arguments differ from `{extra}` on: {advice}"
    match name, given:
        case "full", {"fill_value": ast.Constant(int()) | ast.UnaryOp(_, ast.Constant(int()))}:
            return None if "dtype" in given else 'ours gives floats: add a dtype, such as `"int64"`'
        case "reshape", {"shape": ast.List(sizes) | ast.Tuple(sizes)}:
            if "0" in map(ast.unparse, sizes):
                return "here a 0 keeps the size of its axis: for an empty result, call `zeros`"
        case _, {"axis": ast.List([]) | ast.Tuple([])} if library == "torch":
            return "here an empty list is no axis: for all axes, leave it out"
    return None


def _is_in_our_words(call: ast.Call) -> bool:
    return any(each.arg in ("axis", "num_or_sections") for each in call.keywords)


def method_with_indices(node: ast.expr) -> str | None:
    """The name of the method, if in PyTorch this call would give values and indices."""
    match node:
        case ast.Call(ast.Attribute(attr=name)) if name in _WITH_INDICES:
            has_axis = node.args or name == "sort"
            return name if has_axis and not _is_in_our_words(node) else None
    return None


def method_difference(call: ast.Call, entry: Entry) -> str | None:
    """The same as `difference`, for a method call that PyTorch would accept too."""
    match entry.name, call.args:
        case "split", [ast.List() | ast.Tuple() | ast.ListComp(), *_]:
            return None
        case ("split", _) | ("equal", [_]) | ("median", []) if not _is_in_our_words(call):
            return entry.spellings.unlike_pytorch
        case "unfold", [_, _, _]:
            return "PyTorch's method slides along one axis: `stack` the slices that `narrow` gives"
    return None
