"""Finds parameters that some ranks have written to and others have not.

Averaged gradients keep the copies of a parameter the same only if all ranks take the same steps.
Comparing their values in each pass would be slow, so the ranks compare how often they have written
to each, and the values only if those counts differ.
"""

from __future__ import annotations

from collections.abc import Iterable

from .._C import Tensor
from ..nn import Layer
from ._agreement import Agreement
from ._buckets import CALLER
from ._buffers import checksum_of
from ._channel import Channel, digest_of

_ADVICE = (
    "some ranks have changed it and others have not; all must take each step and load each "
    "checkpoint, or else broadcast the parameters"
)


class WriteCounts:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._versions: dict[int, int] = {}  # By `id`, from when the ranks last had the same.
        self.restart(layer.parameters())

    def restart(self, parameters: Iterable[Tensor]) -> None:
        self._versions = {id(each): each.inplace_version for each in parameters}

    def digest(self, parameters: Iterable[Tensor]) -> bytes:
        versions = ((id(each), each.inplace_version) for each in parameters)
        return digest_of(str([now - self._versions.get(key, now) for key, now in versions]))

    def compare_values(self, channel: Channel) -> None:
        """A collective, for ranks whose digests differ."""
        with Agreement(CALLER, channel, _ADVICE) as call:
            call.terms = "".join(
                f"\n'{name}' with the checksum {checksum_of(CALLER, each):08x}"
                for name, each in self._layer.named_parameters()
                if not each.stop_gradient
            )
            call.terms += "\n"
