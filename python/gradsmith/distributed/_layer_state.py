"""Keeps the ranks' copies of what no gradient trains the same: buffers, and parameters that get no
gradient, as a batch norm's running statistics are."""

from __future__ import annotations

import weakref
from typing import NamedTuple

from .._C import Tensor
from ..autograd import no_grad
from ..nn import Layer, Parameter
from ._agreement import dtype_and_shape
from ._buckets import CALLER
from ._buffers import allocate, checksum_of, send_buffer
from ._channel import Channel


class _Member(NamedTuple):
    owner: Layer
    attribute: str
    tensor: Tensor


class _Report(NamedTuple):
    """One rank's description of a buffer or an untrained parameter."""

    kind: str
    is_persistable: bool
    checksum: int | None  # None if it has not changed since the ranks last had the same.


def _source_of(name: str, reports: list[_Report | None], ranks: tuple[int, ...]) -> int | None:
    """Returns the first rank on which a tensor has changed, or None if nothing is to be copied."""
    kinds = ["nothing" if each is None else each.kind for each in reports]
    present = [each for each in reports if each is not None]
    if len(set(kinds)) > 1:
        if not any(each.is_persistable for each in present):
            return None  # A cache that each rank sizes for its own inputs.
        other = next(index for index, kind in enumerate(kinds) if kind != kinds[0])
        raise ValueError(
            f"{CALLER}: '{name}' is {kinds[0]} on rank {ranks[0]}, but {kinds[other]} on rank "
            f"{ranks[other]}; keep what belongs to one rank in an attribute that is no buffer"
        )
    if len({each.checksum for each in present}) == 1:
        return None
    return next(index for index, each in enumerate(present) if each.checksum is not None)


class LayerState:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        # Each tensor and its version, from when the ranks last had the same.
        self._agreed: dict[str, tuple[weakref.ref[Tensor], int]] = {}

    def _members(self) -> dict[str, _Member]:
        members = {}
        for path, layer in self._layer.named_sublayers(include_self=True):
            parameters = layer._own_parameters()
            untrained = [
                (x, each) for x, each in parameters if each.stop_gradient or each.grad is None
            ]
            for attribute, tensor in [*untrained, *layer._own_buffers()]:
                name = f"{path}.{attribute}" if path else attribute
                members[name] = _Member(layer, attribute, tensor)
        return members

    def _is_replaced(self, name: str, tensor: Tensor) -> bool:
        return name not in self._agreed or self._agreed[name][0]() is not tensor

    def _is_changed(self, name: str, tensor: Tensor) -> bool:
        return self._is_replaced(name, tensor) or self._agreed[name][1] != tensor.inplace_version

    def has_changed(self) -> bool:
        return any(self._is_changed(name, each.tensor) for name, each in self._members().items())

    def mark_agreed(self) -> None:
        self._agreed = {
            name: (weakref.ref(each.tensor), each.tensor.inplace_version)
            for name, each in self._members().items()
        }

    def _report(self, name: str, member: _Member) -> _Report:
        owner, attribute, tensor = member
        checksum = checksum_of(CALLER, tensor) if self._is_changed(name, tensor) else None
        return _Report(
            dtype_and_shape(tensor), owner._buffer_persists.get(attribute, True), checksum
        )

    def _store_received(self, name: str, member: _Member, values: Tensor) -> None:
        """Stores received values in new memory, as a live graph may have saved the old."""
        owner, attribute, tensor = member
        if self._is_replaced(name, tensor) and not isinstance(tensor, Parameter):
            # What `forward` has assigned may be the caller's own tensor.
            setattr(owner, attribute, values.to(tensor.place))
        else:
            tensor.set_tensor(values)

    def synchronize(self, channel: Channel) -> None:
        """Gives each tensor the values of the first rank on which it changed.

        It is a collective.
        """
        import json

        members = {
            name: each for name, each in self._members().items() if not each.tensor.is_dist()
        }
        own = {name: self._report(name, each) for name, each in members.items()}
        gathered = [
            json.loads(each) for each in channel.gather_bytes(CALLER, json.dumps(own).encode())
        ]
        copies = []
        for name in dict.fromkeys(name for each in gathered for name in each):
            reports = [_Report(*each[name]) if name in each else None for each in gathered]
            if (source := _source_of(name, reports, channel.ranks)) is not None:
                copies.append((name, source))
        arriving = []
        for name, source in copies:
            tensor = members[name].tensor
            if source == channel.rank:
                values = send_buffer(CALLER, tensor)
            else:
                values = allocate(tensor.shape, tensor.dtype.name)
            arriving.append((values, channel.broadcast(values, source)))
        with no_grad():
            for (name, source), (values, transfer) in zip(copies, arriving, strict=True):
                transfer.wait(CALLER)
                if source != channel.rank:
                    self._store_received(name, members[name], values)
        self.mark_agreed()
