"""Bounds the cache's size and age, by removing what was used least recently.

The folder may be one that the user keeps other things in, so a file is ours only if its name, and
its folder's, are such as some release of gradsmith gives them.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import objects
from .binaries import BINARY, MANIFEST, MODULE, STUBS
from .dependencies import RECORD
from .locks import lock_file, locked

_DAY = 24 * 3600
MAX_AGE = 30 * _DAY
_BLOCK = 4096
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?", re.IGNORECASE)
_NAME = re.compile(r"(user_[0-9a-f]{24})(?:[0-9a-f]{12}|(\.lock)|(\.partial-[0-9a-f]{12}))?")


def size_limit() -> int:
    """Returns the cache's bound in bytes."""
    text = os.environ.get("GRADSMITH_CACHE_SIZE", "").strip() or "1G"
    if not (match := _SIZE.fullmatch(text)):
        raise ValueError(
            f"load_ops: GRADSMITH_CACHE_SIZE is {text!r}; set it to a size such as 500M or 2G"
        )
    return int(float(match[1]) * (1 << 10 * " kmgt".index((match[2] or " ").lower())))


@dataclass(frozen=True, order=True)
class _Item:
    last_use: float
    path: str
    size: int
    key: str | None = None  # Of a folder. The files of the object cache need no lock.


def _listing(folder: str | Path) -> list[os.DirEntry[str]]:
    with suppress(OSError):
        return list(os.scandir(folder))
    return []


def _size(file: os.DirEntry[str]) -> int:
    return -(-file.stat().st_size // _BLOCK) * _BLOCK


def _belongs_in_entry(file: os.DirEntry[str]) -> bool:
    is_named = file.name in (MANIFEST, MODULE, STUBS, RECORD) or bool(BINARY.fullmatch(file.name))
    return is_named and file.is_file(follow_symlinks=False)


def _items(cache: Path) -> Iterator[_Item]:
    for each in _listing(cache):
        if (name := _NAME.fullmatch(each.name)) and each.is_dir(follow_symlinks=False):
            files = _listing(each.path)
            with suppress(OSError):  # Another process may be pruning too.
                if name[3]:  # A build, which has been abandoned unless its key is locked.
                    yield _Item(0, each.path, 0, name[1])
                elif all(map(_belongs_in_entry, files)):
                    yield _Item(each.stat().st_mtime, each.path, sum(map(_size, files)), name[1])
    for each in _listing(cache / objects.FOLDER):
        if objects.FILE_NAME.fullmatch(each.name) and each.is_file(follow_symlinks=False):
            with suppress(OSError):
                yield _Item(each.stat().st_mtime, each.path, _size(each))


def _remove(cache: Path, item: _Item) -> None:
    """Raises OSError if the item is in use, or is not this user's to remove."""
    if item.key is None:
        Path(item.path).unlink(missing_ok=True)
        return
    with locked(cache, item.key, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_locked:
        if not is_locked and time.time() - os.stat(item.path).st_mtime < _DAY:
            raise BlockingIOError("without locks, only its age shows that nothing uses it")
        shutil.rmtree(item.path)


def _remove_spare_locks(cache: Path) -> None:
    found = [(each, name) for each in _listing(cache) if (name := _NAME.fullmatch(each.name))]
    keys_in_use = {name[1] for _, name in found if not name[2]}
    for file, name in found:
        with suppress(OSError):
            is_ours = file.is_file(follow_symlinks=False) and _size(file) == 0
            if is_ours and name[1] not in keys_in_use:
                with locked(cache, name[1], fcntl.LOCK_EX | fcntl.LOCK_NB):
                    lock_file(cache, name[1]).unlink()


def prune(cache: Path, limit: int) -> None:
    """Removes what is older than MAX_AGE, and then the oldest until the rest fits the limit."""
    items = sorted(_items(cache))
    size, oldest_kept = sum(item.size for item in items), time.time() - MAX_AGE
    for item in items:
        if size > limit or item.last_use < oldest_kept:
            with suppress(OSError):
                _remove(cache, item)
                size -= item.size
    _remove_spare_locks(cache)
