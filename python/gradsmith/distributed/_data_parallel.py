"""A copy of one layer on each rank, which the averaging of gradients keeps the same."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import _C
from .._argument_checks import checked_flag, checked_positive
from .._C import Tensor
from .._foreign_names import explain_keywords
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
    """Gives `layers` the first rank's parameters and buffers, and averages its gradients.

    When `backward` returns, each `grad` is the mean of the ranks'. They travel during the pass, in
    buckets of `comm_buffer_size` MiB. A buffer then has the values of the first rank on which it
    changed. All this goes on for as long as `layers` lives, also without the wrapper.

    Unused parameters are always handled, so `find_unused_parameters` has no effect, and neither
    has `strategy`.
    """

    @explain_keywords(
        device_ids="start one process for each device, and move the layer there with to()",
        output_device="leave it out",
        process_group="write group=",
        bucket_cap_mb="write comm_buffer_size=",
    )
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
        if self._reducer is not None and _C._is_grad_enabled():
            self._reducer.activate()
        return self._layers(*inputs, **keywords)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """A `backward` in this block only adds to `grad`. The next one outside averages the sum."""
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
        """That of the wrapped layer, so that a checkpoint loads with or without the wrapper."""
        return self._layers.state_dict(destination, include_sublayers, structured_name_prefix)
