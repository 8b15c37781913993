"""Tells a file's format from its first bytes."""

from __future__ import annotations

from .checkpoint import Checkpoint
from .paddle_reader import read_paddle
from .pdiparams import read_records
from .streams import InputFile

_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"c", b"(")
_ZIP_START = b"PK\x03\x04"
_LFS_START = b"version h"


def has_known_start(source: InputFile) -> bool:
    """Whether `outline_of` recognizes the file. Any other file can only be a JSON index."""
    start = source.peek(9)
    # Safetensors begins with the length of its header, whose upper four bytes are zeros.
    return not any(start[4:8]) or start.startswith(
        (bytes(4), *_PICKLE_STARTS, _ZIP_START, _LFS_START)
    )


def outline_of(
    source: InputFile, names: list[str] | None, keep_name_table: bool
) -> tuple[object, int]:
    """Reads a file's outline, and returns it with the offset at which the stored object ends."""
    start = source.peek(9)
    if not start:
        raise ValueError(f"load: {source.name} is empty, or is at its end")
    if start.startswith(bytes(4)):
        if names is None:
            raise ValueError(
                f"load: {source.name} is damaged, unless it is a .pdiparams file, which needs "
                "names=, the names of its parameters"
            )
        return read_records(source, names), source.position
    if names is not None:
        raise ValueError(f"load: 'names' is for .pdiparams files, and {source.name} is not one")
    # A header's length may start as a pickle does, but is followed by zeros and a brace.
    if start[4:] != b"\0\0\0\0{":
        if start.startswith(_PICKLE_STARTS):
            return read_paddle(source, keep_name_table), source.position
        if start.startswith(_ZIP_START):
            raise ValueError(
                f"load: {source.name} is a zip archive, as torch.save and numpy.savez write; "
                "convert it to safetensors"
            )
        if start == _LFS_START:
            raise ValueError(
                f"load: {source.name} is a Git LFS pointer, and no checkpoint; run git lfs pull"
            )
    checkpoint = Checkpoint(source)
    return checkpoint.outline, checkpoint.size
