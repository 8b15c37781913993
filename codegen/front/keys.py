"""The keys of an entry. The parser and the JSON Schema for editors both come from this table."""

from __future__ import annotations

from ..ir.language import PYTHON_OPERATORS
from ..ir.model import CALLERS, Body

AMP_CLASSES = ("follow", "low", "fp32", "keep")
DEVICES = ("cpu", "cuda", "portable")
SHARD_RULES = ("elementwise", "matmul")
RESULT_DTYPES = ("float", "bool", "first")
PLACEMENTS = ("top", "functional", "method", "inplace_only", *PYTHON_OPERATORS)
# The keys that hold formulas, and those that hold text for people to read.
FORMULA_KEYS = ("elementwise", "rowwise", "composite", "view", "infer", "backward")
PROSE_KEYS = ("doc", "returns", "unlike_pytorch")

Schema = dict[str, object]

_TEXT: Schema = {"type": "string"}
_FORMULA: Schema = {"type": ["string", "number"]}
_RULE: Schema = {"type": ["string", "number", "null"]}  # In `{x, w: f}`, YAML gives `x` a null.


def _one_or_more(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


_DTYPES = _one_or_more(_TEXT)

KEYS: dict[str, tuple[str, Schema]] = {
    "op": ("The name. A leading underscore keeps the op out of the public API.", _TEXT),
    "args": ("The signature, as in (Tensor x, float alpha = 1.0).", _TEXT),
    "output": ("The results, if not one tensor: (Tensor h, Tensor c).", _TEXT),
    "doc": ("The start of the docstring: one sentence, and then any further paragraphs.", _TEXT),
    "doc_like": (
        "Ops whose `params` and `returns` fill in for those that this entry leaves out.",
        _one_or_more(_TEXT),
    ),
    "params": (
        "A description of each argument.",
        {"type": "object", "additionalProperties": _TEXT},
    ),
    "returns": ("A description of the result.", _TEXT),
    "example": (
        "The arguments of the docstring's example, as in {x: [1, 2], axis: 0}, or a whole doctest.",
        {"anyOf": [{"type": "object"}, {"type": "string", "pattern": r"^\s*>>> "}]},
    ),
    "elementwise": ("A formula that becomes one fused kernel.", _FORMULA),
    "rowwise": ("The same with reductions, positions, shifts and scans along rows.", _FORMULA),
    "axis": ("The argument that gives the axes of a row, if not the last.", _TEXT),
    "shapes": (
        "A pattern of named axes for each tensor of a fused op, as in {x: ... t (2 h)}.",
        {"type": "object"},
    ),
    "composite": ("A formula that calls other ops, which autograd follows by default.", _TEXT),
    "kernel": ("The name of a hand-written kernel. Needs `infer`.", _TEXT),
    "view": ("A call of the function that gives the view's geometry.", _TEXT),
    "infer": ("A call of the function that gives the result's shape and dtype.", _TEXT),
    "devices": (
        "The devices that have the hand-written kernel. A `portable` function serves the others.",
        _one_or_more({"enum": list(DEVICES)}),
    ),
    "backward": (
        "A gradient formula for each input, or for several as in `x, w`; or else `none`.",
        {"anyOf": [{"const": "none"}, {"type": "object", "additionalProperties": _RULE}]},
    ),
    "surrogate": ("The gradient is not the true derivative, on purpose.", {"type": "boolean"}),
    "overflows": ("An infinite result is an overflow, as that of exp is.", {"type": "boolean"}),
    "inplace": ("The input that NAME_ overwrites; one for each result.", _one_or_more(_TEXT)),
    "update": ("NAME_ is an optimizer's step: a GPU skips it after an error.", {"type": "boolean"}),
    "multi_tensor": (
        "Within an optimizer's step, a GPU runs the op's calls on many tensors in one launch.",
        {"type": "boolean"},
    ),
    "training_flag": (
        "The bool argument that an evaluation copy of a program sets to False, or `none`.",
        _TEXT,
    ),
    "rounds_midway": (
        "The kernel rounds intermediate values to the inputs' dtype, which the tests allow for.",
        {"type": "boolean"},
    ),
    "validates": (
        "The op returns its first input, and only checks the values. Made-up samples skip it.",
        {"type": "boolean"},
    ),
    "dtypes": (
        "The accepted dtypes, then perhaps `-> float`, `bool` or `first`; or a mapping by tensor.",
        {"anyOf": [_DTYPES, {"type": "object", "additionalProperties": _DTYPES}]},
    ),
    "amp": ("The op's class under mixed precision.", {"enum": list(AMP_CLASSES)}),
    "shard": ("The rule that keeps distributed tensors sharded.", {"enum": list(SHARD_RULES)}),
    "python": ("Where the op appears in Python.", _one_or_more({"enum": list(PLACEMENTS)})),
    "aliases": (
        "Further Python names for the op. One written as Tensor.NAME is only a method.",
        _one_or_more(_TEXT),
    ),
    "arg_aliases": (
        "Further Python keywords for each argument, beyond the usual ones such as `dim`.",
        {"type": "object", "additionalProperties": _one_or_more(_TEXT)},
    ),
    "overload": ("The op that takes a Python call which does not fit `args`.", _TEXT),
    "factory": ("Python accepts `device` and `requires_grad`.", {"type": "boolean"}),
    "unlike_pytorch": (
        "What to write for PyTorch's op of this name, which has another meaning.",
        _TEXT,
    ),
    "called_from": (
        "Which parts of the library's hand-written code call the op.",
        _one_or_more({"enum": list(CALLERS)}),
    ),
    "reference": ("An independent NumPy expression for the tests, or `none`.", _TEXT),
    "samples": ("Shapes, ranges and attributes to test with.", _one_or_more({"type": "object"})),
}


HELPER_KEYS: dict[str, tuple[str, Schema]] = {
    "helper": ("The name of a formula that is inlined into its callers, and is no op.", _TEXT),
    "args": ("Its arguments, with types as in (Tensor x, int n) or without, as in (x, n).", _TEXT),
    "body": ("Its formula.", _FORMULA),
    "doc": ("What it computes, for readers of the file.", _TEXT),
}


def json_schema() -> Schema:
    helper = {
        "properties": {
            key: {"description": doc, **kind} for key, (doc, kind) in HELPER_KEYS.items()
        },
        "additionalProperties": False,
        "required": ["helper", "args", "body"],
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "gradsmith op registry",
        "type": "array",
        "items": {
            "type": "object",
            "if": {"required": ["helper"]},
            "then": helper,
            "else": {
                "properties": {
                    key: {"description": doc, **kind} for key, (doc, kind) in KEYS.items()
                },
                "additionalProperties": False,
                "required": ["op", "args"],
                "oneOf": [{"required": [body.value]} for body in Body],
                "dependencies": {"kernel": ["infer"], "infer": ["kernel"], "axis": ["rowwise"]},
            },
        },
    }
