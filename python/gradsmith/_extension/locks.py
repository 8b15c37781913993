"""The lock of a key in the cache. Loading shares it, while building and pruning hold it alone.

The system releases the lock of a process that dies.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    # Another user's lock file can be locked though it cannot be written.
    access = os.O_RDONLY if path.exists() and not os.access(path, os.W_OK) else os.O_RDWR
    descriptor = os.open(path, access | os.O_CREAT, 0o666)
    try:
        yield descriptor
    finally:
        # A child forked meanwhile shares the lock, which closing alone would leave to it.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def lock_file(cache: Path, key: str) -> Path:
    return cache / f"{key}.lock"


@contextmanager
def locked(cache: Path, key: str, operation: int) -> Iterator[bool]:
    """Locks a key by `flock`. Gives False if the cache is read-only, or its file system has none.

    With LOCK_NB in the operation, raises BlockingIOError if the key is in use.
    """
    path = lock_file(cache, key)
    while True:
        with ExitStack() as stack:
            try:
                descriptor = stack.enter_context(_opened(path))
                fcntl.flock(descriptor, operation)
            except BlockingIOError:
                raise
            except OSError:
                is_locked = False
            else:
                is_locked = True
            # Pruning may have removed the file while this process was waiting for it.
            if not is_locked or _is_at(descriptor, path):
                yield is_locked
                return


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False
