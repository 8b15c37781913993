"""The hooks that start an averaging when a backward pass reaches a layer, and end it."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from .. import _C
from .._C import Tensor
from .._nesting import tensors_in
from ..nn import Layer
from ..nn._hooks import ForwardHook
from ._agreement import dtype_and_shape
from ._averaging import Averaging
from ._buckets import CALLER, Bucket, buckets_for
from ._buffers import checksum_of
from ._channel import Channel
from ._divergence import DivergenceCheck
from ._groups import Group, member_channel
from ._layer_state import LayerState

_numbers = itertools.count()
_reached: dict[int, list[Reducer]] = {}  # By thread, those that its pass has reached.
_active: weakref.WeakSet[Reducer] = weakref.WeakSet()


def _end_pass(is_completed: bool) -> None:
    # The order in which a pass reaches its layers may differ between the ranks.
    reducers = sorted(_reached.pop(threading.get_ident()), key=lambda each: -each.number)
    with ExitStack() as endings:
        for reducer in reducers:
            endings.callback(reducer.end, is_completed)


class _OutputWatcher:
    """The layer's forward hook. A copy of the layer has no reducer, and so trains alone."""

    def __init__(self, reducer: Reducer | None = None) -> None:
        self._reducer = reducer

    def __reduce__(self) -> Any:
        return _OutputWatcher, ()

    def __call__(self, layer: Layer, inputs: object, outputs: object) -> None:
        if self._reducer is not None:
            self._reducer.watch([] if _C._recording_style() else tensors_in(outputs))


def _describe_new_parameter(name: str, parameter: Tensor) -> str:
    """Describes a new parameter with a checksum, so that the ranks notice different values.

    Averaging the gradients would never make such copies equal.
    """
    checksum = checksum_of(CALLER, parameter)
    return f"\n'{name}' as a new parameter, whose values have the checksum {checksum:08x}"


class Reducer:
    """Averages the gradients of one layer during each backward pass.

    It has a channel of its own, so that its transfers can begin between any others.

    Its hooks keep it alive as long as the layer or a parameter lives, with or without a wrapper.
    `is_alike` says that the ranks are known to have the same values.
    """

    def __init__(
        self, layer: Layer, group: Group | None, limits: tuple[float, float], is_alike: bool
    ) -> None:
        self.number, self.pauses = next(_numbers), 0
        self._layer, self._group, self._limits = layer, group, limits
        self._channel: Channel | None = None
        self._averaging: Averaging | None = None
        self._abandoned: Averaging | None = None
        self._parameters: list[Tensor] = []
        self._parameter_signature: list[object] | None = None
        # By `id`, the parameters that are known to have had the same values on all ranks.
        self._alike: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        self._state, self._divergence = LayerState(layer), DivergenceCheck(layer)
        if is_alike:
            self._alike.update((id(each), each) for each in layer.parameters())
            self._state.mark_agreed()
        self._new: Sequence[tuple[str, Tensor]] = ()
        self._description = ""
        self._buckets: list[Bucket] = []
        self._handles: list[Any] = []
        self._watcher: ForwardHook | None = None
        own = {id(each) for each in layer.parameters()}
        for other in list(_active):
            # It may have lost its wrapper, and would then average during our `no_sync`.
            if (theirs := other._layer.parameters()) and own.issuperset(map(id, theirs)):
                other._deactivate()
        self.activate()

    def __reduce__(self) -> Any:
        return Reducer, (self._layer, self._group, self._limits, False)

    def activate(self) -> None:
        """Installs this reducer's hooks, and removes those of any other reducer of the layer.

        Thus the wrapper that was made or called last does the averaging.
        """
        if self._watcher is not None:
            return
        self._follow_parameters()
        for other in [each for each in _active if each._layer is self._layer]:
            other._deactivate()
        self._watcher = self._layer.register_forward_post_hook(_OutputWatcher(self))
        _active.add(self)

    def _deactivate(self) -> None:
        assert self._watcher is not None
        _active.remove(self)
        self._watcher.remove()
        self._remove_hooks()
        self._watcher, self._parameter_signature, self._buckets = None, None, []

    def _remove_hooks(self) -> None:
        while self._handles:
            self._handles.pop().remove()

    def connect(self) -> Channel:
        """Returns the reducer's channel. The first call makes it, and waits for the other ranks.

        A copy of a reducer makes that call in its first backward pass.
        """
        shared = member_channel(CALLER, self._group)
        if self._channel is None:
            self._channel = Channel(CALLER, shared.world, shared.ranks, CALLER, shared.timeout)
            weakref.finalize(self, self._channel.close).atexit = False
        return self._channel

    def _follow_parameters(self) -> None:
        """Renews the hooks if parameters have been frozen, unfrozen, converted or replaced."""
        named = [pair for pair in self._layer.named_parameters() if not pair[1].stop_gradient]
        facts: list[object] = [(id(each), each.dtype, each.shape) for _, each in named]
        if facts == self._parameter_signature:
            return
        for name, parameter in named:
            refuse_distributed(name, parameter)
        self._parameter_signature, self._parameters = facts, [each for _, each in named]
        lines = [f"'{name}' to train, {dtype_and_shape(each)}" for name, each in named]
        self._description = "\n".join([f"buckets of {self._limits} bytes", *lines])
        self._new = [(name, each) for name, each in named if id(each) not in self._alike]
        self._buckets = []
        self._remove_hooks()
        for index, each in enumerate(self._parameters):
            self._handles.append(each.register_hook(partial(self._note_gradient, index)))

    def watch(self, outputs: list[Tensor]) -> None:
        """Hooks the layer's outputs, so that a pass which reaches no parameter still takes part."""
        results = [each for each in outputs if not (each.stop_gradient or each.is_leaf)]
        for result in results:
            result.register_hook(partial(self._note_gradient, None))
        if not results and self._averaging is None and _C._is_grad_enabled():
            # Only the parameters' own hooks can tell of the pass, and a new one has none yet.
            _C._unrecorded(self._follow_parameters)

    def _note_gradient(self, index: int | None, gradient: Tensor) -> None:
        if self.pauses or self._watcher is None or not _C._fills_grads():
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
        description = self._description + "".join(
            _describe_new_parameter(*each) for each in self._new
        )
        self._averaging = Averaging(channel, self._buckets, description)
        if not (reached := _reached.setdefault(threading.get_ident(), [])):
            _C._call_after_backward(_end_pass)
        reached.append(self)

    def end(self, is_completed: bool) -> None:
        averaging, self._averaging = self._averaging, None
        assert averaging is not None
        self._abandoned = averaging
        if is_completed:
            averaging.complete(self._state, self._divergence)
            self._abandoned = None
            self._alike.update((id(each), each) for _, each in self._new)
            self._new = ()
        else:
            averaging.abandon()


def refuse_distributed(name: str, tensor: Tensor) -> None:
    if tensor.is_dist():
        raise TypeError(f"{CALLER}: '{name}' is a distributed tensor, and each rank needs a copy")
