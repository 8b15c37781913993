"""The averaging of one layer's gradients in one backward pass.

Every rank begins the same transfers in the same order, whatever its graph held: a digest of the
parameters, each bucket, a report, once more each bucket that a report calls stale, and the buffers
if a report says that one has changed.
"""

from __future__ import annotations

from collections.abc import Sequence

from .._C import Tensor
from ._agreement import mismatch_error
from ._buckets import CALLER, Bucket
from ._channel import Channel, digest_of
from ._divergence import DivergenceCheck
from ._layer_state import LayerState
from ._transfers import Transfer


class Averaging:
    def __init__(self, channel: Channel, buckets: Sequence[Bucket], description: str) -> None:
        """`description` must be the same on all ranks, or else their buckets may not match."""
        self._channel, self._buckets, self._description = channel, buckets, description
        self._digest = digest_of(description)
        self._digest_transfer, self._digests = channel.all_gather_small(self._digest)
        self._awaited = [{id(each) for each in bucket.parameters} for bucket in buckets]
        self._arriving: Tensor | None = None
        self._transfers: list[Transfer] = []
        self._report: Transfer | None = None

    def _digests_match(self) -> bool:
        return self._digests == self._digest * self._channel.size

    def _begin(self, bucket: Bucket) -> Transfer:
        return self._channel.reduce(bucket.pack(), "SUM")

    def note_arrival(self, parameter: Tensor) -> None:
        """Notes that a gradient is arriving, and starts to reduce the buckets that are complete.

        A hook runs before `grad` is updated, so only the previous parameter counts as ready.
        """
        arrived, self._arriving = id(self._arriving), parameter
        for awaited in self._awaited[len(self._transfers) :]:
            awaited.discard(arrived)
        if not (self._digest_transfer.is_done() and self._digests_match()):
            return
        while (index := len(self._transfers)) < len(self._buckets) and not self._awaited[index]:
            self._transfers.append(self._begin(self._buckets[index]))
        for transfer in self._transfers:
            transfer.is_done()

    def _begin_the_rest(self, has_failed: bool, has_changed: bool, writes: bytes) -> bytearray:
        """Starts the remaining reductions, and an exchange of reports, whose buffer it returns.

        A rank's report has flags for a failure, for a changed buffer, for each stale bucket and for
        each gradient that exists. The digest of the `DivergenceCheck` follows them.
        """
        self._digest_transfer.wait(CALLER)
        if not self._digests_match():
            raise mismatch_error(CALLER, self._channel, self._description)
        begun = len(self._transfers)
        stale = [index < begun and each.is_stale() for index, each in enumerate(self._buckets)]
        self._transfers += [self._begin(each) for each in self._buckets[begun:]]
        exist = [each.grad is not None for bucket in self._buckets for each in bucket.parameters]
        self._report, reports = self._channel.all_gather_small(
            bytes([has_failed, has_changed, *stale, *exist, *writes])
        )
        return reports

    def wait(self) -> None:
        for transfer in [*self._transfers, self._report]:
            if transfer is not None:
                transfer.wait(CALLER)

    def abandon(self) -> None:
        """Tells the other ranks that this pass has failed.

        It does not wait, because their passes may be waiting for this rank.
        """
        self._begin_the_rest(has_failed=True, has_changed=False, writes=digest_of(""))

    def complete(self, state: LayerState, divergence: DivergenceCheck) -> None:
        parameters = [each for bucket in self._buckets for each in bucket.parameters]
        writes = divergence.digest(parameters)
        reports = self._begin_the_rest(
            has_failed=False, has_changed=state.has_changed(), writes=writes
        )
        self.wait()
        length = len(reports) // self._channel.size
        for rank, has_failed in zip(self._channel.ranks, reports[::length], strict=True):
            if has_failed:
                raise RuntimeError(
                    f"{CALLER}: backward failed on rank {rank}, so no gradient has been averaged"
                )
        on_any_rank = (any(reports[at::length]) for at in range(1, length))
        has_changed = next(on_any_rank)
        for transfer in [self._begin(each) for each in self._buckets if next(on_any_rank)]:
            transfer.wait(CALLER)
        for bucket in self._buckets:
            bucket.unpack(self._channel.size, [next(on_any_rank) for _ in bucket.parameters])
        if has_changed:
            state.synchronize(self._channel)
        ends = range(length, len(reports) + 1, length)
        if any(reports[end - len(writes) : end] != writes for end in ends):
            divergence.compare_values(self._channel)
        divergence.advance(parameters)
