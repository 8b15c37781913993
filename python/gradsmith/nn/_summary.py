"""A table of a model's layers, from one trial call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from .. import _C
from .._C import Tensor
from .._nesting import tensors_in
from ..autograd import no_grad
from ._layer import Layer
from ._norm import Norm

_HEADINGS = "Layer (type)", "Input shape", "Output shape", "Parameters"


def _shapes(input_size: Any) -> list[list[int]]:
    """Normalizes `input_size` to a list of shapes, in which None and -1 become 1."""
    several = isinstance(input_size, list | tuple) and any(
        isinstance(each, list | tuple) for each in input_size
    )
    shapes = input_size if several else [[input_size] if type(input_size) is int else input_size]
    for shape in shapes:
        if not isinstance(shape, list | tuple) or not all(
            size is None or (hasattr(size, "__index__") and size >= -1) for size in shape
        ):
            raise ValueError(
                f"summary: 'input_size' must be a shape or a list of shapes, got {input_size!r}"
            )
    return [[1 if size in (None, -1) else size for size in shape] for shape in shapes]


def _zeros(net: Layer, input_size: Any, dtypes: Any) -> list[Tensor]:
    """Makes inputs of zeros, which are valid as indices too and use no random numbers."""
    shapes, parameters = _shapes(input_size), net.parameters()
    if dtypes is None:
        dtypes = next((each.dtype for each in parameters if "float" in each.dtype.name), None)
    if not isinstance(dtypes, list | tuple):
        dtypes = [dtypes] * len(shapes)
    if len(dtypes) != len(shapes):
        raise ValueError(f"summary: got {len(dtypes)} 'dtypes' for {len(shapes)} inputs")
    inputs = [_C.zeros(shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    return [each.to(parameters[0].place) for each in inputs] if parameters else inputs


def _restore(layer: Layer, name: str, tensor: Tensor, values: Tensor, version: int) -> None:
    setattr(layer, name, tensor)
    if tensor.inplace_version != version:
        tensor.set_value(values)


@contextmanager
def _temporary_eval_mode(layers: Iterable[Layer]) -> Iterator[None]:
    """Puts the layers in eval mode, and afterwards restores their modes, buffers and statistics."""
    with ExitStack() as undo, no_grad():
        for layer in layers:
            undo.callback(setattr, layer, "training", layer.training)
            layer.training = False
            for name in layer._buffer_persists:
                undo.callback(setattr, layer, name, getattr(layer, name))
            statistics = layer._own_parameters() if isinstance(layer, Norm) else []
            for name, each in [*layer._own_buffers(), *statistics]:
                values = Tensor(each, place=each.place)
                undo.callback(_restore, layer, name, each, values, each.inplace_version)
        yield


def _shown(value: object) -> str:
    return ", ".join(str(each.shape) for each in tensors_in(value)) or "-"


def _count(parameters: Iterable[Tensor]) -> int:
    return sum(each.size for each in parameters)


def _rows(net: Layer, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[tuple[str, ...]]:
    """Calls `net`, and returns a row for each call of an innermost layer or one with parameters."""
    layers = list(net.named_sublayers(include_self=True))
    paths = {id(layer): path for path, layer in layers}
    rows: list[tuple[str, ...]] = []
    called: set[int] = set()

    def record(layer: Layer, inputs: object, keywords: object, output: object) -> None:
        is_innermost = not any(id(each) in called for each in layer.sublayers())
        called.add(id(layer))
        if (parameters := layer.parameters(is_innermost)) or is_innermost:
            name = f"{paths[id(layer)]} ({type(layer).__name__})".lstrip()
            rows.append(
                (name, _shown((inputs, keywords)), _shown(output), f"{_count(parameters):,}")
            )

    with ExitStack() as undo, _temporary_eval_mode(layer for _, layer in layers):
        for _, layer in layers:
            undo.callback(layer.register_forward_post_hook(record, with_kwargs=True).remove)
        net(*inputs, **keywords)
    return rows


def _table(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    heading, *lines = (
        "  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])])
        for row in (_HEADINGS, *rows)
    )
    return [heading, "-" * len(heading), *lines, "-" * len(heading)]


def summary(
    net: Layer,
    input_size: int | Sequence[int | None] | Sequence[Sequence[int | None]] | None = None,
    dtypes: _C._DTypeLike | Sequence[_C._DTypeLike] | None = None,
    input: Any = None,
) -> dict[str, int]:
    """Runs a model once in `eval` mode, and prints its layers' shapes and parameter counts.

    The model's modes, running statistics, buffers and hooks stay as they were.

    Args:
        net: The model.
        input_size: The input's shape including the batch axis, or a list of shapes, for which it
            makes tensors of zeros. None and -1 in a shape stand for 1.
        dtypes: The dtype of those tensors, or one for each. None means that of the model's first
            float parameter.
        input: What to call the model with instead, as a tensor, a list of positional arguments or a
            dict of keyword arguments.

    Returns:
        A dict with the numbers of elements `total_params` and `trainable_params`.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> counts = gs.summary(nn.Sequential(nn.Linear(4, 8), nn.ReLU()), (None, 4))
        Layer (type)  Input shape  Output shape  Parameters
        ---------------------------------------------------
        0 (Linear)    [1, 4]       [1, 8]                40
        1 (ReLU)      [1, 8]       [1, 8]                 0
        ---------------------------------------------------
        Total params: 40 (0.00 MiB)
        Trainable params: 40
        Non-trainable params: 0
    """
    if not isinstance(net, Layer):
        raise TypeError(f"summary: 'net' must be a Layer, got {type(net).__name__}")
    if input is None and input_size is None:
        raise ValueError("summary: needs 'input_size' or 'input'")
    given = _zeros(net, input_size, dtypes) if input is None else input
    if isinstance(given, dict):
        rows = _rows(net, (), given)
    else:
        rows = _rows(net, given if isinstance(given, list | tuple) else [given], {})
    parameters = net.parameters()
    total, trainable = _count(parameters), _count(each for each in parameters if each.trainable)
    size = sum(each.size * _bytes_of(each) for each in parameters)
    print(
        *_table(rows),
        f"Total params: {total:,} ({size / 2**20:.2f} MiB)",
        f"Trainable params: {trainable:,}",
        f"Non-trainable params: {total - trainable:,}",
        sep="\n",
    )
    return {"total_params": total, "trainable_params": trainable}


def _bytes_of(tensor: Tensor) -> int:
    return _C.empty([0], tensor.dtype).numpy().itemsize
