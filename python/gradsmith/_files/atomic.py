"""Replaces a file so that its path holds either the old content or all of the new."""

from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO

from .. import _C

_DESCRIPTORS = "/proc/self/fd"
_WRITEBACK_BYTES = 8 << 20


class _WritebackWriter(io.BufferedWriter):
    """Starts writing to disk every few megabytes, so that the final sync has little left to do."""

    _waiting = 0

    def write(self, data: Any, /) -> int:
        count = super().write(data)
        self._waiting += count
        if self._waiting >= _WRITEBACK_BYTES:
            self._waiting = 0
            _C._start_writeback(self.fileno())
        return count


def sync_folder(folder: str) -> None:
    """Syncs a folder's entries to disk, if its permissions and its file system allow that."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except PermissionError:
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def _make_folders(folder: str, undo: ExitStack) -> None:
    if os.path.lexists(folder):
        return
    _make_folders(os.path.dirname(folder), undo)
    with suppress(FileExistsError):  # Another process may be saving beside this one.
        os.mkdir(folder)
        undo.callback(_remove_if_empty, folder)
    sync_folder(os.path.dirname(folder))


def _open_unnamed(folder: str) -> int | None:
    """Opens a file with no name, which vanishes if the process is killed. None if unsupported."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_DESCRIPTORS):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


@contextmanager
def _atomic_write_regular(path: str, old: os.stat_result | None) -> Iterator[BinaryIO]:
    if old is not None and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:48]}.{os.urandom(8).hex()}.tmp")
    with ExitStack() as undo:
        _make_folders(folder, undo)
        undo.callback(_remove, temporary)
        unnamed = _open_unnamed(folder)
        raw = io.FileIO(temporary, "x") if unnamed is None else io.FileIO(unnamed, "w")
        with _WritebackWriter(raw) as file:
            if old is not None:
                with suppress(OSError):  # Not every file system has modes.
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed is not None:
                # Only with a descriptor does Python use the call that follows the link.
                os.link(f"{_DESCRIPTORS}/{unnamed}", temporary, src_dir_fd=unnamed)
        os.replace(temporary, target)
        undo.pop_all()
    sync_folder(folder)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Gives a new file, which is synced and takes the place of `path` if the block ends well.

    It makes missing folders, follows a symbolic link, and keeps the old file's permissions.
    A device or a pipe is written as it is.
    """
    path = os.fspath(path)
    if not os.path.basename(path):
        raise ValueError(f"save: the path {path!r} has no file name")
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    except NotADirectoryError:
        reason = "save: the path leads through a file as if that were a directory"
        raise NotADirectoryError(errno.ENOTDIR, reason, os.path.abspath(path)) from None
    if old is not None and stat.S_ISDIR(old.st_mode):
        reason = "save: the path is a directory; add the name of a file to it"
        raise IsADirectoryError(errno.EISDIR, reason, os.path.abspath(path))
    is_regular = old is None or stat.S_ISREG(old.st_mode)
    try:
        with _atomic_write_regular(path, old) if is_regular else open(path, "wb") as file:
            yield file
    except OSError as error:
        # A failed write names no file, and the temporary one means nothing to the user.
        if error.errno and (error.filename is None or str(error.filename).endswith(".tmp")):
            error.filename = path
        raise
