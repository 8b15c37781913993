"""Finds parameters whose replicas have diverged between the ranks.

Averaged gradients keep the copies of a parameter the same only if all ranks take the same steps.
Comparing all values in each pass would be slow. So the ranks compare how often they have written to
each parameter, and the values of a few, which take turns. Only if those differ do they compare all.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._C import Tensor
from ..nn import Layer
from ._agreement import Agreement
from ._buckets import CALLER
from ._buffers import checksum_of
from ._channel import Channel, digest_of

_ADVICE = (
    "the ranks have not changed it alike; all must take each step and load each checkpoint, with "
    "the same rates, clipping and random numbers, or else broadcast the parameters"
)
# The bytes after which a pass reads no further parameter. A small model is compared whole.
_SAMPLE = 256 << 10


class DivergenceCheck:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._versions: dict[int, int] = {}  # By `id`, from when the ranks last had the same.
        self._turn = 0
        self._note_versions(layer.parameters())

    def _note_versions(self, parameters: Iterable[Tensor]) -> None:
        self._versions = {id(each): each.inplace_version for each in parameters}

    def digest(self, parameters: Sequence[Tensor]) -> bytes:
        versions = ((id(each), each.inplace_version) for each in parameters)
        writes = [now - self._versions.get(key, now) for key, now in versions]
        return digest_of(str([writes, [checksum_of(CALLER, x) for x in self._sample(parameters)]]))

    def _sample(self, parameters: Sequence[Tensor]) -> list[Tensor]:
        first = self._turn % max(len(parameters), 1)
        sample, size = [], 0
        for each in [*parameters[first:], *parameters[:first]]:
            sample.append(each)
            if (size := size + int(each.size) * each.itemsize) >= _SAMPLE:
                break
        return sample

    def advance(self, parameters: Sequence[Tensor]) -> None:
        """Moves on to the next sample of parameters, after a pass in which the ranks agreed."""
        self._turn += len(self._sample(parameters))
        self._note_versions(parameters)

    def compare_values(self, channel: Channel) -> None:
        """Compares the checksums of all parameters, and raises if they differ.

        It is a collective.
        """
        with Agreement(CALLER, channel, _ADVICE) as call:
            call.signature = "".join(
                f"\n'{name}' with the checksum {checksum_of(CALLER, each):08x}"
                for name, each in self._layer.named_parameters()
                if not each.stop_gradient
            )
            call.signature += "\n"
