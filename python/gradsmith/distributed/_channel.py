"""An MPI communicator, and transfers of contiguous CPU tensors on it. No call here writes to a
version or a history, and ranks are counted within the channel."""

from __future__ import annotations

import zlib
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

from .._C import Tensor
from ._transfers import PeerTransfer, Transfer
from ._world import HANDSHAKE, World

# MPI before version 4 counts in 32 bits.
LARGEST_COUNT = 1 << 30
HEADER, DATA, _PIECE = range(3)  # Tags.
_ELEMENTS = {
    "bool": "UINT8_T",
    "int32": "INT32_T",
    "int64": "INT64_T",
    "float32": "FLOAT",
    "float64": "DOUBLE",
}
Memory = Tensor | bytes | bytearray

_made: Counter[tuple[int, ...]] = Counter()


def size_of(memory: Memory) -> int:
    return memory.size * memory.itemsize if isinstance(memory, Tensor) else len(memory)


def digest_of(text: str) -> bytes:
    data = text.encode(errors="replace")
    return (zlib.crc32(data) << 32 | zlib.adler32(data)).to_bytes(8, "little")


class Channel:
    """An MPI communicator of some ranks.

    Its constructor waits for those ranks and no others, and they must all give the same `purpose`.
    Its transfers may then wait for `timeout` seconds, or for the world's timeout if that is None.
    """

    def __init__(
        self, caller: str, world: World, ranks: tuple[int, ...], purpose: str, timeout: float | None
    ) -> None:
        self.world, self.ranks, self.timeout = world, ranks, timeout
        self.rank, self.size = ranks.index(world.rank), len(ranks)
        self.sent_to_self: deque[Tensor] = deque()
        self._mpi = world.mpi
        self._comm: Any = None
        if self.size > 1:
            self._handshake(caller, purpose)
            everyone = world.control.Get_group()
            members = everyone.Incl(ranks)
            self._comm = world.control.Create_group(members, HANDSHAKE + 1)
            members.Free()
            everyone.Free()
        _made[ranks] += 1
        self._key = (ranks, _made[ranks])

    def _handshake(self, caller: str, purpose: str) -> None:
        """Waits until all members have arrived.

        MPI makes a communicator in a blocking call, which could neither time out nor notice a rank
        that has exited.
        """
        world, own = self.world, digest_of(f"{purpose} {self.ranks}")
        handshakes = []
        for rank in self.ranks:
            if rank != world.rank:
                world.begun["handshake", world.rank, rank] += 1
                count, heard = world.begun["handshake", world.rank, rank], bytearray(len(own))
                requests = [
                    world.control.Isend(own, rank, HANDSHAKE),
                    world.control.Irecv(heard, rank, HANDSHAKE),
                ]
                peer = PeerTransfer(("handshake", rank, world.rank), count, [rank])
                handshakes.append(
                    (rank, heard, Transfer(world, requests, peer, (own, heard), True))
                )
        for rank, heard, transfer in handshakes:
            transfer.wait(caller)
            if heard != own:
                raise ValueError(
                    f"{caller}: rank {rank} is making another group than that of "
                    f"{list(self.ranks)} for {purpose}; all must make their calls in the same order"
                )

    @property
    def collective_count(self) -> int:
        """The number of collectives so far, which is the same on all ranks at the same call."""
        return self.world.begun[self._key]

    @property
    def is_closed(self) -> bool:
        return self.size > 1 and self._comm is None

    def close(self) -> None:
        if self._comm is not None and self.world.is_usable():
            self._comm.Free()
        self._comm = None

    def _buffer(self, memory: Memory) -> Any:
        if not isinstance(memory, Tensor):
            return memoryview(memory)
        size = size_of(memory)
        return self._mpi.buffer.fromaddress(memory.data_ptr(), size) if size else bytearray()

    @contextmanager
    def _message(self, memory: Memory) -> Iterator[list[Any]]:
        """Describes all of the memory as one MPI message, even beyond MPI's 32-bit counts."""
        buffer, byte = self._buffer(memory), self._mpi.BYTE
        if len(buffer) <= LARGEST_COUNT:
            yield [buffer, len(buffer), byte]
            return
        blocks, rest = divmod(len(buffer), LARGEST_COUNT)
        block = byte.Create_contiguous(LARGEST_COUNT)
        whole = self._mpi.Datatype.Create_struct(
            [blocks, rest], [0, blocks * LARGEST_COUNT], [block, byte]
        )
        try:
            yield [buffer, 1, whole.Commit()]
        finally:
            whole.Free()
            block.Free()

    def _collective(
        self, begin: Callable[[], list[Any]], memory: object, may_sleep: bool = False
    ) -> Transfer:
        requests = begin() if self.size > 1 else []
        self.world.begun[self._key] += 1
        peer = PeerTransfer(self._key, self.world.begun[self._key], self.ranks)
        return Transfer(self.world, requests, peer, memory, may_sleep, self.timeout)

    def _send(self, memory: Memory, rank: int, tag: int) -> Any:
        with self._message(memory) as message:
            return self._comm.Isend(message, rank, tag)

    def _receive(self, memory: Memory, rank: int, tag: int) -> Any:
        """Starts a receive. The message must fit, because Open MPI writes past the buffer's end."""
        with self._message(memory) as message:
            return self._comm.Irecv(message, rank, tag)

    def _paired(self, request: Any, memory: Memory, rank: int, tag: int, sends: bool) -> Transfer:
        own: Hashable = (self._key, self.rank, rank, tag, sends)
        self.world.begun[own] += 1
        theirs = (self._key, rank, self.rank, tag, not sends)
        peer = PeerTransfer(theirs, self.world.begun[own], [self.ranks[rank]])
        return Transfer(self.world, [request], peer, memory, tag == HEADER, self.timeout)

    def send(self, memory: Memory, rank: int, tag: int) -> Transfer:
        return self._paired(self._send(memory, rank, tag), memory, rank, tag, True)

    def receive(self, memory: Memory, rank: int, tag: int) -> Transfer:
        return self._paired(self._receive(memory, rank, tag), memory, rank, tag, False)

    def broadcast(self, memory: Memory, root: int) -> Transfer:
        def begin() -> list[Any]:
            with self._message(memory) as message:
                return [self._comm.Ibcast(message, root)]

        return self._collective(begin, memory)

    def exchange(self, sent: dict[int, Tensor], received: dict[int, Tensor]) -> Transfer:
        """A collective in which each rank names those that it sends to and receives from."""

        def begin() -> list[Any]:
            requests = [self._receive(each, rank, _PIECE) for rank, each in received.items()]
            return requests + [self._send(each, rank, _PIECE) for rank, each in sent.items()]

        return self._collective(begin, (sent, received))

    def reduce(self, values: Tensor, op: str, root: int | None = None) -> Transfer:
        """Starts an in-place reduction to `root`, or to all ranks.

        `op` is the name of an MPI op.
        """

        def begin() -> list[Any]:
            mpi, comm, buffer = self._mpi, self._comm, self._buffer(values)
            element, operation = getattr(mpi, _ELEMENTS[str(values.dtype.name)]), getattr(mpi, op)
            requests = []
            for start in range(0, len(buffer), LARGEST_COUNT):
                piece = [buffer[start : start + LARGEST_COUNT], element]
                if root is None:
                    requests.append(comm.Iallreduce(mpi.IN_PLACE, piece, operation))
                elif root == self.rank:
                    requests.append(comm.Ireduce(mpi.IN_PLACE, piece, operation, root))
                else:
                    requests.append(comm.Ireduce(piece, None, operation, root))
            return requests

        return self._collective(begin, values)

    def all_gather_in_place(
        self, memory: Tensor | bytearray, sizes: Sequence[int], may_sleep: bool
    ) -> Transfer:
        """Starts an all-gather within `memory`.

        Rank i has filled part i, which has `sizes[i]` bytes.
        """

        def begin() -> list[Any]:
            mpi, buffer, starts = self._mpi, self._buffer(memory), [0, *accumulate(sizes)]
            if not len(buffer):
                return []
            if len(buffer) <= LARGEST_COUNT:
                parts = [buffer, (sizes, starts[:-1]), mpi.BYTE]
                return [self._comm.Iallgatherv(mpi.IN_PLACE, parts)]
            return [
                self._comm.Ibcast([buffer[at : min(at + LARGEST_COUNT, end)], mpi.BYTE], rank)
                for rank, end in enumerate(starts[1:])
                for at in range(starts[rank], end, LARGEST_COUNT)
            ]

        return self._collective(begin, memory, may_sleep)

    def all_gather_small(self, own: bytes) -> tuple[Transfer, bytearray]:
        """Starts an all-gather of a few bytes.

        Returns the transfer and the buffer for its result.
        """
        joined = bytearray(own * self.size)
        return self.all_gather_in_place(joined, [len(own)] * self.size, may_sleep=True), joined

    def gather_bytes(self, caller: str, own: bytes) -> list[bytes]:
        transfer, counts = self.all_gather_small(len(own).to_bytes(8, "little"))
        transfer.wait(caller)
        sizes = [int.from_bytes(counts[at : at + 8], "little") for at in range(0, len(counts), 8)]
        starts = [0, *accumulate(sizes)]
        joined = bytearray(starts[-1])
        joined[starts[self.rank] : starts[self.rank + 1]] = own
        self.all_gather_in_place(joined, sizes, may_sleep=False).wait(caller)
        view = memoryview(joined)
        return [bytes(view[start : start + n]) for start, n in zip(starts, sizes, strict=False)]
