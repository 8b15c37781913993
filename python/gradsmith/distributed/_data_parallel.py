"""A copy of one layer on each rank, which the averaging of gradients keeps the same."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import _C
from .._argument_checks import checked_flag, checked_positive
from .._C import Tensor
from .._hints import explain_arguments
from ..autograd import no_grad
from ..nn import Layer
from ._agreement import Agreement, dtype_and_shape
from ._buckets import CALLER
from ._buffers import WriteTarget, send_buffer
from ._channel import Channel
from ._groups import Group, member_channel
from ._reducer import Reducer, refuse_distributed

_MEBIBYTE = 1 << 20


def _checked_limits(
    layers: object, size: object, last_size: object, find_unused: object
) -> tuple[float, float]:
    if not isinstance(layers, Layer):
        raise TypeError(f"{CALLER}: 'layers' must be a Layer, got {type(layers).__name__}")
    checked_flag(CALLER, "find_unused_parameters", find_unused)
    return (
        checked_positive(CALLER, "comm_buffer_size", size) * _MEBIBYTE,
        checked_positive(CALLER, "last_comm_buffer_size", last_size) * _MEBIBYTE,
    )


def _copy_from_first_rank(channel: Channel, layer: Layer) -> None:
    named: list[tuple[str, Tensor]] = [*layer.named_parameters(), *layer.named_buffers()]
    with no_grad():
        with Agreement(CALLER, channel) as call:
            for name, tensor in named:
                refuse_distributed(name, tensor)
                _C._check_write(CALLER, tensor)
            call.signature = (
                "".join(f"\n'{name}', {dtype_and_shape(each)}" for name, each in named) + "\n"
            )
        for _, tensor in named:
            if channel.rank == 0:
                channel.broadcast(send_buffer(CALLER, tensor), 0).wait(CALLER)
            else:
                target = WriteTarget(CALLER, tensor)
                channel.broadcast(target.begin(), 0).wait(CALLER)
                target.finish()


class DataParallel(Layer):
    """Wraps a layer for data parallel training, in which the ranks average their gradients.

    It corresponds to PyTorch's `DistributedDataParallel` (DDP), with one process for each device,
    and not to PyTorch's `DataParallel`. `forward` takes and returns what the wrapped layer does.

    The constructor copies the parameters and buffers of the group's first rank to the others. From
    then on, when `backward` returns, each `grad` is the mean over the ranks, and each buffer has
    the values of the first rank on which it changed. All ranks must run the same number of backward
    passes. With one rank, the wrapper only calls the layer.

    The averaging lasts as long as the layer lives, also if you call the layer directly. There is no
    attribute `module`: keep a reference to the layer. `state_dict` has the layer's own keys.

    Args:
        layers: The `Layer` to wrap, which has the same structure on all ranks.
        strategy: Has no effect. It is accepted as in Paddle.
        comm_buffer_size: The size in MiB of the buckets in which gradients are sent while the
            backward pass is still running. It is PyTorch's `bucket_cap_mb`.
        last_comm_buffer_size: The size in MiB of the last bucket to be sent.
        find_unused_parameters: Has no effect. A rank that has no gradient for a parameter always
            contributes zero.
        group: The ranks that take part. By default they are all ranks of the job.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> layer = gs.nn.Linear(1, 1)
        >>> model = gs.DataParallel(layer)
        >>> model(gs.to_tensor([[2.0 * dist.get_rank() + 1]])).sum().backward()
        >>> layer.weight.grad.item() == dist.get_world_size()  # The mean of 1, 3, 5 and so on.
        True
    """

    @explain_arguments("DataParallel")
    def __init__(
        self,
        layers: Layer,
        strategy: object = None,
        comm_buffer_size: float = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        super().__init__()
        self._layers, self.group = layers, group
        self._reducer: Reducer | None = None
        settings = layers, comm_buffer_size, last_comm_buffer_size, find_unused_parameters
        channel = member_channel(CALLER, group)
        if channel.size == 1:
            _checked_limits(*settings)
        else:
            with Agreement(CALLER, channel):
                limits = _checked_limits(*settings)
            _copy_from_first_rank(channel, layers)
            self._reducer = Reducer(layers, group, limits, is_alike=True)
            self._reducer.connect()
        self.training = layers.training

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        """Calls the wrapped layer.

        Args:
            *inputs: The layer's positional arguments.
            **keywords: The layer's keyword arguments.

        Returns:
            The layer's result.
        """
        if self._reducer is not None and _C._is_grad_enabled():
            self._reducer.activate()
        return self._layers(*inputs, **keywords)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Turns the averaging off within a `with` block, for gradient accumulation.

        A `backward` in the block only adds to this rank's `grad`. The next one outside the block
        averages the accumulated sum.

        Returns:
            A context manager.

        Examples:
            >>> import gradsmith as gs
            >>> layer = gs.nn.Linear(1, 1)
            >>> model = gs.DataParallel(layer)
            >>> with model.no_sync():
            ...     model(gs.to_tensor([[1.0]])).sum().backward()
            >>> model(gs.to_tensor([[2.0]])).sum().backward()  # Only this pass communicates.
            >>> layer.weight.grad.item()
            3.0
        """
        if self._reducer is None:
            yield
            return
        self._reducer.pauses += 1
        try:
            yield
        finally:
            self._reducer.pauses -= 1

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
    ) -> dict[str, Tensor]:
        """Returns the wrapped layer's state dict, which loads with or without the wrapper.

        Args:
            destination: A dict to add the entries to. By default it is a new one.
            include_sublayers: Whether to include the tensors of the wrapped layer's sublayers.
            structured_name_prefix: Text to put before each key.

        Returns:
            The parameters and persistable buffers by key. Unlike in PyTorch, the wrapper adds no
            prefix to the keys.
        """
        return self._layers.state_dict(destination, include_sublayers, structured_name_prefix)
