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


class ChannelShuffle(UnaryOpLayer, op=_C.channel_shuffle): ...


class Fold(UnaryOpLayer, op=_C.fold, takes=("output_sizes", *_WINDOW)): ...


class PixelShuffle(UnaryOpLayer, op=_C.pixel_shuffle): ...


class PixelUnshuffle(UnaryOpLayer, op=_C.pixel_unshuffle): ...


class Unfold(UnaryOpLayer, op=_C.unfold, takes=_WINDOW): ...


class Upsample(UnaryOpLayer, op=_C.interpolate): ...


class UpsamplingBilinear2D(
    UnaryOpLayer,
    op=_C.interpolate,
    takes=("size", "scale_factor", "data_format"),
    fixed={"mode": "bilinear", "align_corners": True},
):
    """`Upsample` with `mode="bilinear"` and `align_corners=True`."""


class UpsamplingNearest2D(
    UnaryOpLayer,
    op=_C.interpolate,
    takes=("size", "scale_factor", "data_format"),
    fixed={"mode": "nearest"},
):
    """`Upsample` with `mode="nearest"`."""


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
    """Pads [N, C, L] by one int, or by [left, right]."""

    _axes = 1


class Pad2D(_Pad):
    """Pads [N, C, H, W] by one int, or by [left, right, top, bottom]."""

    _axes = 2


class Pad3D(_Pad):
    """Pads [N, C, D, H, W] by one int, or by [left, right, top, bottom, front, back]."""

    _axes = 3


class ZeroPad2D(Pad2D):
    """`Pad2D` with zeros."""

    def __init__(
        self,
        padding: int | Sequence[int] | Tensor,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, data_format=data_format)
