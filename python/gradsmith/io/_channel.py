"""Messages between a loader and one worker. When either ends, the other reads EOF."""

from __future__ import annotations

import os
import socket
import threading
import time
import weakref

_HEADER = 8


class Channel:
    """One end of a connection. Unlike `multiprocessing`'s, it can time out within a message."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        # The thread whose next fork is the process that this end is for.
        self.forking_thread: int | None = None
        _open.add(self)

    def send(self, message: bytes, deadline: float | None = None) -> None:
        for part in (len(message).to_bytes(_HEADER), message):
            self._limit(deadline)
            # The program may have given SIGPIPE back its default action.
            self._socket.sendall(part, socket.MSG_NOSIGNAL)

    def receive(self, deadline: float | None = None) -> bytearray:
        return self._read(int.from_bytes(self._read(_HEADER, deadline)), deadline)

    def _limit(self, deadline: float | None) -> None:
        self._socket.settimeout(
            None if deadline is None else max(deadline - time.monotonic(), 1e-3)
        )

    def _read(self, size: int, deadline: float | None) -> bytearray:
        rest = memoryview(data := bytearray(size))
        while rest:
            self._limit(deadline)
            if not (count := self._socket.recv_into(rest)):
                raise EOFError
            rest = rest[count:]
        return data

    def close(self) -> None:
        self._socket.close()


def connected_pair() -> tuple[Channel, Channel]:
    first, second = socket.socketpair()
    return Channel(first), Channel(second)


def _close_inherited() -> None:
    """Closes a forked child's copies of all channels but its own.

    An open copy in a third process would keep the peer from reading EOF when the owner dies.
    """
    for channel in list(_open):
        if channel.forking_thread != threading.get_ident():
            channel.close()
        channel.forking_thread = None


_open: weakref.WeakSet[Channel] = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_inherited)
