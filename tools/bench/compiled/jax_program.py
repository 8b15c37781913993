"""Turns a PyTorch model into a JAX function, by interpreting the graph of `torch.export`."""

import importlib
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from .jax_ops import JaxOps


def to_jax(tensor: Any) -> Any:
    """Copies a PyTorch tensor. JAX narrows int64 to int32."""
    jnp, torch = importlib.import_module("jax.numpy"), importlib.import_module("torch")
    if tensor.dtype is torch.bfloat16:
        return jnp.array(tensor.detach().view(torch.int16).numpy().view(jnp.bfloat16))
    return jnp.array(tensor.detach().numpy())


def from_jax(array: Any) -> Any:
    """Waits for the array, and returns a PyTorch tensor that shares its memory."""
    return importlib.import_module("torch").from_dlpack(array.block_until_ready())


class JaxProgram:
    """The model's forward pass on inputs like `examples`, for `jax.jit` and `jax.grad`.

    The model's buffers are constants, and what the model writes to them is dropped.
    """

    def __init__(self, model: Any, examples: tuple[Any, ...]) -> None:
        torch = importlib.import_module("torch")
        exported = torch.export.export(model, examples)
        self._graph, self._signature = exported.graph, exported.graph_signature
        self._buffers = {name: to_jax(each) for name, each in model.named_buffers()}
        self._map_arg = torch.fx.node.map_arg

    def __call__(
        self, parameters: Mapping[str, Any], inputs: Sequence[Any], key: Any = None
    ) -> Sequence[Any]:
        """Returns the model's outputs. `key` is the random key for dropout."""
        signature, ops = self._signature, JaxOps(key)
        values = dict(zip(signature.user_inputs, inputs, strict=True))
        values |= {node: parameters[name] for node, name in signature.inputs_to_parameters.items()}
        values |= {node: self._buffers[name] for node, name in signature.inputs_to_buffers.items()}
        for node in self._graph.nodes:
            if node.op == "call_function":
                args, kwargs = self._map_arg((node.args, node.kwargs), lambda n: values[n.name])
                values[node.name] = _translated(ops, node.target)(*args, **kwargs)
        return [values[name] for name in signature.user_outputs]


def _translated(ops: JaxOps, target: Any) -> Any:
    if target is operator.getitem:
        return target
    # The graph reads the result of an in-place op from that op's node, so a pure op will do.
    name = target.__name__.partition(".")[0].strip("_")
    if not hasattr(ops, name):
        raise NotImplementedError(f"{target} has no JAX form; add `{name}` to JaxOps")
    return getattr(ops, name)
