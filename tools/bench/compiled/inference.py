"""Compiles a PyTorch model for inference on inputs of fixed shapes."""

import importlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..libraries import Column, Library
from .jax_program import JaxProgram, from_jax, to_jax
from .onnx_ops import OPSET, TRANSLATIONS


def compiled(library: Library, model: Any, *examples: Any) -> Callable[..., Any]:
    """Returns a function that, like the model, takes and returns PyTorch's tensors."""
    if library.column is Column.TORCH_JAX:
        return _in_jax(model, examples)
    if library.column is Column.TORCH_ONNX:
        return _in_onnx_runtime(library.module, model, examples)
    return _frozen(library.module, model)


def _frozen(torch: Any, model: Any) -> Callable[..., Any]:
    """Freezing makes the weights constants, so that batch norms fold and matrices are packed."""
    function = torch.compile(model, fullgraph=True, dynamic=False)
    config = importlib.import_module("torch._inductor.config")

    def run(*inputs: Any) -> Any:
        with config.patch(freezing=True):
            return function(*inputs)

    return run


def _in_jax(model: Any, examples: tuple[Any, ...]) -> Callable[..., Any]:
    program = JaxProgram(model, examples)
    function = importlib.import_module("jax").jit(program)
    parameters = {name: to_jax(each) for name, each in model.named_parameters()}

    def run(*inputs: Any) -> Any:
        outputs = list(map(from_jax, function(parameters, list(map(to_jax, inputs)))))
        return outputs if len(outputs) > 1 else outputs[0]

    return run


def _in_onnx_runtime(torch: Any, model: Any, examples: tuple[Any, ...]) -> Callable[..., Any]:
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    names = [f"input_{index}" for index in range(len(examples))]
    for op, translate in TRANSLATIONS.items():
        torch.onnx.register_custom_op_symbolic(op, translate, OPSET)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        torch.onnx.export(
            model.eval(), examples, path, input_names=names, opset_version=OPSET, dynamo=False
        )
        session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def run(*inputs: Any) -> Any:
        feed = {name: each.numpy() for name, each in zip(names, inputs, strict=True)}
        outputs = list(map(torch.from_numpy, session.run(None, feed)))
        return outputs if len(outputs) > 1 else outputs[0]

    return run
