"""Reading and writing file objects, which may not seek and may move less than they are asked to."""

from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

PIECE_BYTES = 4 << 20
_MAX_OFFSET = 2**62


def name_of(file: object) -> str | None:
    name = getattr(file, "name", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else None


def write_all(file: Any, data: bytes) -> None:
    while data:
        count = file.write(data)
        if count is None and not isinstance(file, io.RawIOBase):
            return
        if not count:
            raise BlockingIOError(errno.EAGAIN, "save: the file takes no more data")
        data = data[count:]


def can_rewrite(file: Any) -> bool:
    """Whether a write after seeking back overwrites the earlier bytes of the file.

    `seekable` does not tell: a compressing file claims it too, and a file in append mode ignores
    the seek.
    """
    import fcntl

    if type(file) is io.BytesIO:
        return True
    raw = file.raw if isinstance(file, io.BufferedWriter | io.BufferedRandom) else file
    return (
        type(raw) is io.FileIO
        and stat.S_ISREG(os.fstat(raw.fileno()).st_mode)
        and not fcntl.fcntl(raw, fcntl.F_GETFL) & os.O_APPEND
    )


@dataclass(frozen=True)
class LazyBytes:
    """Bytes of a file that may not have been read yet."""

    size: int
    pieces: Callable[[], Iterator[bytes]]

    @staticmethod
    def of(data: bytes) -> LazyBytes:
        return LazyBytes(len(data), lambda: iter([data]))

    def whole(self) -> bytes:
        return b"".join(self.pieces())


class InputFile:
    """Reads a file from its current position, and never beyond the bytes that are asked for."""

    def __init__(self, file: Any, name: str | None, *, is_whole: bool) -> None:
        """With `is_whole`, it is an error if any bytes follow the stored object."""
        self.name = repr(name) if name else f"the {type(file).__name__}"
        self.position = 0
        self._file = file
        self._lookahead = b""
        self._is_whole = is_whole
        self._start: int | None = file.tell() if getattr(file, "seekable", bool)() else None

    def descriptor(self) -> int | None:
        """Returns the file descriptor if this is a regular file with only one object, else None."""
        if self._is_whole and stat.S_ISREG(os.fstat(self._file.fileno()).st_mode):
            return int(self._file.fileno())
        return None

    def damaged(self, reason: str) -> ValueError:
        return ValueError(f"load: {self.name} is damaged: {reason}")

    def peek(self, count: int) -> bytes:
        """Returns the next `count` bytes, or fewer at the end, without consuming them."""
        parts, size = [self._lookahead] if self._lookahead else [], len(self._lookahead)
        while size < count:
            # In pieces, because a damaged length may ask for more than memory holds.
            part = self._file.read(min(count - size, PIECE_BYTES))
            if part is None:
                raise BlockingIOError(errno.EAGAIN, f"load: {self.name} has no data yet")
            if isinstance(part, str):
                raise TypeError("load: the file is open for text; open it in binary mode")
            if not part:
                break
            parts.append(part)
            size += len(part)
        self._lookahead = b"".join(parts)
        return self._lookahead[:count]

    def read(self, count: int) -> bytes:
        if len(data := self.peek(count)) < count:
            raise self.damaged("it is truncated")
        self._lookahead = self._lookahead[count:]
        self.position += count
        return data

    def number(self, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.read(size), "little", signed=signed)

    def _pieces(self, count: int) -> Iterator[bytes]:
        for done in range(0, count, PIECE_BYTES):
            yield self.read(min(PIECE_BYTES, count - done))

    def move_to(self, offset: int) -> None:
        """Moves to an offset, and raises if the file ends before it.

        Going back needs a seekable file.
        """
        if self._start is not None and not 0 <= offset - self.position <= io.DEFAULT_BUFFER_SIZE:
            last = max(offset - 1, 0)
            try:
                self._file.seek(min(self._start + last, _MAX_OFFSET))
            except OSError as error:
                if error.errno != errno.EINVAL:  # Beyond the largest file of its file system.
                    raise
                raise self.damaged("it is truncated") from None
            self.position, self._lookahead = last, b""
        if offset < self.position:
            raise io.UnsupportedOperation(f"load: {self.name} cannot seek")
        for _ in self._pieces(offset - self.position):
            pass

    def read_at(self, offset: int, count: int) -> bytes:
        self.move_to(offset)
        return self.read(count)

    def lazy_bytes(self, size: int) -> LazyBytes:
        """Skips `size` bytes, and returns a way to read them later.

        If the file cannot seek, the bytes are kept in memory.
        """
        if self._start is None:
            kept = list(self._pieces(size))
            return LazyBytes(size, lambda: iter(kept))
        offset = self.position
        self.move_to(offset + size)

        def pieces() -> Iterator[bytes]:
            self.move_to(offset)
            return self._pieces(size)

        return LazyBytes(size, pieces)

    def finish_at(self, end: int) -> None:
        """Leaves the file just past the object, where another may follow."""
        self.move_to(end)
        if self._is_whole and self.peek(1):
            raise self.damaged("more bytes follow its end")
