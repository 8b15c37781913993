"""The layers that normalise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

from .. import _C, _functional
from .._argument_checks import checked_choice
from .._C import Tensor
from .._hints import explain_attributes
from .._place import Place
from ._arguments import DATA_FORMATS, check_channels, check_rank, positive_int, positive_ints
from ._layer import Layer
from ._param_attr import Attr, ParamAttr
from ._parameter import Parameter
from .initializer import Constant


class Norm(Layer):
    """The base of the layers whose parameters `amp.decorate` leaves in float32."""

    def _create_affine(
        self, size: int, weight_attr: Attr, bias_attr: Attr, device: Place | str | None = None
    ) -> tuple[Parameter | None, Parameter | None]:
        weight = self.create_parameter([size], weight_attr, None, False, Constant(1), device)
        return weight, self.create_parameter([size], bias_attr, None, True, None, device)


@explain_attributes
class _BatchNorm(Norm):
    _ranks: ClassVar[tuple[int, ...]]
    _running_statistics = ("_mean", "_variance")

    def __init__(
        self,
        num_features: int,
        momentum: float,
        epsilon: float,
        weight_attr: Attr,
        bias_attr: Attr,
        data_format: str,
        use_global_stats: bool | None,
        names: tuple[str | None, str | None],
        dtype: _C._DTypeLike | None = None,
    ) -> None:
        # Narrow floats would round the small steps of the running statistics away.
        if dtype is None and _C._get_default_dtype() != "float64":
            dtype = "float32"
        super().__init__(dtype=dtype)
        checked_choice(
            self,
            "data_format",
            data_format,
            "NC",
            *DATA_FORMATS[1],
            *DATA_FORMATS[2],
            *DATA_FORMATS[3],
        )
        self._num_features = positive_int(self, "num_features", num_features)
        self._momentum, self._epsilon = momentum, epsilon
        self._data_format, self._use_global_stats = data_format, use_global_stats
        self.weight, self.bias = self._create_affine(num_features, weight_attr, bias_attr)
        self._mean, self._variance = (
            self.create_parameter([num_features], ParamAttr(name, Constant(start), trainable=False))
            for start, name in enumerate(names)
        )

    def forward(self, input: Tensor) -> Tensor:
        check_rank(self, input, self._ranks)
        channels_last = self._data_format[1] != "C"
        try:
            return _C.batch_norm(
                input,
                # A script that unfreezes all of `parameters()` unfreezes these too.
                self._mean.detach(),
                self._variance.detach(),
                self.weight,
                self.bias,
                self.training,
                self._momentum,
                self._epsilon,
                DATA_FORMATS[input.ndim - 2][channels_last] if input.ndim > 2 else "NC",
                None if self._use_global_stats is None else bool(self._use_global_stats),
            )
        except ValueError:
            check_channels(self, input, self._data_format, "num_features", self._num_features)
            raise

    def extra_repr(self) -> str:
        return (
            f"num_features={self._num_features}, momentum={self._momentum}, epsilon={self._epsilon}"
        )


def _statistics_names(name: str | None) -> tuple[str | None, str | None]:
    return (None, None) if name is None else (f"{name}_mean", f"{name}_variance")


class BatchNorm1D(_BatchNorm):
    """Batch normalization of an input of shape [N, C] or [N, C, L].

    For each channel it computes `(x - mean) / sqrt(variance + epsilon) * weight + bias`. In
    training mode, it uses the statistics of the batch over all other axes, and updates its running
    statistics, which it uses in `eval` mode:

        _mean = momentum * _mean + (1 - momentum) * mean
        _variance = momentum * _variance + (1 - momentum) * variance

    All four parameters have the shape [C]. `weight` and `_variance` start at 1, and `bias` and
    `_mean` at 0. Unlike in PyTorch, the running statistics are frozen parameters and not buffers,
    the running variance is the biased one, and `momentum` comes before `epsilon`.

    Args:
        num_features: The number of channels, C.
        momentum: The weight of the old running statistics in an update. It is 1 minus PyTorch's
            `momentum`.
        epsilon: A small number that is added to the variance. PyTorch calls it `eps`.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the scale. False leaves the
            scale out, but not the bias.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCL"` for channels first, which is the default, or `"NLC"` for channels last.
        use_global_stats: True normalizes with the running statistics in both modes, False with the
            batch's, and None lets the mode decide.
        name: A prefix for the `name` of the two running statistics.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> norm = nn.BatchNorm1D(1)
        >>> x = gs.to_tensor([1.0, 3.0]).reshape([2, 1])
        >>> print(norm(x).flatten().numpy().round(3))
        [-1.  1.]
        >>> round(norm._mean.item(), 3)
        0.2
    """

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        settings = weight_attr, bias_attr, data_format, use_global_stats
        super().__init__(num_features, momentum, epsilon, *settings, _statistics_names(name))


class BatchNorm2D(_BatchNorm):
    """Batch normalization of an input of shape [N, C, H, W].

    For each channel it computes `(x - mean) / sqrt(variance + epsilon) * weight + bias`. In
    training mode, it uses the statistics of the batch over all other axes, and updates its running
    statistics, which it uses in `eval` mode:

        _mean = momentum * _mean + (1 - momentum) * mean
        _variance = momentum * _variance + (1 - momentum) * variance

    All four parameters have the shape [C]. `weight` and `_variance` start at 1, and `bias` and
    `_mean` at 0. Unlike in PyTorch, the running statistics are frozen parameters and not buffers,
    the running variance is the biased one, and `momentum` comes before `epsilon`.

    Args:
        num_features: The number of channels, C.
        momentum: The weight of the old running statistics in an update. It is 1 minus PyTorch's
            `momentum`.
        epsilon: A small number that is added to the variance. PyTorch calls it `eps`.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the scale. False leaves the
            scale out, but not the bias.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCHW"` for channels first, which is the default, or `"NHWC"` for channels
            last.
        use_global_stats: True normalizes with the running statistics in both modes, False with the
            batch's, and None lets the mode decide.
        name: A prefix for the `name` of the two running statistics.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> norm = nn.BatchNorm2D(1)
        >>> x = gs.to_tensor([1.0, 3.0]).reshape([2, 1, 1, 1])
        >>> print(norm(x).flatten().numpy().round(3))
        [-1.  1.]
        >>> round(norm._mean.item(), 3)
        0.2
    """

    _ranks = (4,)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        settings = weight_attr, bias_attr, data_format, use_global_stats
        super().__init__(num_features, momentum, epsilon, *settings, _statistics_names(name))


class BatchNorm3D(_BatchNorm):
    """Batch normalization of an input of shape [N, C, D, H, W].

    For each channel it computes `(x - mean) / sqrt(variance + epsilon) * weight + bias`. In
    training mode, it uses the statistics of the batch over all other axes, and updates its running
    statistics, which it uses in `eval` mode:

        _mean = momentum * _mean + (1 - momentum) * mean
        _variance = momentum * _variance + (1 - momentum) * variance

    All four parameters have the shape [C]. `weight` and `_variance` start at 1, and `bias` and
    `_mean` at 0. Unlike in PyTorch, the running statistics are frozen parameters and not buffers,
    the running variance is the biased one, and `momentum` comes before `epsilon`.

    Args:
        num_features: The number of channels, C.
        momentum: The weight of the old running statistics in an update. It is 1 minus PyTorch's
            `momentum`.
        epsilon: A small number that is added to the variance. PyTorch calls it `eps`.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the scale. False leaves the
            scale out, but not the bias.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCDHW"` for channels first, which is the default, or `"NDHWC"` for channels
            last.
        use_global_stats: True normalizes with the running statistics in both modes, False with the
            batch's, and None lets the mode decide.
        name: A prefix for the `name` of the two running statistics.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> norm = nn.BatchNorm3D(1)
        >>> x = gs.to_tensor([1.0, 3.0]).reshape([2, 1, 1, 1, 1])
        >>> print(norm(x).flatten().numpy().round(3))
        [-1.  1.]
        >>> round(norm._mean.item(), 3)
        0.2
    """

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        settings = weight_attr, bias_attr, data_format, use_global_stats
        super().__init__(num_features, momentum, epsilon, *settings, _statistics_names(name))


class BatchNorm(_BatchNorm):
    """Batch normalization of an input with 2 to 5 axes, followed by an optional activation.

    It has the formula and the parameters of `BatchNorm2D`. Three flags override the mode's choice
    of statistics. The first that is set, of `use_global_stats`, `trainable_statistics` and
    `is_test`, decides.

    Args:
        num_channels: The number of channels, C.
        act: The name of an activation in `nn.functional`, such as `"relu"`, or None.
        is_test: Whether to use the running statistics in training mode too.
        momentum: The weight of the old running statistics in an update. It is 1 minus PyTorch's
            `momentum`.
        epsilon: A small number that is added to the variance. PyTorch calls it `eps`.
        param_attr: A `gs.ParamAttr`, an initializer or a name for the scale. False leaves the scale
            out, but not the bias.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        dtype: The dtype of the parameters. None means float32, or float64 if that is the default
            dtype.
        data_layout: `"NCHW"` for channels first, or `"NHWC"` for channels last, whatever the number
            of axes.
        in_place: Has no effect.
        moving_mean_name: The `name` of the parameter `_mean`.
        moving_variance_name: The `name` of the parameter `_variance`.
        do_model_average_for_mean_and_var: Has no effect.
        use_global_stats: Whether to use the running statistics in training mode too.
        trainable_statistics: Whether to use the batch's statistics in `eval` mode too.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> norm = nn.BatchNorm(1, act="relu")
        >>> print(norm(gs.to_tensor([[1.0], [3.0]])).flatten().numpy().round(3))
        [0. 1.]
    """

    _ranks = (2, 3, 4, 5)

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        param_attr: Attr = None,
        bias_attr: Attr = None,
        dtype: _C._DTypeLike | None = None,
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        if act is not None and act not in _functional.__all__:
            raise ValueError(
                f"BatchNorm: 'act' must name an activation in nn.functional, got {act!r}"
            )
        uses_global = None
        if use_global_stats or trainable_statistics or is_test:
            uses_global = use_global_stats or not trainable_statistics
        names = moving_mean_name, moving_variance_name
        settings = param_attr, bias_attr, data_layout, uses_global, names, dtype
        super().__init__(num_channels, momentum, epsilon, *settings)
        self._act = act

    def forward(self, input: Tensor) -> Tensor:
        output = super().forward(input)
        return output if self._act is None else getattr(_functional, self._act)(output)


class _InstanceNorm(Norm):
    _axes: ClassVar[int]

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        data_format: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features = positive_int(self, "num_features", num_features)
        self._epsilon = epsilon
        self._data_format = DATA_FORMATS[self._axes][0] if data_format is None else data_format
        checked_choice(self, "data_format", self._data_format, *DATA_FORMATS[self._axes])
        self.scale, self.bias = self._create_affine(num_features, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        check_rank(self, input, [self._axes + 2])
        try:
            return _C.instance_norm(
                input,
                weight=self.scale,
                bias=self.bias,
                eps=self._epsilon,
                data_format=self._data_format,
            )
        except ValueError:
            check_channels(self, input, self._data_format, "num_features", self._num_features)
            raise

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNorm):
    """Normalizes each channel of each sample of [N, C, L] over its spatial extent.

    It computes `(x - mean) / sqrt(variance + epsilon) * scale +
    bias`, in both modes. `scale` starts at 1 and `bias` at 0, and both have the shape [C].
    PyTorch's layer has no parameters by default. To match it, pass `weight_attr=False` and
    `bias_attr=False`.

    Args:
        num_features: The number of channels, C.
        epsilon: A small number that is added to the variance. PyTorch calls it `eps`.
        momentum: Has no effect, because the layer keeps no running statistics.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the scale. False leaves the
            scale out, but not the bias.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCL"` for channels first, which is the default, or `"NLC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> x = gs.to_tensor([1.0, 3.0]).reshape([1, 1, 2])
        >>> print(nn.InstanceNorm1D(1)(x).flatten().numpy().round(3))
        [-1.  1.]
    """

    _axes = 1


class InstanceNorm2D(_InstanceNorm):
    """Normalizes each channel of each sample of [N, C, H, W] over its spatial extent.

    It computes `(x - mean) / sqrt(variance + epsilon) * scale +
    bias`, in both modes. `scale` starts at 1 and `bias` at 0, and both have the shape [C].
    PyTorch's layer has no parameters by default. To match it, pass `weight_attr=False` and
    `bias_attr=False`.

    Args:
        num_features: The number of channels, C.
        epsilon: A small number that is added to the variance. PyTorch calls it `eps`.
        momentum: Has no effect, because the layer keeps no running statistics.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the scale. False leaves the
            scale out, but not the bias.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCHW"` for channels first, which is the default, or `"NHWC"` for channels
            last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> x = gs.to_tensor([1.0, 3.0]).reshape([1, 1, 1, 2])
        >>> print(nn.InstanceNorm2D(1)(x).flatten().numpy().round(3))
        [-1.  1.]
    """

    _axes = 2


class InstanceNorm3D(_InstanceNorm):
    """Normalizes each channel of each sample of [N, C, D, H, W] over its spatial extent.

    It computes `(x - mean) / sqrt(variance + epsilon) * scale +
    bias`, in both modes. `scale` starts at 1 and `bias` at 0, and both have the shape [C].
    PyTorch's layer has no parameters by default. To match it, pass `weight_attr=False` and
    `bias_attr=False`.

    Args:
        num_features: The number of channels, C.
        epsilon: A small number that is added to the variance. PyTorch calls it `eps`.
        momentum: Has no effect, because the layer keeps no running statistics.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the scale. False leaves the
            scale out, but not the bias.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCDHW"` for channels first, which is the default, or `"NDHWC"` for channels
            last.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> x = gs.to_tensor([1.0, 3.0]).reshape([1, 1, 1, 1, 2])
        >>> print(nn.InstanceNorm3D(1)(x).flatten().numpy().round(3))
        [-1.  1.]
    """

    _axes = 3


class GroupNorm(Norm):
    """Normalizes each group of channels of each sample of [N, C, ...].

    It computes `(x - mean) / sqrt(variance + epsilon) * weight + bias`, with the statistics of the
    group's channels and all spatial positions. `weight` starts at 1 and `bias` at 0, and both have
    the shape [C].

    Args:
        num_groups: The number of groups, which must divide `num_channels`.
        num_channels: The number of channels, C.
        epsilon: A small number that is added to the variance. PyTorch calls it `eps`.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the scale. False leaves the
            scale out, but not the bias.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        data_format: `"NCL"`, `"NCHW"` or `"NCDHW"` for channels first, and `"NLC"`, `"NHWC"` or
            `"NDHWC"` for channels last.
        name: Has no effect. It is accepted because Paddle has it.
        affine: False leaves out both parameters. Unlike in PyTorch, it must be passed by keyword.
        device: The device of the parameters, such as `"cpu"` or `"gpu:0"`. None means the current
            one.
        dtype: The dtype of the parameters. None means the default dtype.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> x = gs.to_tensor([1.0, 3.0, 10.0, 30.0]).reshape([1, 4, 1, 1])
        >>> print(nn.GroupNorm(2, 4)(x).flatten().numpy().round(3))
        [-1.  1. -1.  1.]
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-5,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        data_format: str = "NCHW",
        name: str | None = None,
        *,
        affine: bool = True,
        device: Place | str | None = None,
        dtype: _C._DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._num_groups = positive_int(self, "num_groups", num_groups)
        self._num_channels = positive_int(self, "num_channels", num_channels)
        if num_channels % num_groups:
            raise ValueError(
                f"GroupNorm: 'num_groups' must divide the {num_channels} channels, got {num_groups}"
            )
        checked_choice(
            self, "data_format", data_format, *DATA_FORMATS[1], *DATA_FORMATS[2], *DATA_FORMATS[3]
        )
        self._epsilon, self._data_format = epsilon, data_format
        attrs = (weight_attr, bias_attr) if affine else (False, False)
        self.weight, self.bias = self._create_affine(num_channels, *attrs, device)

    def forward(self, input: Tensor) -> Tensor:
        try:
            return _C.group_norm(
                input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
            )
        except ValueError:
            check_channels(self, input, self._data_format, "num_channels", self._num_channels)
            raise

    def extra_repr(self) -> str:
        return (
            f"num_groups={self._num_groups}, num_channels={self._num_channels}, "
            f"epsilon={self._epsilon}"
        )


class _LastAxesNorm(Norm):
    def __init__(
        self, normalized_shape: int | Sequence[int], epsilon: float, dtype: _C._DTypeLike | None
    ) -> None:
        super().__init__(dtype=dtype)
        self._normalized_shape = positive_ints(self, "normalized_shape", normalized_shape)
        self._epsilon = epsilon

    def _check_last_axes(self, input: Tensor) -> None:
        if input.shape[-len(self._normalized_shape) :] != self._normalized_shape:
            raise ValueError(
                f"{type(self).__name__}: the input's shape must end in "
                f"normalized_shape={self._normalized_shape}, got shape {input.shape}"
            ) from None

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


class LayerNorm(_LastAxesNorm):
    """Normalizes the last axes of each sample.

    It computes `(x - mean) / sqrt(variance + epsilon) * weight + bias` for an input of shape
    [..., *normalized_shape]. `weight` starts at 1 and `bias` at 0. Both have the flat shape
    [prod(normalized_shape)], whereas PyTorch's have `normalized_shape`.

    Args:
        normalized_shape: The sizes of the last axes, over which to normalize. An int stands for one
            axis.
        epsilon: A small number that is added to the variance. PyTorch calls it `eps`.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the scale. False leaves the
            scale out, but not the bias.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        name: Has no effect. It is accepted because Paddle has it.
        elementwise_affine: False leaves out both parameters. Unlike in PyTorch, it must be passed
            by keyword.
        bias: False leaves the bias out, as `bias_attr=False` does.
        device: The device of the parameters, such as `"cpu"` or `"gpu:0"`. None means the current
            one.
        dtype: The dtype of the parameters. None means the default dtype.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.LayerNorm(3)(gs.to_tensor([[1.0, 2.0, 3.0]])).numpy().round(2))
        [[-1.22  0.    1.22]]
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-5,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        name: str | None = None,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Place | str | None = None,
        dtype: _C._DTypeLike | None = None,
    ) -> None:
        super().__init__(normalized_shape, epsilon, dtype)
        self.weight, self.bias = self._create_affine(
            math.prod(self._normalized_shape),
            weight_attr if elementwise_affine else False,
            bias_attr if elementwise_affine and bias else False,
            device,
        )

    def forward(self, input: Tensor) -> Tensor:
        try:
            return _C.layer_norm(
                input, self._normalized_shape, self.weight, self.bias, self._epsilon
            )
        except ValueError:
            self._check_last_axes(input)
            raise


class RMSNorm(_LastAxesNorm):
    """Divides the last axes of each sample by their root mean square.

    It computes `x / sqrt(mean(x**2) + epsilon) * weight` for an input of shape
    [..., *normalized_shape]. `weight` starts at 1, and has the flat shape [prod(normalized_shape)].

    Args:
        normalized_shape: The sizes of the last axes, over which to normalize. An int stands for one
            axis.
        epsilon: A small number that is added to the mean square. PyTorch's `eps` defaults to the
            dtype's machine epsilon instead.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight. False leaves it out.
        name: Has no effect. It is accepted because Paddle has it.
        device: The device of the parameters, such as `"cpu"` or `"gpu:0"`. None means the current
            one.
        dtype: The dtype of the parameters. None means the default dtype.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.RMSNorm(2)(gs.to_tensor([[3.0, 4.0]])).numpy().round(3))
        [[0.849 1.131]]
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-5,
        *,
        weight_attr: Attr = None,
        name: str | None = None,
        device: Place | str | None = None,
        dtype: _C._DTypeLike | None = None,
    ) -> None:
        super().__init__(normalized_shape, epsilon, dtype)
        size = math.prod(self._normalized_shape)
        self.weight, _ = self._create_affine(size, weight_attr, False, device)

    def forward(self, input: Tensor) -> Tensor:
        try:
            return _C.rms_norm(input, self._normalized_shape, self.weight, self._epsilon)
        except ValueError:
            self._check_last_axes(input)
            raise
