"""The layers that drop values at random, while `training` is set."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _C
from .._argument_checks import checked_choice
from .._C import Tensor
from ._arguments import DATA_FORMATS
from ._layer import Layer


class _Dropout(Layer):
    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        from numbers import Real

        super().__init__()
        if not isinstance(p, Real):
            raise TypeError(f"{type(self).__name__}: 'p' must be a number, got {p!r}")
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}: 'p' must be from 0 to 1, got {p}")
        self.p: float = p

    def extra_repr(self) -> str:
        return f"p={self.p}"


class Dropout(_Dropout):
    """Zeroes each value with probability `p`, or with `axis` each slice along those axes.

    `upscale_in_train` divides the rest by `1 - p`; `downscale_in_infer` multiplies by it in `eval`.
    """

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: int | Sequence[int] | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__(p)
        if not isinstance(inplace, bool):
            raise TypeError(f"Dropout: 'inplace' must be a bool, got {inplace!r}")
        checked_choice(self, "mode", mode, "upscale_in_train", "downscale_in_infer")
        self.inplace, self.axis, self.mode = inplace, axis, mode

    def forward(self, input: Tensor) -> Tensor:
        return _C.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)


class Dropout2D(_Dropout):
    """Zeroes each channel of each image with probability `p`, and divides the rest by `1 - p`."""

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(p)
        checked_choice(self, "data_format", data_format, *DATA_FORMATS[2])
        self.data_format = data_format

    def forward(self, input: Tensor) -> Tensor:
        return _C.dropout2d(input, self.p, self.training, self.data_format)


class Dropout3D(_Dropout):
    """As `Dropout2D`, for volumes."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(p)
        checked_choice(self, "data_format", data_format, *DATA_FORMATS[3])
        self.data_format = data_format

    def forward(self, input: Tensor) -> Tensor:
        return _C.dropout3d(input, self.p, self.training, self.data_format)


class AlphaDropout(_Dropout):
    """The dropout for `SELU`, which keeps a mean of 0 and a variance of 1."""

    def forward(self, input: Tensor) -> Tensor:
        return _C.alpha_dropout(input, self.p, self.training)
