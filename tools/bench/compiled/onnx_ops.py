"""The ONNX forms of the ops of a Llama's decoding step that PyTorch's exporter cannot write."""

import importlib
from typing import Any

OPSET = 17


def _constant(graph: Any, value: object) -> Any:
    return graph.op("Constant", value_t=importlib.import_module("torch").tensor(value))


def _rms_norm(graph: Any, x: Any, shape: Any, weight: Any, epsilon: Any) -> Any:
    """It follows the pattern that ONNX Runtime looks for to fuse."""
    mean = graph.op("ReduceMean", graph.op("Pow", x, _constant(graph, 2.0)), axes_i=[-1])
    root = graph.op("Sqrt", graph.op("Add", mean, graph.op("CastLike", epsilon, x)))
    return graph.op("Mul", graph.op("Div", x, root), weight)


def _attention(graph: Any, query: Any, keys: Any, values: Any, mask: Any, *options: Any) -> Any:
    """Attention of one token under a mask. The heads that share keys become rows of one product."""
    batch, key_heads, _, depth = keys.type().sizes()
    grouped = graph.op("Reshape", query, _constant(graph, [batch, key_heads, -1, depth]))
    scores = graph.op("MatMul", grouped, graph.op("Transpose", keys, perm_i=[0, 1, 3, 2]))
    scores = graph.op("Mul", scores, _constant(graph, depth**-0.5))
    scores = graph.op("Where", mask, scores, _constant(graph, -float("inf")))
    mixed = graph.op("MatMul", graph.op("Softmax", scores, axis_i=-1), values)
    return graph.op("Reshape", mixed, _constant(graph, [batch, -1, 1, depth]))


TRANSLATIONS = {"aten::rms_norm": _rms_norm, "aten::scaled_dot_product_attention": _attention}
