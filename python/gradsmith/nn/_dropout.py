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
    """Sets random elements to zero in training mode. The output has the input's shape.

    Args:
        p: The probability of dropping, from 0 to 1.
        inplace: Whether to overwrite the input.
        axis: The axes along which the random mask varies. Whole slices along the other axes are
            dropped together. None means all axes.
        mode: `"upscale_in_train"` divides the kept elements by `1 - p` and does nothing in `eval`
            mode, as PyTorch does. `"downscale_in_infer"` leaves them as they are, and multiplies
            the input by `1 - p` in `eval` mode.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> dropout = nn.Dropout(0.5)
        >>> dropout(gs.ones([1000])).unique().tolist()
        [0.0, 2.0]
        >>> dropout.eval()(gs.ones([3])).tolist()
        [1.0, 1.0, 1.0]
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
    """Sets random channels of [N, C, H, W] to zero in training mode.

    It draws once for each channel of each sample, and divides the kept channels by `1 - p`. In
    `eval` mode it does nothing.

    Args:
        p: The probability of dropping, from 0 to 1.
        data_format: `"NCHW"` for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> output = nn.Dropout2D(0.5)(gs.ones([1, 100, 2, 2]))
        >>> output.flatten(2).sum(2).unique().tolist()
        [0.0, 8.0]
    """

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(p)
        checked_choice(self, "data_format", data_format, *DATA_FORMATS[2])
        self.data_format = data_format

    def forward(self, input: Tensor) -> Tensor:
        return _C.dropout2d(input, self.p, self.training, self.data_format)


class Dropout3D(_Dropout):
    """Sets random channels of [N, C, D, H, W] to zero in training mode.

    It draws once for each channel of each sample, and divides the kept channels by `1 - p`. In
    `eval` mode it does nothing.

    Args:
        p: The probability of dropping, from 0 to 1.
        data_format: `"NCDHW"` for channels first, or `"NDHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> output = nn.Dropout3D(0.5)(gs.ones([1, 100, 2, 2, 1]))
        >>> output.flatten(2).sum(2).unique().tolist()
        [0.0, 8.0]
    """

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(p)
        checked_choice(self, "data_format", data_format, *DATA_FORMATS[3])
        self.data_format = data_format

    def forward(self, input: Tensor) -> Tensor:
        return _C.dropout3d(input, self.p, self.training, self.data_format)


class AlphaDropout(_Dropout):
    """The dropout for networks that use `SELU`.

    In training mode, it sets random elements to the lowest value of `SELU`, and then scales and
    shifts all elements so that a mean of 0 and a variance of 1 are preserved. In `eval` mode it
    does nothing. The output has the input's shape.

    Args:
        p: The probability of dropping, from 0 to 1.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.AlphaDropout(0.5)(gs.zeros([1000])).unique().numpy().round(3))
        [-0.779  0.779]
    """

    def forward(self, input: Tensor) -> Tensor:
        return _C.alpha_dropout(input, self.p, self.training)
