"""Single layers, forward and backward, at the sizes that models give them. None has a target."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tools.bench.agreement import Result, Results
from tools.bench.definition import Case

from ..definition import NO_TARGETS, Row
from ..side import TO_NHWC, Side

LAYOUTS = ("NCHW", "NHWC")
TOLERANCES = {"float32": 1e-3, "bfloat16": 1e-2}
DROPOUT = 0.1
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Operand:
    """An input, or the gradient of a result."""

    shape: Shape
    """The shape in PyTorch."""
    axes: Shape | None = None
    """The order in which gradsmith takes those axes, if it differs."""
    mean: float = 0
    scale: float = 1
    dtype: str | None = None
    """By default it has the row's dtype."""

    def tensor(self, side: Side, seed: int, dtype: str) -> Any:
        tensor = side.normal(seed, self.shape, self.dtype or dtype, self.mean, self.scale)
        if not side.column.is_torch:
            return tensor.permute(self.axes).contiguous() if self.axes else tensor
        is_nhwc = side.data_format == "NHWC" and len(self.shape) == 4
        return side.channels_last(tensor) if is_nhwc else tensor

    def as_in_torch(self, side: Side, tensor: Any) -> Any:
        if side.column.is_torch or not self.axes:
            return tensor
        return tensor.permute(np.argsort(self.axes).tolist())


def _case(
    side: Side, dtype: str, function: Callable[..., Any], result: Operand, **operands: Operand
) -> Case:
    """Computes the function's result, and its gradient for each of the operands."""
    inputs = [
        each.tensor(side, seed, dtype).detach().requires_grad_(True)
        for seed, each in enumerate(operands.values(), 1)
    ]
    seed, forward, grad = result.tensor(side, 0, dtype), side.compiled(function), side.grad
    checked = {"result": result} | {f"gradient of {name}": each for name, each in operands.items()}

    def run() -> list[Any]:
        output = forward(*inputs)
        return [output, *grad([output], inputs, [seed])]

    def results(evaluate: Callable[[], Any]) -> Results:
        return {
            name: Result(side.sample(operand.as_in_torch(side, tensor)), TOLERANCES[dtype])
            for (name, operand), tensor in zip(checked.items(), evaluate(), strict=True)
        }

    return Case("run()", {"run": run, "inputs": inputs, "seed": seed}, results)


def _row(name: str, title: str, build: Callable[..., Case], dtype: str, layout: str = "") -> Row:
    return Row(
        "-".join(filter(None, [name, layout.lower(), dtype])),
        title,
        partial(build, dtype=dtype),
        NO_TARGETS,
        layouts=(layout or "NCHW",),
        is_bfloat16=dtype == "bfloat16",
    )


def _sizes(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))


def _images(side: Side, shape: Shape, mean: float = 0) -> Operand:
    return Operand(shape, TO_NHWC if side.data_format == "NHWC" else None, mean)


def _layout_of(side: Side) -> dict[str, str]:
    """The keyword that gradsmith needs. PyTorch reads the layout from the strides."""
    return {} if side.column.is_torch else {"data_format": side.data_format}


@dataclass(frozen=True)
class Convolution:
    channels: int
    filters: int
    extent: int
    size: int
    stride: int = 1
    is_depthwise: bool = False
    batch: int = 128

    def row(self, name: str, dtype: str, layout: str) -> Row:
        images = _sizes([self.batch, self.channels, self.extent, self.extent])
        title = f"{self.filters} filters of {self.size} x {self.size}, stride {self.stride}"
        return _row(f"convolution/{name}", f"{title}, on {images}", self.build, dtype, layout)

    def build(self, side: Side, dtype: str) -> Case:
        sizes = (self.batch, self.channels, self.filters, self.extent)
        batch, channels, filters, extent = (2, 8, 8, 6) if side.rehearses else sizes
        groups, stride, padding = channels if self.is_depthwise else 1, self.stride, self.size // 2
        kernel = (channels // groups, self.size, self.size)
        conv2d, layout = side.module.nn.functional.conv2d, _layout_of(side)
        return _case(
            side,
            dtype,
            lambda x, weight: conv2d(x, weight, None, stride, padding, 1, groups, **layout),
            _images(side, (batch, filters, extent // stride, extent // stride)),
            x=_images(side, (batch, channels, extent, extent)),
            weight=Operand((filters, *kernel), scale=math.prod(kernel) ** -0.5),
        )


CONVOLUTIONS = {
    "3x3": Convolution(64, 64, 56, 3),
    "3x3-deep": Convolution(256, 256, 14, 3),
    "1x1": Convolution(256, 64, 56, 1),
    "strided": Convolution(128, 128, 56, 3, stride=2),
    "stem": Convolution(3, 64, 224, 7, stride=2),
    "depthwise": Convolution(144, 144, 56, 3, is_depthwise=True),
}


def _attention(
    side: Side, dtype: str, shape: Shape, is_masked: bool = False, dropout: float = 0
) -> Case:
    """It is causal, or else has a mask that pads each text to the full length."""
    shape = (8 if dropout else 1, 16, 32, 16) if side.rehearses else shape
    batch, _, length, _ = shape
    mask = None
    if is_masked:
        lengths = np.random.default_rng(0).integers(length // 2, length, (batch, 1, 1, 1))
        mask = side.tensor(np.arange(length) < lengths)
    attend = side.module.nn.functional.scaled_dot_product_attention
    heads = Operand(shape, (0, 2, 1, 3))

    def case(dropout: float) -> Case:
        def function(query: Any, key: Any, value: Any) -> Any:
            return attend(query, key, value, mask, dropout, is_causal=not is_masked)

        return _case(side, dtype, function, heads, query=heads, key=heads, value=heads)

    return _with_dropout(side, heads, case(0), case(dropout)) if dropout else case(0)


def _with_dropout(side: Side, heads: Operand, plain: Case, dropped: Case) -> Case:
    """Each library draws its own mask, so they are compared in what does not depend on it."""
    (side.module.manual_seed if side.column.is_torch else side.module.seed)(0)

    def along_positions(first: Any, second: Any) -> Any:
        product = first.detach().float() * second.detach().float()
        return side.sample(heads.as_in_torch(side, product).sum(2))

    def results(evaluate: Callable[[], Any]) -> Results:
        found = dict(plain.results(plain.names["run"]))
        for name, each in dropped.results(evaluate).items():
            without = found[name].values
            change = np.linalg.norm(each.values - without, axis=0, keepdims=True)
            found[f"size of dropout's change in the {name}"] = Result(change, 0.2)
            # Dropout keeps the expected value, so this is about 1.
            share = (each.values * without).sum(keepdims=True) / np.square(without).sum()
            found[f"share of the {name} that dropout keeps"] = Result(share, 0.05)
        # The result is linear in the values, so these sums are equal if backward has the same mask.
        output, *_, value_gradient = evaluate()
        forward = along_positions(output, dropped.names["seed"])
        backward = along_positions(value_gradient, dropped.names["inputs"][-1])
        gap = np.linalg.norm(forward - backward, axis=0, keepdims=True) / np.linalg.norm(forward)
        return found | {"1 + the gap between the masks of both passes": Result(1 + gap, 0.05)}

    return replace(dropped, results=results)


def _attention_row(name: str, shape: Shape, dtype: str = "bfloat16", **options: Any) -> Row:
    title = "{} texts, {} heads, {} tokens, depth {}".format(*shape)
    return _row(f"attention/{name}", title, partial(_attention, shape=shape, **options), dtype)


def _affine(width: int, dtype: str | None = None) -> dict[str, Operand]:
    bias = Operand((width,), scale=0.5, dtype=dtype)
    return {"weight": replace(bias, mean=1), "bias": bias}


def _batch_norm(side: Side, dtype: str, shape: Shape) -> Case:
    """The parameters and the running statistics are in float32, as in mixed precision."""
    images = _images(side, (2, 8, 4, 4) if side.rehearses else shape, mean=0.5)
    lib, channels, layout = side.module, images.shape[1], _layout_of(side)
    batch_norm = lib.nn.functional.batch_norm
    mean, variance = lib.zeros([channels]), lib.ones([channels])

    def function(x: Any, weight: Any, bias: Any) -> Any:
        return batch_norm(x, mean, variance, weight, bias, training=True, **layout)

    return _case(side, dtype, function, images, x=images, **_affine(channels, "float32"))


def _group_norm(side: Side, dtype: str, shape: Shape) -> Case:
    images = _images(side, (2, 64, 4, 4) if side.rehearses else shape, mean=0.5)
    group_norm, layout = side.module.nn.functional.group_norm, _layout_of(side)

    def function(x: Any, weight: Any, bias: Any) -> Any:
        return group_norm(x, 32, weight=weight, bias=bias, **layout)

    return _case(side, dtype, function, images, x=images, **_affine(images.shape[1]))


def _layer_norm(side: Side, dtype: str, shape: Shape) -> Case:
    rows = Operand((8, 64) if side.rehearses else shape, mean=0.5)
    layer_norm, width = side.module.nn.functional.layer_norm, rows.shape[1]

    def function(x: Any, weight: Any, bias: Any) -> Any:
        return layer_norm(x, [width], weight, bias)

    return _case(side, dtype, function, rows, x=rows, **_affine(width))


def _rms_norm(side: Side, dtype: str, shape: Shape) -> Case:
    rows = Operand((8, 64) if side.rehearses else shape, mean=0.5)
    rms_norm, width = side.module.nn.functional.rms_norm, rows.shape[1]

    def function(x: Any, weight: Any) -> Any:
        return rms_norm(x, [width], weight, 1e-5)

    return _case(side, dtype, function, rows, x=rows, weight=_affine(width)["weight"])


def _linear(side: Side, dtype: str, shape: Shape) -> Case:
    """The shape holds the rows, the inputs and the outputs."""
    rows, inputs, outputs = (8, 16, 24) if side.rehearses else shape
    linear = side.module.nn.functional.linear
    return _case(
        side,
        dtype,
        lambda x, weight, bias: linear(x, weight, bias),
        Operand((rows, outputs)),
        x=Operand((rows, inputs)),
        weight=Operand((outputs, inputs), (1, 0), scale=inputs**-0.5),
        bias=Operand((outputs,)),
    )


def _cumsum(side: Side, dtype: str, shape: Shape) -> Case:
    lines = Operand((2, 300) if side.rehearses else shape)
    return _case(side, dtype, lambda x: x.cumsum(-1), lines, x=lines)


def _sized(
    name: str, build: Callable[..., Case], shape: Shape, dtype: str, layout: str = ""
) -> Row:
    return _row(name, _sizes(shape), partial(build, shape=shape), dtype, layout)


_GPT2_HEADS = (8, 12, 1024, 64)
_FEATURE_MAPS = (128, 256, 56, 56)

ROWS = [
    *(
        each.row(name, "bfloat16", layout)
        for name, each in CONVOLUTIONS.items()
        for layout in LAYOUTS
    ),
    *(CONVOLUTIONS["3x3"].row("3x3", "float32", layout) for layout in LAYOUTS),
    _attention_row("causal", _GPT2_HEADS),
    _attention_row("causal-long", (2, 16, 4096, 128)),
    _attention_row("masked", (32, 12, 512, 64), is_masked=True),
    _attention_row("dropout", _GPT2_HEADS, dropout=DROPOUT),
    _attention_row("causal", _GPT2_HEADS, "float32"),
    *(_sized("norms/batch", _batch_norm, _FEATURE_MAPS, "bfloat16", each) for each in LAYOUTS),
    _sized("norms/batch", _batch_norm, _FEATURE_MAPS, "float32", "NCHW"),
    *(_sized("norms/group", _group_norm, (32, 320, 64, 64), "bfloat16", each) for each in LAYOUTS),
    *(_sized("norms/layer", _layer_norm, (65536, 768), dtype) for dtype in ("bfloat16", "float32")),
    *(_sized("norms/rms", _rms_norm, (16384, 4096), dtype) for dtype in ("bfloat16", "float32")),
    *(_sized("linear/bias", _linear, (8192, 768, 3072), each) for each in ("bfloat16", "float32")),
    # In bfloat16, a long running sum would be mostly rounding.
    _sized("cumsum/one-line", _cumsum, (1 << 24,), "float32"),
    _sized("cumsum/lines", _cumsum, (64, 1 << 18), "float32"),
]
