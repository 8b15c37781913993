"""Moving parameters to another dtype or place."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

from .. import _C, _dtype
from .._C import Tensor, _replace_data
from .._dtype import dtype as DType
from .._place import Place, checked_gpu, default_gpu, device_of, from_device
from .._transfer import check_blocking


def float_dtype(caller: str, dtype: object) -> _dtype.dtype:
    name = dtype if isinstance(dtype, str) else _dtype.name_of(dtype)
    if name not in _dtype.BY_NAME or "float" not in name:
        raise TypeError(f"{caller}: 'dtype' must be a float dtype, got {dtype!r}")
    return _dtype.BY_NAME[name]


def convert(
    parameters: Iterable[Tensor], dtype: _dtype.dtype | None, place: Place | None = None
) -> None:
    """Converts tensors and their gradients in place to `place`, and the floats to `dtype`."""

    def dtype_for(tensor: Tensor) -> _dtype.dtype:
        return dtype if dtype is not None and "float" in tensor.dtype.name else tensor.dtype

    def copy(tensor: Tensor) -> Tensor:
        return Tensor(tensor, dtype_for(tensor), place=place)

    # The copies come first, so that one that fails leaves no layer half converted.
    converted = [
        (each, copy(each), None if each.grad is None else copy(each.grad))
        for each in parameters
        if each.dtype != dtype_for(each) or place not in (None, each.place)
    ]
    while converted:
        parameter, values, gradient = converted.pop()
        _replace_data(parameter, values)
        if gradient is not None:
            parameter.grad = gradient


class Convertible:
    """The methods of `Layer` that change its dtype or place."""

    # That of the parameters that are yet to be made.
    _dtype: _C._DTypeLike | None = None

    if TYPE_CHECKING:

        def parameters(self) -> Sequence[Tensor]: ...
        def buffers(self) -> Sequence[Tensor]: ...
        def sublayers(self, include_self: bool = False) -> Sequence[Convertible]: ...

    def to(
        self,
        device: Place | str | DType | None = None,
        dtype: _C._DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Moves the parameters, their gradients and the buffers, and converts the float ones.

        They remain the same objects, so an existing optimizer still updates them. A tensor in a
        plain attribute is not a buffer, and stays as it is.

        Args:
            device: A place or its name, such as `"gpu:0"`, or None to stay. As in PyTorch, a dtype
                object such as `gs.float16` may take this position.
            dtype: A float dtype, or None to keep the dtypes.
            blocking: Has no effect.
            non_blocking: Has no effect.

        Returns:
            This layer.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Linear(3, 2).to("cpu", "float64").weight.dtype
            gradsmith.float64
        """
        if isinstance(device, DType) and dtype is None:
            return self._convert(float_dtype("to", device))
        place = None if device is None else from_device(device_of("to", device))
        check_blocking("to", blocking)
        check_blocking("to", non_blocking)
        return self._convert(None if dtype is None else float_dtype("to", dtype), place)

    def astype(self, dtype: _C._DTypeLike) -> Self:
        """Converts the float parameters and buffers in place, as `to(dtype=dtype)` does.

        Args:
            dtype: A float dtype.

        Returns:
            This layer, not a copy.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Linear(3, 2).astype("float16").weight.dtype
            gradsmith.float16
        """
        return self._convert(float_dtype("astype", dtype))

    def float(self) -> Self:
        """Converts the float parameters and buffers to float32, in place.

        Returns:
            This layer.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Linear(3, 2, dtype="float64").float().weight.dtype
            gradsmith.float32
        """
        return self.astype("float32")

    def double(self) -> Self:
        """Converts the float parameters and buffers to float64, in place.

        Returns:
            This layer.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Linear(3, 2).double().weight.dtype
            gradsmith.float64
        """
        return self.astype("float64")

    def cpu(self) -> Self:
        """Moves the parameters, their gradients and the buffers to the CPU.

        Returns:
            This layer.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Linear(3, 2).cpu().weight.place
            Place(cpu)
        """
        return self.to("cpu")

    def cuda(self, device: int | None = None) -> Self:
        """Moves the parameters, their gradients and the buffers to a GPU.

        Args:
            device: The GPU's index. None means the current GPU.

        Returns:
            This layer.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> layer = nn.Linear(3, 2)
            >>> if gs.device.cuda.device_count() > 0:
            ...     layer = layer.cuda()
            >>> layer(gs.ones([3]).to(layer.weight.place)).shape
            [2]
        """
        index = default_gpu() if device is None else device
        return self._convert(None, from_device(checked_gpu("cuda", index)))

    def _convert(self, dtype: DType | None, place: Place | None = None) -> Self:
        convert([*self.parameters(), *self.buffers()], dtype, place)
        for layer in self.sublayers(include_self=True) if dtype is not None else ():
            layer._dtype = dtype
        return self
