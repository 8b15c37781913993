"""The hooks that start an averaging when a backward pass reaches a layer, and end it."""

from __future__ import annotations

import itertools
import threading
import weakref
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from .. import _C
from .._C import Tensor
from ..nn import Layer
from ._agreement import described
from ._averaging import Averaging
from ._buckets import CALLER, Bucket, buckets_for
from ._channel import Channel
from ._groups import Group, channel_of

_numbers = itertools.count()
_reached: dict[int, list[Reducer]] = {}  # By the pass of each thread.


def _end_pass(is_completed: bool) -> None:
    # The order in which a pass reaches its layers may differ between the ranks.
    reducers = sorted(_reached.pop(threading.get_ident()), key=lambda each: -each.number)
    with ExitStack() as endings:
        for reducer in reducers:
            endings.callback(reducer.end, is_completed)


def _on_gradient(reducer: weakref.ref[Reducer], index: int, gradient: Tensor) -> None:
    if (alive := reducer()) is not None:
        alive.note_gradient(index)


def _as_new(name: str, parameter: Tensor) -> str:
    """Averaged gradients would never bring together copies that began apart."""
    checksum = zlib.crc32(parameter.numpy().tobytes())
    return f"\n'{name}' as a new parameter, whose values have the checksum {checksum:08x}"


def _remove(handles: list[Any]) -> None:
    while handles:
        handles.pop().remove()


class Reducer:
    """It has a channel of its own, so that its transfers can begin between any others."""

    def __init__(self, layer: Layer, group: Group | None, limits: tuple[float, float]) -> None:
        self.number, self.pauses = next(_numbers), 0
        self._layer, self._group, self._limits = layer, group, limits
        self._channel: Channel | None = None
        self._averaging: Averaging | None = None
        self._abandoned: Averaging | None = None
        self._parameters: list[Tensor] = []
        self._facts: list[object] = []
        # By `id`, those that the ranks are known to have begun with the same values.
        self._alike: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary(
            (id(each), each) for each in layer.parameters()
        )
        self._new: Sequence[tuple[str, Tensor]] = ()
        self._description = ""
        self._buckets: list[Bucket] = []
        self._handles: list[Any] = []
        weakref.finalize(self, _remove, self._handles).atexit = False
        self._follow_parameters()

    def __reduce__(self) -> Any:
        return Reducer, (self._layer, self._group, self._limits)

    def connect(self) -> Channel:
        """The first call waits for the other ranks. A copy puts that off until its first pass."""
        shared = channel_of(CALLER, self._group)
        assert shared is not None
        if self._channel is None:
            self._channel = Channel(CALLER, shared.world, shared.ranks)
            weakref.finalize(self, self._channel.close).atexit = False
        return self._channel

    def _follow_parameters(self) -> None:
        """They may be frozen, thawed, converted or replaced between two passes."""
        named = [pair for pair in self._layer.named_parameters() if not pair[1].stop_gradient]
        facts: list[object] = [(id(each), each.dtype, each.shape) for _, each in named]
        if facts == self._facts:
            return
        for name, parameter in named:
            refuse_distributed(name, parameter)
        self._facts, self._parameters = facts, [each for _, each in named]
        lines = [f"'{name}' to train, {described(each)}" for name, each in named]
        self._description = "\n".join([f"buckets of {self._limits} bytes", *lines])
        self._new = [(name, each) for name, each in named if id(each) not in self._alike]
        self._buckets = []
        _remove(self._handles)
        for index, each in enumerate(self._parameters):
            hook = partial(_on_gradient, weakref.ref(self), index)
            self._handles.append(each.register_hook(hook))

    def watch(self, outputs: list[Tensor]) -> None:
        """A rank whose pass reaches these, but none of the parameters, must still take part."""
        results = [each for each in outputs if not (each.stop_gradient or each.is_leaf)]
        for result in results:
            result.register_hook(lambda _: self.note_gradient(None))
        if not results and self._averaging is None and _C._is_grad_enabled():
            # Only the parameters' own hooks can tell of the pass, and a new one has none yet.
            _C._unrecorded(self._follow_parameters)

    def note_gradient(self, index: int | None) -> None:
        if self.pauses or not _C._fills_grads():
            return
        parameter = None if index is None else self._parameters[index]
        if self not in _reached.get(threading.get_ident(), ()):
            self._begin()
        if self._averaging is not None and parameter is not None:
            self._averaging.note_arrival(parameter)

    def _begin(self) -> None:
        if self._averaging is not None:
            raise RuntimeError(f"{CALLER}: another thread is in a backward pass of this layer")
        channel = self.connect()
        if self._abandoned is not None:
            self._abandoned.wait()  # MPI may still be using the buckets.
            self._abandoned = None
        self._follow_parameters()
        self._buckets = self._buckets or buckets_for(self._parameters, *self._limits)
        description = self._description + "".join(_as_new(*each) for each in self._new)
        self._averaging = Averaging(channel, self._buckets, description)
        if not (reached := _reached.setdefault(threading.get_ident(), [])):
            _C._call_after_backward(_end_pass)
        reached.append(self)

    def end(self, is_completed: bool) -> None:
        averaging, self._averaging = self._averaging, None
        assert averaging is not None
        self._abandoned = averaging
        if is_completed:
            averaging.complete()
            self._abandoned = None
            self._alike.update((id(each), each) for _, each in self._new)
            self._new = ()
        else:
            averaging.abandon()


def refuse_distributed(name: str, tensor: Tensor) -> None:
    if tensor.is_dist():
        raise TypeError(f"{CALLER}: '{name}' is a distributed tensor, and each rank needs a copy")
