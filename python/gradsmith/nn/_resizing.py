"""The layers that pad, resize or rearrange images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from .. import _C
from .._argument_checks import checked_choice
from .._C import Tensor
from ._arguments import DATA_FORMATS, check_rank, checked_integer
from ._layer import Layer
from ._op_layers import UnaryOpLayer

_WINDOW = "kernel_sizes", "dilations", "paddings", "strides"


class ChannelShuffle(UnaryOpLayer, op=_C.channel_shuffle):
    """Interleaves groups of channels, as in ShuffleNet.

    It splits the channels of [N, C, H, W] into `groups` groups, and takes one channel from each
    group in turn. The shape stays the same.

    Args:
        groups: The number of groups, which must divide the number of channels.
        data_format: `"NCHW"` for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.ChannelShuffle(2)(gs.arange(6.0).reshape([1, 6, 1, 1])).flatten().tolist()
        [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]
    """


class Fold(UnaryOpLayer, op=_C.fold, takes=("output_sizes", *_WINDOW)):
    """Adds sliding windows up into images, as the counterpart of `Unfold`.

    It maps [N, C * prod(kernel_sizes), windows] to [N, C, *output_sizes]. Where windows overlap,
    their values are summed. PyTorch has the same arguments, with singular names.

    Args:
        output_sizes: The [height, width] of the images.
        kernel_sizes: The size of a window, as one int or as [height, width].
        dilations: The spacing of a window's elements, in the same form.
        paddings: The zero padding, as one int, as [height, width], or as
            [top, left, bottom, right].
        strides: The step between windows, as one int or as [height, width].
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Fold([2, 3], kernel_sizes=2)(gs.ones([1, 4, 2])).tolist()
        [[[[1.0, 2.0, 1.0], [1.0, 2.0, 1.0]]]]
    """


class PixelShuffle(UnaryOpLayer, op=_C.pixel_shuffle):
    """Enlarges images by moving channels into squares of pixels.

    With the factor `r`, it maps [N, C * r * r, H, W] to [N, C, H * r, W * r].

    Args:
        upscale_factor: The factor `r` for the height and the width.
        data_format: `"NCHW"` for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.PixelShuffle(2)(gs.arange(4.0).reshape([1, 4, 1, 1])).tolist()
        [[[[0.0, 1.0], [2.0, 3.0]]]]
    """


class PixelUnshuffle(UnaryOpLayer, op=_C.pixel_unshuffle):
    """Shrinks images by moving squares of pixels into channels, which undoes `PixelShuffle`.

    With the factor `r`, it maps [N, C, H * r, W * r] to [N, C * r * r, H, W].

    Args:
        downscale_factor: The factor `r`, which must divide the height and the width.
        data_format: `"NCHW"` for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.PixelUnshuffle(2)(gs.ones([1, 3, 4, 6])).shape
        [1, 12, 2, 3]
    """


class Unfold(UnaryOpLayer, op=_C.unfold, takes=_WINDOW):
    """Copies each sliding window of a batch of images into a column, which is known as im2col.

    It maps [N, C, H, W] to [N, C * prod(kernel_sizes), windows]. PyTorch has the same arguments,
    with singular names.

    Args:
        kernel_sizes: The size of a window, as one int or as [height, width].
        dilations: The spacing of a window's elements, in the same form.
        paddings: The zero padding, as one int, as [height, width], or as
            [top, left, bottom, right].
        strides: The step between windows, as one int or as [height, width].
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Unfold(2)(gs.arange(6.0).reshape([1, 1, 2, 3])).tolist()
        [[[0.0, 1.0], [1.0, 2.0], [3.0, 4.0], [4.0, 5.0]]]
    """


class Upsample(UnaryOpLayer, op=_C.interpolate):
    """Resizes the spatial axes by interpolation, to a larger or a smaller size.

    The input has the shape [N, C, L], [N, C, H, W] or [N, C, D, H, W].

    Args:
        size: The spatial sizes of the output. Give either this or `scale_factor`.
        scale_factor: The factor for the spatial sizes, as one number or one for each spatial axis.
        mode: `"nearest"` or `"area"` for any input, `"linear"` for one spatial axis, `"bilinear"`
            or `"bicubic"` for two, and `"trilinear"` for three.
        align_corners: Whether the first and last samples of the input and the output coincide.
            Otherwise, samples lie at the centers of their cells.
        align_mode: With 1 and without `align_corners`, a linear mode makes only the first samples
            coincide. The default, 0, is what PyTorch does.
        data_format: `"NCL"`, `"NCHW"`, `"NCDHW"` or None for channels first, and `"NLC"`, `"NHWC"`
            or `"NDHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Upsample(scale_factor=2, mode="linear")(gs.to_tensor([[[0.0, 4.0]]])).tolist()
        [[[0.0, 1.0, 3.0, 4.0]]]
    """


class UpsamplingBilinear2D(
    UnaryOpLayer,
    op=_C.interpolate,
    takes=("size", "scale_factor", "data_format"),
    fixed={"mode": "bilinear", "align_corners": True},
):
    """Resizes images of shape [N, C, H, W] by bilinear interpolation.

    It is `Upsample` with `mode="bilinear"` and `align_corners=True`.

    Args:
        size: The spatial sizes of the output. Give either this or `scale_factor`.
        scale_factor: The factor for the spatial sizes, as one number or one for each spatial axis.
        data_format: `"NCHW"` or None for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.UpsamplingBilinear2D([1, 3])(gs.to_tensor([[[[0.0, 4.0]]]])).tolist()
        [[[[0.0, 2.0, 4.0]]]]
    """


class UpsamplingNearest2D(
    UnaryOpLayer,
    op=_C.interpolate,
    takes=("size", "scale_factor", "data_format"),
    fixed={"mode": "nearest"},
):
    """Resizes images of shape [N, C, H, W] by repeating the nearest pixel.

    It is `Upsample` with `mode="nearest"`.

    Args:
        size: The spatial sizes of the output. Give either this or `scale_factor`.
        scale_factor: The factor for the spatial sizes, as one number or one for each spatial axis.
        data_format: `"NCHW"` or None for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.UpsamplingNearest2D(scale_factor=2)(gs.to_tensor([[[[1.0, 2.0]]]])).tolist()
        [[[[1.0, 1.0, 2.0, 2.0], [1.0, 1.0, 2.0, 2.0]]]]
    """


class _Pad(Layer):
    _axes: ClassVar[int]

    def __init__(
        self,
        padding: int | Sequence[int] | Tensor,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        sides = padding.tolist() if isinstance(padding, Tensor) else padding
        if not isinstance(sides, Sequence):
            sides = [sides] * (2 * self._axes)
        if len(sides) != 2 * self._axes:
            raise ValueError(
                f"{type(self).__name__}: 'padding' must be an int or {2 * self._axes} of them, "
                f"got {sides}"
            )
        self._pad = [checked_integer(self, "padding", side) for side in sides]
        checked_choice(self, "mode", mode, "constant", "reflect", "replicate", "circular")
        self._mode, self._value = mode, value
        self._data_format = DATA_FORMATS[self._axes][0] if data_format is None else data_format
        checked_choice(self, "data_format", self._data_format, *DATA_FORMATS[self._axes])

    def forward(self, x: Tensor) -> Tensor:
        # With fewer axes, `pad` may read the same numbers as starting at the first axis.
        check_rank(self, x, [self._axes + 2])
        return _C.pad(x, self._pad, self._mode, self._value, self._data_format)

    def extra_repr(self) -> str:
        return f"padding={self._pad}, mode={self._mode!r}, value={self._value}"


class Pad1D(_Pad):
    """Pads the spatial axes of an input of shape [N, C, L].

    It does the work of PyTorch's `ConstantPad1d`, `ReflectionPad1d`, `ReplicationPad1d` and
    `CircularPad1d`.

    Args:
        padding: One amount for every side, or [left, right].
        mode: `"constant"` fills with `value`, `"reflect"` mirrors the input about its edge,
            `"replicate"` repeats the edge, and `"circular"` wraps around.
        value: The fill value of the constant mode.
        data_format: `"NCL"` or None for channels first, or `"NLC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Pad1D([2, 1], "reflect")(gs.to_tensor([[[1.0, 2.0, 3.0]]])).tolist()
        [[[3.0, 2.0, 1.0, 2.0, 3.0, 2.0]]]
    """

    _axes = 1


class Pad2D(_Pad):
    """Pads the spatial axes of an input of shape [N, C, H, W].

    It does the work of PyTorch's `ConstantPad2d`, `ReflectionPad2d`, `ReplicationPad2d` and
    `CircularPad2d`.

    Args:
        padding: One amount for every side, or [left, right, top, bottom].
        mode: `"constant"` fills with `value`, `"reflect"` mirrors the input about its edge,
            `"replicate"` repeats the edge, and `"circular"` wraps around.
        value: The fill value of the constant mode.
        data_format: `"NCHW"` or None for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Pad2D([1, 0, 0, 1], value=9.0)(gs.ones([1, 1, 1, 2])).tolist()
        [[[[9.0, 1.0, 1.0], [9.0, 9.0, 9.0]]]]
    """

    _axes = 2


class Pad3D(_Pad):
    """Pads the spatial axes of an input of shape [N, C, D, H, W].

    It does the work of PyTorch's `ConstantPad3d`, `ReflectionPad3d`, `ReplicationPad3d` and
    `CircularPad3d`.

    Args:
        padding: One amount for every side, or [left, right, top, bottom, front, back].
        mode: `"constant"` fills with `value`, `"reflect"` mirrors the input about its edge,
            `"replicate"` repeats the edge, and `"circular"` wraps around.
        value: The fill value of the constant mode.
        data_format: `"NCDHW"` or None for channels first, or `"NDHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Pad3D([1, 1, 0, 0, 2, 2])(gs.ones([1, 1, 4, 4, 4])).shape
        [1, 1, 8, 4, 6]
    """

    _axes = 3


class ZeroPad2D(Pad2D):
    """Pads the height and width of an input of shape [N, C, H, W] with zeros.

    Args:
        padding: One amount for every side, or [left, right, top, bottom].
        data_format: `"NCHW"` for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.ZeroPad2D([1, 0, 0, 1])(gs.ones([1, 1, 1, 2])).tolist()
        [[[[0.0, 1.0, 1.0], [0.0, 0.0, 0.0]]]]
    """

    def __init__(
        self,
        padding: int | Sequence[int] | Tensor,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, data_format=data_format)
