"""PREFIX.json and PREFIX.safetensors, which a save replaces together or not at all.

The tensors go to PREFIX.safetensors.new, the JSON is replaced, and then the first is renamed. Both
carry the id of the save, so a reader finds the JSON's own tensors under one of the two names. If
PREFIX.safetensors is a link, the new file is written beside its target, and replaces that.
"""

from __future__ import annotations

import errno
import fcntl
import json
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from .. import _C
from .._C import Tensor
from .atomic import atomic_write, sync_folder
from .checkpoint import Checkpoint, write_checkpoint
from .missing import missing_file_error
from .streams import InputFile

_ID = "save_id"
_INVALID_CONTENT_ERRORS = (
    AttributeError,
    LookupError,
    OverflowError,
    RuntimeError,
    StopIteration,
    TypeError,
)


def checked_prefix(caller: str, path: Any) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"{caller}: the path must be a str or a path, got {type(path).__name__}")
    if not os.path.basename(prefix := os.fsdecode(path)):
        raise ValueError(f"{caller}: the path {prefix!r} must end in a prefix for the file names")
    return prefix


@contextmanager
def _folder_lock(folder: str) -> Iterator[None]:
    """Locks a folder, if its file system can, so that two saves do not share the pending file."""
    os.makedirs(folder, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _finish_pending_save(prefix: str, pending: str, target: str) -> None:
    """Finishes a save that got as far as its JSON, and clears away one that did not."""
    if not os.path.exists(pending):
        return
    is_current = False
    with suppress(FileNotFoundError, KeyError, TypeError, ValueError):
        with open(f"{prefix}.json", encoding="utf-8") as text:
            wanted = json.loads(_C._unseal_json(text.read()))[_ID]
        with open(pending, "rb") as file:
            is_current = Checkpoint(InputFile(file, pending, is_whole=True)).metadata[_ID] == wanted
    if is_current:
        os.replace(pending, target)
    else:
        os.unlink(pending)
    sync_folder(os.path.dirname(target))


def _copy_permissions(target: str, pending: str) -> None:
    """Creates the pending file with the target's permissions, which `atomic_write` then keeps."""
    if not os.path.exists(target):
        return
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), target)
    with open(pending, "xb"), suppress(OSError):  # Not every file system has modes.
        os.chmod(pending, stat.S_IMODE(os.stat(target).st_mode))


def write_bundle(prefix: str, content: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    save_id = os.urandom(8).hex()
    text = _C._seal_json(json.dumps({_ID: save_id, **content}, allow_nan=False))
    _C._unseal_json(text)  # Refuses what could not be read back.
    path = f"{prefix}.safetensors"
    target = os.path.realpath(path)
    pending = f"{target}.new"
    if os.path.isdir(path):
        raise IsADirectoryError(f"{path} is a folder")
    if os.path.lexists(target) and not os.path.isfile(target):
        raise OSError(f"{path} is no regular file, so it cannot be replaced along with the JSON")
    with _folder_lock(os.path.dirname(target)):
        for left in (f"{path}.new", pending):
            _finish_pending_save(prefix, left, target)
        try:
            _copy_permissions(target, pending)
            with atomic_write(pending) as file:
                write_checkpoint(dict(tensors), file, {_ID: save_id})
            with atomic_write(f"{prefix}.json") as file:
                file.write(text.encode())
        finally:
            _finish_pending_save(prefix, pending, target)


def read_bundle(caller: str, prefix: str, device: int) -> tuple[Any, dict[str, Tensor]]:
    try:
        os.stat(f"{prefix}.json")
    except FileNotFoundError:
        advice = "give the same path as to jit.save or static.save"
        if os.path.isfile(prefix):
            advice = "if the path is that of a checkpoint, read it with gradsmith.load"
        spellings = [os.path.splitext(prefix)[0]]
        raise missing_file_error(
            f"{caller}: the path", prefix, spellings, suffix=".json", advice=advice
        ) from None
    try:
        content, tensors = _C._open_bundle(os.fsencode(prefix), device)
    except ValueError as error:
        tensors_file = os.path.abspath(f"{prefix}.safetensors")
        remedy = "" if os.path.exists(tensors_file) else f"; its tensors must be in {tensors_file}"
        raise ValueError(f"{caller}: {error}{remedy}") from None
    # The parser in C++ lets pass a byte-order mark, and whatever follows a NUL.
    with explain_invalid_content(caller, f"{prefix}.json"):
        return json.loads(content), tensors


@contextmanager
def explain_invalid_content(caller: str, name: str) -> Iterator[None]:
    """Turns the errors of code that parses a file's content into a ValueError naming the file.

    The checksum has passed by then, so such an error means that the file was written wrongly.
    """
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{caller}: {name}: {error}") from None
    except _INVALID_CONTENT_ERRORS as error:
        raise ValueError(f"{caller}: {name} has unsound content ({error!r})") from None
