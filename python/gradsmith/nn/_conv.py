"""The convolutions and their transposes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar, TypeAlias

from .. import _C
from .._argument_checks import checked_choice
from .._C import Tensor
from .._place import Place
from ._arguments import (
    DATA_FORMATS,
    check_channels,
    check_rank,
    checked_integer,
    positive_int,
    positive_ints,
)
from ._derived_attribute import DerivedAttribute
from ._layer import Layer
from ._param_attr import Attr
from .initializer import Normal

Sizes: TypeAlias = int | Sequence[int]
Padding: TypeAlias = str | int | Sequence[int] | Sequence[Sequence[int]]


class _ConvBase(Layer):
    _axes: ClassVar[int]

    # PyTorch's names. Paddle's scripts read those with an underscore.
    in_channels = DerivedAttribute[int](lambda layer: layer._in_channels)
    out_channels = DerivedAttribute[int](lambda layer: layer._out_channels)
    kernel_size = DerivedAttribute[tuple[int, ...]](lambda layer: tuple(layer._kernel_size))

    def _set_geometry(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Padding,
        dilation: Sizes,
        groups: int,
        data_format: str | None,
    ) -> None:
        self._in_channels = positive_int(self, "in_channels", in_channels)
        self._out_channels = positive_int(self, "out_channels", out_channels)
        self._groups = positive_int(self, "groups", groups)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{type(self).__name__}: 'groups' must divide the {in_channels} input and the "
                f"{out_channels} output channels, got {groups}"
            )
        self._kernel_size = positive_ints(self, "kernel_size", kernel_size, self._axes)
        self._stride = positive_ints(self, "stride", stride, self._axes)
        self._dilation = positive_ints(self, "dilation", dilation, self._axes)
        self._data_format = DATA_FORMATS[self._axes][0] if data_format is None else data_format
        checked_choice(self, "data_format", self._data_format, *DATA_FORMATS[self._axes])
        self._padding = self._flat_padding(padding)

    def _flat_padding(self, padding: Padding) -> str | list[int]:
        """Normalizes `padding` to "SAME", "VALID", or one or two numbers for each spatial axis."""
        if isinstance(padding, str):
            checked_choice(self, "padding", padding.upper(), "SAME", "VALID")
            return padding.upper()
        items = list(padding) if isinstance(padding, Sequence) else [padding]
        pairs = [list(each) for each in items if isinstance(each, Sequence) and len(each) == 2]
        if len(pairs) == len(items) == self._axes + 2:
            channels = pairs.pop(self._data_format.index("C"))
            if channels == pairs.pop(0) == [0, 0]:
                items = [side for pair in pairs for side in pair]
        sides = [
            -1 if isinstance(each, Sequence) else checked_integer(self, "padding", each)
            for each in items
        ]
        if len(sides) not in (1, self._axes, 2 * self._axes) or min(sides) < 0:
            raise ValueError(
                f"{type(self).__name__}: 'padding' must be 1, {self._axes} or {2 * self._axes} "
                "ints, none negative, or a pair for each axis with zeros for the batch and the "
                f"channels, got {padding!r}"
            )
        return sides * self._axes if len(sides) == 1 else sides

    def _check_conv_input(self, x: Tensor) -> None:
        check_rank(self, x, [self._axes + 2])
        check_channels(self, x, self._data_format, "in_channels", self._in_channels)

    def extra_repr(self) -> str:
        ones = [1] * self._axes
        settings = [
            ("kernel_size", self._kernel_size, None),
            ("stride", self._stride, ones),
            ("padding", self._padding, [0] * self._axes),
            ("dilation", self._dilation, ones),
            ("groups", self._groups, 1),
            ("data_format", self._data_format, DATA_FORMATS[self._axes][0]),
        ]
        shown = "".join(f", {name}={value!r}" for name, value, usual in settings if value != usual)
        return f"{self._in_channels}, {self._out_channels}{shown}"


class _Conv(_ConvBase):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        data_format: str | None = None,
        *,
        bias: bool = True,
        device: Place | str | None = None,
        dtype: _C._DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._set_geometry(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format
        )
        if isinstance(padding_mode, bool):
            raise ValueError(
                f"{type(self).__name__}: 'padding_mode' must be a str, got {padding_mode}; PyTorch "
                "has 'bias' in that position, so pass it by keyword"
            )
        modes = ["zeros", "reflect", "replicate", "circular"]
        checked_choice(self, "padding_mode", padding_mode, *modes)
        self._padding_mode = padding_mode
        self._border: list[int] = []
        if padding_mode != "zeros":
            if isinstance(self._padding, str):
                raise ValueError(
                    f"{type(self).__name__}: 'padding' must be numbers with 'padding_mode' "
                    f"{padding_mode!r}, got {padding!r}"
                )
            sides = self._padding
            if len(sides) == self._axes:
                sides = [side for side in sides for _ in range(2)]
            # `pad` starts at the last axis.
            for axis in reversed(range(self._axes)):
                self._border += sides[2 * axis : 2 * axis + 2]
        # Paddle's deviation, which takes no account of the groups.
        start = Normal(std=math.sqrt(2 / (in_channels * math.prod(self._kernel_size))))
        shape = [out_channels, in_channels // groups, *self._kernel_size]
        self.weight = self._create_weight(shape, weight_attr, start, device)
        self.bias = self.create_parameter(
            [out_channels], bias_attr if bias else False, is_bias=True, device=device
        )

    def forward(self, x: Tensor) -> Tensor:
        try:
            if self._border:
                x = _C.pad(x, self._border, self._padding_mode, data_format=self._data_format)
            return (_C.conv1d, _C.conv2d, _C.conv3d)[self._axes - 1](
                x,
                self.weight,
                self.bias,
                self._stride,
                0 if self._border else self._padding,
                self._dilation,
                self._groups,
                self._data_format,
            )
        except ValueError:
            self._check_conv_input(x)
            raise

    def extra_repr(self) -> str:
        mode = f", padding_mode={self._padding_mode!r}" if self._border else ""
        return super().extra_repr() + mode


class Conv1D(_Conv):
    """A convolution over a batch of sequences.

    It maps [N, in_channels, L] to [N, out_channels, L_out], where each spatial size becomes

        (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    `weight` has the shape [out_channels, in_channels / groups, *kernel_size], as in PyTorch. Unlike
    there, its initial values are normal with `std = sqrt(2 / (in_channels *
    prod(kernel_size)))`, and `bias`, of shape [out_channels], starts at zero. The layer is also
    available as `nn.Conv1d`.

    Args:
        in_channels: The number of channels of the input.
        out_channels: The number of channels of the output.
        kernel_size: The size of the kernel, as one int or one for each spatial axis.
        stride: The step of the kernel, in the same form.
        padding: The padding on both sides, as one int, one for each spatial axis, a flat list of
            (before, after) for each, or such a pair for every axis of the input. `"VALID"` adds
            none, and `"SAME"` adds enough for an output size of `ceil(size / stride)`.
        dilation: The spacing of the kernel's elements, as one int or one for each spatial axis.
        groups: The number of groups into which the channels are split, each with a convolution of
            its own. It must divide both numbers of channels.
        padding_mode: What the padding holds, which is `"zeros"`, `"reflect"`, `"replicate"` or
            `"circular"`. With any but the first, `padding` must be numbers.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCL"` for channels first, which is the default, or `"NLC"` for channels last.
        bias: False leaves the bias out, as `bias_attr=False` does.
        device: The device of the parameters, such as `"cpu"` or `"gpu:0"`. None means the current
            one.
        dtype: The dtype of the parameters. None means the default dtype.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> conv = nn.Conv1D(3, 8, kernel_size=3, stride=2, padding=1)
        >>> conv(gs.ones([4, 3, 10])).shape, conv.weight.shape
        ([4, 8, 5], [8, 3, 3])
    """

    _axes = 1


class Conv2D(_Conv):
    """A convolution over a batch of images.

    It maps [N, in_channels, H, W] to [N, out_channels, H_out, W_out], where each spatial size
    becomes

        (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    `weight` has the shape [out_channels, in_channels / groups, *kernel_size], as in PyTorch. Unlike
    there, its initial values are normal with `std = sqrt(2 / (in_channels *
    prod(kernel_size)))`, and `bias`, of shape [out_channels], starts at zero. The layer is also
    available as `nn.Conv2d`.

    Args:
        in_channels: The number of channels of the input.
        out_channels: The number of channels of the output.
        kernel_size: The size of the kernel, as one int or one for each spatial axis.
        stride: The step of the kernel, in the same form.
        padding: The padding on both sides, as one int, one for each spatial axis, a flat list of
            (before, after) for each, or such a pair for every axis of the input. `"VALID"` adds
            none, and `"SAME"` adds enough for an output size of `ceil(size / stride)`.
        dilation: The spacing of the kernel's elements, as one int or one for each spatial axis.
        groups: The number of groups into which the channels are split, each with a convolution of
            its own. It must divide both numbers of channels.
        padding_mode: What the padding holds, which is `"zeros"`, `"reflect"`, `"replicate"` or
            `"circular"`. With any but the first, `padding` must be numbers.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCHW"` for channels first, which is the default, or `"NHWC"` for channels
            last.
        bias: False leaves the bias out, as `bias_attr=False` does.
        device: The device of the parameters, such as `"cpu"` or `"gpu:0"`. None means the current
            one.
        dtype: The dtype of the parameters. None means the default dtype.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> conv = nn.Conv2D(3, 8, kernel_size=3, stride=2, padding=1)
        >>> conv(gs.ones([4, 3, 10, 10])).shape, conv.weight.shape
        ([4, 8, 5, 5], [8, 3, 3, 3])
    """

    _axes = 2


class Conv3D(_Conv):
    """A convolution over a batch of volumes.

    It maps [N, in_channels, D, H, W] to [N, out_channels, D_out, H_out, W_out], where each spatial
    size becomes

        (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    `weight` has the shape [out_channels, in_channels / groups, *kernel_size], as in PyTorch. Unlike
    there, its initial values are normal with `std = sqrt(2 / (in_channels *
    prod(kernel_size)))`, and `bias`, of shape [out_channels], starts at zero. The layer is also
    available as `nn.Conv3d`.

    Args:
        in_channels: The number of channels of the input.
        out_channels: The number of channels of the output.
        kernel_size: The size of the kernel, as one int or one for each spatial axis.
        stride: The step of the kernel, in the same form.
        padding: The padding on both sides, as one int, one for each spatial axis, a flat list of
            (before, after) for each, or such a pair for every axis of the input. `"VALID"` adds
            none, and `"SAME"` adds enough for an output size of `ceil(size / stride)`.
        dilation: The spacing of the kernel's elements, as one int or one for each spatial axis.
        groups: The number of groups into which the channels are split, each with a convolution of
            its own. It must divide both numbers of channels.
        padding_mode: What the padding holds, which is `"zeros"`, `"reflect"`, `"replicate"` or
            `"circular"`. With any but the first, `padding` must be numbers.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCDHW"` for channels first, which is the default, or `"NDHWC"` for channels
            last.
        bias: False leaves the bias out, as `bias_attr=False` does.
        device: The device of the parameters, such as `"cpu"` or `"gpu:0"`. None means the current
            one.
        dtype: The dtype of the parameters. None means the default dtype.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> conv = nn.Conv3D(3, 8, kernel_size=3, stride=2, padding=1)
        >>> conv(gs.ones([4, 3, 10, 10, 10])).shape, conv.weight.shape
        ([4, 8, 5, 5, 5], [8, 3, 3, 3, 3])
    """

    _axes = 3


class _ConvTranspose(_ConvBase):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__()
        self._set_geometry(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format
        )
        self.output_padding = output_padding
        shape = [in_channels, out_channels // groups, *self._kernel_size]
        self.weight = self._create_weight(shape, weight_attr)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor, output_size: Sizes | None = None) -> Tensor:
        """Applies the transposed convolution.

        Args:
            x: The input, with a batch axis, channels and the spatial axes.
            output_size: The spatial sizes of the result. If given, it replaces `output_padding`.

        Returns:
            A tensor with `out_channels` channels.
        """
        try:
            return (_C.conv1d_transpose, _C.conv2d_transpose, _C.conv3d_transpose)[self._axes - 1](
                x,
                self.weight,
                self.bias,
                self._stride,
                self._padding,
                self.output_padding if output_size is None else 0,
                dilation=self._dilation,
                groups=self._groups,
                output_size=output_size,
                data_format=self._data_format,
            )
        except ValueError:
            self._check_conv_input(x)
            raise

    def extra_repr(self) -> str:
        extra = f", output_padding={self.output_padding}" if self.output_padding else ""
        return super().extra_repr() + extra


class Conv1DTranspose(_ConvTranspose):
    """A transposed convolution, which is often used to enlarge sequences.

    It maps [N, in_channels, L] to [N, out_channels, L_out], where each spatial size becomes

        (size - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1

    `weight` has the shape [in_channels, out_channels / groups, *kernel_size], and starts as
    `XavierUniform`. `bias` has the shape [out_channels], and starts at zero. PyTorch calls this
    layer `ConvTranspose1d`. As in Paddle, it takes `groups` before `dilation`, unlike the 2D and 3D
    layers.

    Args:
        in_channels: The number of channels of the input.
        out_channels: The number of channels of the output.
        kernel_size: The size of the kernel, as one int or one for each spatial axis.
        stride: The step of the kernel, in the same form.
        padding: The amount to remove from both sides of the output, in any form that `Conv1D`
            takes.
        output_padding: An extra size at the end of each spatial axis of the output, as one int or
            one for each.
        groups: The number of groups into which the channels are split, each with a convolution of
            its own. It must divide both numbers of channels.
        dilation: The spacing of the kernel's elements, as one int or one for each spatial axis.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCL"` for channels first, which is the default, or `"NLC"` for channels last.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> conv = nn.Conv1DTranspose(3, 8, kernel_size=4, stride=2, padding=1)
        >>> conv(gs.ones([1, 3, 10])).shape
        [1, 8, 20]
    """

    _axes = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        data_format: str | None = None,
    ) -> None:
        window = kernel_size, stride, padding, output_padding, dilation, groups
        super().__init__(in_channels, out_channels, *window, weight_attr, bias_attr, data_format)


class Conv2DTranspose(_ConvTranspose):
    """A transposed convolution, which is often used to enlarge images.

    It maps [N, in_channels, H, W] to [N, out_channels, H_out, W_out], where each spatial size
    becomes

        (size - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1

    `weight` has the shape [in_channels, out_channels / groups, *kernel_size], and starts as
    `XavierUniform`. `bias` has the shape [out_channels], and starts at zero. PyTorch calls this
    layer `ConvTranspose2d`. PyTorch takes `groups` before `dilation`, so pass them by keyword.

    Args:
        in_channels: The number of channels of the input.
        out_channels: The number of channels of the output.
        kernel_size: The size of the kernel, as one int or one for each spatial axis.
        stride: The step of the kernel, in the same form.
        padding: The amount to remove from both sides of the output, in any form that `Conv2D`
            takes.
        output_padding: An extra size at the end of each spatial axis of the output, as one int or
            one for each.
        dilation: The spacing of the kernel's elements, as one int or one for each spatial axis.
        groups: The number of groups into which the channels are split, each with a convolution of
            its own. It must divide both numbers of channels.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCHW"` for channels first, which is the default, or `"NHWC"` for channels
            last.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> conv = nn.Conv2DTranspose(3, 8, kernel_size=4, stride=2, padding=1)
        >>> conv(gs.ones([1, 3, 10, 10])).shape
        [1, 8, 20, 20]
    """

    _axes = 2


class Conv3DTranspose(_ConvTranspose):
    """A transposed convolution, which is often used to enlarge volumes.

    It maps [N, in_channels, D, H, W] to [N, out_channels, D_out, H_out, W_out], where each spatial
    size becomes

        (size - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1

    `weight` has the shape [in_channels, out_channels / groups, *kernel_size], and starts as
    `XavierUniform`. `bias` has the shape [out_channels], and starts at zero. PyTorch calls this
    layer `ConvTranspose3d`. PyTorch takes `groups` before `dilation`, so pass them by keyword.

    Args:
        in_channels: The number of channels of the input.
        out_channels: The number of channels of the output.
        kernel_size: The size of the kernel, as one int or one for each spatial axis.
        stride: The step of the kernel, in the same form.
        padding: The amount to remove from both sides of the output, in any form that `Conv3D`
            takes.
        output_padding: An extra size at the end of each spatial axis of the output, as one int or
            one for each.
        dilation: The spacing of the kernel's elements, as one int or one for each spatial axis.
        groups: The number of groups into which the channels are split, each with a convolution of
            its own. It must divide both numbers of channels.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCDHW"` for channels first, which is the default, or `"NDHWC"` for channels
            last.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> conv = nn.Conv3DTranspose(3, 8, kernel_size=4, stride=2, padding=1)
        >>> conv(gs.ones([1, 3, 10, 10, 10])).shape
        [1, 8, 20, 20, 20]
    """

    _axes = 3
