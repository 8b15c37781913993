"""The pools as layers."""

from __future__ import annotations

from typing import ClassVar

from .. import _C
from .._C import Tensor
from ._arguments import check_rank
from ._op_layers import UnaryOpLayer


class _Pool(UnaryOpLayer):
    _axes: ClassVar[int]

    def forward(self, x: Tensor) -> Tensor:
        try:
            return self._op(x, *self._settings)
        except ValueError:
            check_rank(self, x, [self._axes + 2])
            raise


class AdaptiveAvgPool1D(_Pool, op=_C.adaptive_avg_pool1d):
    """Reduces sequences of any size to `output_size`, by taking the mean of each window.

    It maps [N, C, L] to [N, C, L_out]. With `n` outputs along an axis, window `i` runs from
    `floor(i * size / n)` up to `ceil((i + 1) * size / n)`.

    Args:
        output_size: The spatial size of the output, as one int or one for each spatial axis.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.AdaptiveAvgPool1D(1)(gs.arange(4.0).reshape([1, 1, 4])).tolist()
        [[[1.5]]]
    """

    _axes = 1


class AdaptiveAvgPool2D(_Pool, op=_C.adaptive_avg_pool2d):
    """Reduces images of any size to `output_size`, by taking the mean of each window.

    It maps [N, C, H, W] to [N, C, H_out, W_out]. With `n` outputs along an axis, window `i` runs
    from `floor(i * size / n)` up to `ceil((i + 1) * size / n)`.

    Args:
        output_size: The spatial size of the output, as one int or one for each spatial axis.
        data_format: `"NCHW"` for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.AdaptiveAvgPool2D(1)(gs.arange(8.0).reshape([1, 1, 2, 4])).tolist()
        [[[[3.5]]]]
    """

    _axes = 2


class AdaptiveAvgPool3D(_Pool, op=_C.adaptive_avg_pool3d):
    """Reduces volumes of any size to `output_size`, by taking the mean of each window.

    It maps [N, C, D, H, W] to [N, C, D_out, H_out, W_out]. With `n` outputs along an axis, window
    `i` runs from `floor(i * size / n)` up to `ceil((i + 1) * size / n)`.

    Args:
        output_size: The spatial size of the output, as one int or one for each spatial axis.
        data_format: `"NCDHW"` for channels first, or `"NDHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.AdaptiveAvgPool3D(1)(gs.arange(16.0).reshape([1, 1, 2, 2, 4])).tolist()
        [[[[[7.5]]]]]
    """

    _axes = 3


class AdaptiveMaxPool1D(_Pool, op=_C.adaptive_max_pool1d):
    """Reduces sequences of any size to `output_size`, by taking the maximum of each window.

    It maps [N, C, L] to [N, C, L_out], with the windows of `AdaptiveAvgPool1D`.

    Args:
        output_size: The spatial size of the output, as one int or one for each spatial axis.
        return_mask: Whether to return a pair of the output and the index of each maximum in the
            flattened spatial axes. PyTorch calls it `return_indices`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.AdaptiveMaxPool1D(1)(gs.arange(4.0).reshape([1, 1, 4])).tolist()
        [[[3.0]]]
    """

    _axes = 1


class AdaptiveMaxPool2D(_Pool, op=_C.adaptive_max_pool2d):
    """Reduces images of any size to `output_size`, by taking the maximum of each window.

    It maps [N, C, H, W] to [N, C, H_out, W_out], with the windows of `AdaptiveAvgPool2D`.

    Args:
        output_size: The spatial size of the output, as one int or one for each spatial axis.
        return_mask: Whether to return a pair of the output and the index of each maximum in the
            flattened spatial axes. PyTorch calls it `return_indices`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.AdaptiveMaxPool2D(1)(gs.arange(8.0).reshape([1, 1, 2, 4])).tolist()
        [[[[7.0]]]]
    """

    _axes = 2


class AdaptiveMaxPool3D(_Pool, op=_C.adaptive_max_pool3d):
    """Reduces volumes of any size to `output_size`, by taking the maximum of each window.

    It maps [N, C, D, H, W] to [N, C, D_out, H_out, W_out], with the windows of `AdaptiveAvgPool3D`.

    Args:
        output_size: The spatial size of the output, as one int or one for each spatial axis.
        return_mask: Whether to return a pair of the output and the index of each maximum in the
            flattened spatial axes. PyTorch calls it `return_indices`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.AdaptiveMaxPool3D(1)(gs.arange(16.0).reshape([1, 1, 2, 2, 4])).tolist()
        [[[[[15.0]]]]]
    """

    _axes = 3


class AvgPool1D(_Pool, op=_C.avg_pool1d):
    """Takes the mean of each window of a batch of sequences.

    It maps [N, C, L] to [N, C, L_out], where each spatial size becomes `(size + 2 * padding -
    kernel_size) // stride + 1`.

    Args:
        kernel_size: The size of a window, as one int or one for each spatial axis.
        stride: The step between windows, in the same form. None means `kernel_size`.
        padding: The padding on both sides, as one int, one for each spatial axis, or a flat list of
            (before, after) for each. `"VALID"` adds none, and `"SAME"` adds enough for an output
            size of `ceil(size / stride)`.
        exclusive: Whether to leave the padding out of the mean. PyTorch counts it by default.
        ceil_mode: Whether to round the output size up, by adding a last window that reaches past
            the padding but holds some of the input.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.AvgPool1D(2)(gs.arange(4.0).reshape([1, 1, 4])).tolist()
        [[[0.5, 2.5]]]
    """

    _axes = 1


class AvgPool2D(_Pool, op=_C.avg_pool2d):
    """Takes the mean of each window of a batch of images.

    It maps [N, C, H, W] to [N, C, H_out, W_out], where each spatial size becomes `(size + 2 *
    padding - kernel_size) // stride + 1`.

    Args:
        kernel_size: The size of a window, as one int or one for each spatial axis.
        stride: The step between windows, in the same form. None means `kernel_size`.
        padding: The padding on both sides, as one int, one for each spatial axis, or a flat list of
            (before, after) for each. `"VALID"` adds none, and `"SAME"` adds enough for an output
            size of `ceil(size / stride)`.
        ceil_mode: Whether to round the output size up, by adding a last window that reaches past
            the padding but holds some of the input.
        exclusive: Whether to leave the padding out of the mean. PyTorch counts it by default.
        divisor_override: A number by which to divide each window's sum, instead of its size.
        data_format: `"NCHW"` for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.AvgPool2D(2)(gs.arange(8.0).reshape([1, 1, 2, 4])).tolist()
        [[[[2.5, 4.5]]]]
    """

    _axes = 2


class AvgPool3D(_Pool, op=_C.avg_pool3d):
    """Takes the mean of each window of a batch of volumes.

    It maps [N, C, D, H, W] to [N, C, D_out, H_out, W_out], where each spatial size becomes `(size +
    2 * padding - kernel_size) // stride + 1`.

    Args:
        kernel_size: The size of a window, as one int or one for each spatial axis.
        stride: The step between windows, in the same form. None means `kernel_size`.
        padding: The padding on both sides, as one int, one for each spatial axis, or a flat list of
            (before, after) for each. `"VALID"` adds none, and `"SAME"` adds enough for an output
            size of `ceil(size / stride)`.
        ceil_mode: Whether to round the output size up, by adding a last window that reaches past
            the padding but holds some of the input.
        exclusive: Whether to leave the padding out of the mean. PyTorch counts it by default.
        divisor_override: A number by which to divide each window's sum, instead of its size.
        data_format: `"NCDHW"` for channels first, or `"NDHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.AvgPool3D(2)(gs.arange(16.0).reshape([1, 1, 2, 2, 4])).tolist()
        [[[[[6.5, 8.5]]]]]
    """

    _axes = 3


class MaxPool1D(_Pool, op=_C.max_pool1d):
    """Takes the maximum of each window of a batch of sequences.

    It maps [N, C, L] to [N, C, L_out], where each spatial size becomes `(size + 2 * padding -
    kernel_size) // stride + 1`. Unlike in PyTorch, there is no `dilation`, and elements that tie
    share the gradient equally.

    Args:
        kernel_size: The size of a window, as one int or one for each spatial axis.
        stride: The step between windows, in the same form. None means `kernel_size`.
        padding: The padding on both sides, as one int, one for each spatial axis, or a flat list of
            (before, after) for each. `"VALID"` adds none, and `"SAME"` adds enough for an output
            size of `ceil(size / stride)`.
        return_mask: Whether to return a pair of the output and the index of each maximum in the
            flattened spatial axes. PyTorch calls it `return_indices`.
        ceil_mode: Whether to round the output size up, by adding a last window that reaches past
            the padding but holds some of the input.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.MaxPool1D(2)(gs.arange(4.0).reshape([1, 1, 4])).tolist()
        [[[1.0, 3.0]]]
    """

    _axes = 1


class MaxPool2D(_Pool, op=_C.max_pool2d):
    """Takes the maximum of each window of a batch of images.

    It maps [N, C, H, W] to [N, C, H_out, W_out], where each spatial size becomes `(size + 2 *
    padding - kernel_size) // stride + 1`. Unlike in PyTorch, there is no `dilation`, and elements
    that tie share the gradient equally.

    Args:
        kernel_size: The size of a window, as one int or one for each spatial axis.
        stride: The step between windows, in the same form. None means `kernel_size`.
        padding: The padding on both sides, as one int, one for each spatial axis, or a flat list of
            (before, after) for each. `"VALID"` adds none, and `"SAME"` adds enough for an output
            size of `ceil(size / stride)`.
        return_mask: Whether to return a pair of the output and the index of each maximum in the
            flattened spatial axes. PyTorch calls it `return_indices`.
        ceil_mode: Whether to round the output size up, by adding a last window that reaches past
            the padding but holds some of the input.
        data_format: `"NCHW"` for channels first, or `"NHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.MaxPool2D(2)(gs.arange(8.0).reshape([1, 1, 2, 4])).tolist()
        [[[[5.0, 7.0]]]]
    """

    _axes = 2


class MaxPool3D(_Pool, op=_C.max_pool3d):
    """Takes the maximum of each window of a batch of volumes.

    It maps [N, C, D, H, W] to [N, C, D_out, H_out, W_out], where each spatial size becomes `(size +
    2 * padding - kernel_size) // stride + 1`. Unlike in PyTorch, there is no `dilation`, and
    elements that tie share the gradient equally.

    Args:
        kernel_size: The size of a window, as one int or one for each spatial axis.
        stride: The step between windows, in the same form. None means `kernel_size`.
        padding: The padding on both sides, as one int, one for each spatial axis, or a flat list of
            (before, after) for each. `"VALID"` adds none, and `"SAME"` adds enough for an output
            size of `ceil(size / stride)`.
        return_mask: Whether to return a pair of the output and the index of each maximum in the
            flattened spatial axes. PyTorch calls it `return_indices`.
        ceil_mode: Whether to round the output size up, by adding a last window that reaches past
            the padding but holds some of the input.
        data_format: `"NCDHW"` for channels first, or `"NDHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.MaxPool3D(2)(gs.arange(16.0).reshape([1, 1, 2, 2, 4])).tolist()
        [[[[[13.0, 15.0]]]]]
    """

    _axes = 3
